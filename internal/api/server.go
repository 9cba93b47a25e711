package api

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"net/http"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	"github.com/gin-gonic/gin"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"tarn/internal/secrets"
	"tarn/projections"
)

func init() { gin.SetMode(gin.ReleaseMode) }

// Config is what a Server needs.
type Config struct {
	Projection *projections.Projection
	SecretKey  secrets.Key
	Logger     *slog.Logger
	Metrics    prometheus.Registerer
	// RateLimit is the requests a second that one key may send; 0 is no limit.
	RateLimit int
	// PublicURL starts links. Empty takes each request's own host.
	PublicURL string
	// Dialects starts with the one that answers for unknown paths.
	Dialects []Dialect
}

// Server is the REST API.
type Server struct {
	config      Config
	engine      *gin.Engine
	limiter     rateLimiter
	crossOrigin http.CrossOriginProtection
	durations   *prometheus.HistogramVec
	streams     atomic.Int32
	stopping    context.Context
	stop        context.CancelFunc
}

// NewServer routes every dialect.
func NewServer(config Config) *Server {
	s := &Server{config: config, engine: gin.New(), limiter: rateLimiter{perSecond: config.RateLimit}}
	s.stopping, s.stop = context.WithCancel(context.Background())
	s.durations = promauto.With(config.Metrics).NewHistogramVec(prometheus.HistogramOpts{
		Name: "tarn_http_request_duration_seconds", Help: "Time to answer a request.",
		Buckets: []float64{.001, .005, .025, .1, .5, 2.5, 10},
	}, []string{"method", "route", "status"})
	// Gin would unescape parameters as a query, turning '+' into a space. Request.Param does it instead.
	s.engine.UseEscapedPath, s.engine.UnescapePathValues = true, false
	s.engine.HandleMethodNotAllowed = true
	byPrefix := map[string]Dialect{}
	for _, dialect := range config.Dialects {
		for _, route := range dialect.Routes {
			s.engine.Handle(route.Method, route.Path, func(c *gin.Context) { s.serve(c, dialect, route) })
			if _, taken := byPrefix[firstSegment(route.Path)]; !taken {
				byPrefix[firstSegment(route.Path)] = dialect
			}
		}
	}
	unrouted := func(status int, format string) gin.HandlerFunc {
		return func(c *gin.Context) {
			dialect, known := byPrefix[firstSegment(c.Request.URL.Path)]
			if !known {
				dialect = config.Dialects[0]
			}
			s.serve(c, dialect, Route{Need: Public, Handle: func(*Request) error {
				return Errorf(status, format, c.Request.Method, c.Request.URL.Path)
			}})
		}
	}
	s.engine.NoRoute(unrouted(http.StatusNotFound, "there is no route %s %s"))
	s.engine.NoMethod(unrouted(http.StatusMethodNotAllowed, "%s is not allowed on %s"))
	return s
}

func firstSegment(path string) string {
	segment, _, _ := strings.Cut(strings.TrimPrefix(path, "/"), "/")
	return segment
}

// ServeHTTP implements http.Handler.
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.engine.ServeHTTP(w, r) }

// Routes lists what the router serves.
func (s *Server) Routes() gin.RoutesInfo { return s.engine.Routes() }

// EndWaits makes long polls and streams answer now, so that shutting down need not wait for them.
func (s *Server) EndWaits() { s.stop() }

func (s *Server) serve(c *gin.Context, dialect Dialect, route Route) {
	started := time.Now()
	r := &Request{Gin: c, ID: newRequestID(), server: s, dialect: dialect.Name}
	c.Header("X-Request-Id", r.ID)
	c.Header("X-Content-Type-Options", "nosniff")
	level, attributes := slog.LevelDebug, []any{"request", r.ID, "method", route.Method, "route", route.Path}
	if err := r.run(route); err != nil && !c.Writer.Written() {
		problem := AsProblem(err)
		switch problem.Status {
		case http.StatusUnauthorized:
			c.Header("WWW-Authenticate", `Basic realm="tarn"`)
		case http.StatusServiceUnavailable:
			c.Header("Retry-After", "1")
		}
		if problem.Status >= http.StatusInternalServerError && r.Context().Err() == nil {
			level, attributes = slog.LevelError, append(attributes, "error", err)
		}
		dialect.Fail(r, problem)
	}
	elapsed, status := time.Since(started), c.Writer.Status()
	if job := c.Writer.Header().Get(JobHeader); job != "" {
		level, attributes = max(level, slog.LevelInfo), append(attributes, "job", job, "key", r.Key.ID)
	}
	s.config.Logger.Log(r.Context(), level, "request", append(attributes, "status", status, "elapsed", elapsed)...)
	s.durations.WithLabelValues(route.Method, route.Path, strconv.Itoa(status)).Observe(elapsed.Seconds())
}

func (r *Request) run(route Route) (err error) {
	defer func() {
		if recovered := recover(); recovered != nil {
			err = fmt.Errorf("panic: %v\n%s", recovered, debug.Stack())
		}
	}()
	// A browser resends Basic credentials by itself, also for another site's page.
	if r.server.crossOrigin.Check(r.Gin.Request) != nil {
		return Errorf(http.StatusForbidden, "a page from another site may not change anything here")
	}
	if route.Need != Public {
		if err := r.authorize(route); err != nil {
			return err
		}
	}
	if err := r.checkTrial(route); err != nil {
		return err
	}
	if err := r.readBody(route.MaxBody); err != nil {
		return err
	}
	return route.Handle(r)
}

var withoutSeparators = strings.NewReplacer("_", "", "-", "")

// checkTrial refuses a dry run that the route would pass over, and so do for real. Each vendor spells it its own way.
func (r *Request) checkTrial(route Route) error {
	isTrial := func(name string) bool {
		return slices.Contains([]string{"dryrun", "drymode", "validateonly"}, strings.ToLower(withoutSeparators.Replace(name)))
	}
	for name, values := range r.Gin.Request.URL.Query() {
		if !isTrial(name) {
			continue
		}
		trial, err := strconv.ParseBool(values[0])
		switch own := slices.IndexFunc(route.Query, isTrial); {
		case err != nil || len(values) > 1:
			return BadParameter(name, "%s must be true or false, given once", name)
		case trial && own < 0:
			return BadParameter(name, "this route has no %s", name)
		case trial && route.Query[own] != name:
			return BadParameter(name, "this route has no %s; use %s", name, route.Query[own])
		}
	}
	return nil
}

// newRequestID has no digits: one Terraform provider retries when an error's text, id included, holds "429" or "503".
func newRequestID() string {
	id := make([]byte, 20)
	_, _ = rand.Read(id)
	for i := range id {
		id[i] = 'a' + id[i]%26
	}
	return string(id)
}
