package service

import (
	"context"
	"errors"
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
	if _, _, err := settings.Admin(); err != nil && settings.AdminKey != "" {
		return nil, err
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
// Requests wait until the log has been read and the admin key is in it.
func (a *API) Listen(ctx context.Context) (net.Addr, Task, error) {
	if err := a.listen(ctx, a.Settings.HTTP()); err != nil {
		return nil, nil, err
	}
	server := api.NewServer(api.Config{
		Projection: a.Projection, SecretKey: a.SecretKey, Logger: a.Logger, Metrics: a.Metrics,
		RateLimit: a.Settings.RateLimit, PublicURL: a.Settings.PublicURL, Dialects: a.Dialects,
	})
	return a.front.addr, func(ctx context.Context) error {
		if err := a.ensureAdminKey(ctx); err != nil {
			return err
		}
		a.Logger.Info("API is ready", "addr", a.front.addr)
		defer context.AfterFunc(ctx, server.EndWaits)()
		return a.front.serve(ctx, server)
	}, nil
}
