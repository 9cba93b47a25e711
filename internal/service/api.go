package service

import (
	"context"
	"errors"
	"fmt"
	"net"

	"tarn/internal/api"
	"tarn/internal/api/native"
	"tarn/internal/api/openapi"
	"tarn/internal/config"
)

// NewAPI gathers every feature's routes.
func (c *Core) NewAPI(ctx context.Context, settings config.API) (*API, error) {
	if settings.RateLimit < 0 {
		return nil, errors.New("--rate-limit cannot be negative")
	}
	a := &API{Core: c, Settings: settings, Dialects: []api.Dialect{native.Dialect(c.probeRoutes()...)}}
	for _, feature := range features {
		if feature.serve != nil {
			if err := feature.serve(ctx, a); err != nil {
				return nil, err
			}
		}
	}
	a.Dialects = append(a.Dialects, native.Dialect(openapi.Route(func() []api.Dialect { return a.Dialects })))
	return a, nil
}

// Listen binds --http-addr, and returns its address and the task that serves on it.
// Requests wait in the listener's queue until the log has been read and the admin key is in it.
func (a *API) Listen(ctx context.Context) (net.Addr, Task, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", a.Settings.HTTPAddr)
	if err != nil {
		return nil, nil, fmt.Errorf("--http-addr: %w", err)
	}
	server := api.NewServer(api.Config{
		Projection: a.Projection, SecretKey: a.SecretKey, Logger: a.Logger, Metrics: a.Metrics,
		RateLimit: a.Settings.RateLimit, PublicURL: a.Settings.PublicURL, Dialects: a.Dialects,
	})
	return listener.Addr(), func(ctx context.Context) error {
		defer func() { _ = listener.Close() }()
		if err := a.ensureAdminKey(ctx); err != nil {
			return err
		}
		a.Logger.Info("API is ready", "addr", listener.Addr())
		defer context.AfterFunc(ctx, server.EndWaits)()
		return serveHTTP(ctx, listener, server)
	}, nil
}
