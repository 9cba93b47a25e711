package service

import (
	"context"
	"fmt"
	"net"

	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/internal/api/conduktor"
	"tarn/internal/config"
	"tarn/internal/gateway"
	"tarn/internal/views"
)

func init() { features = append(features, feature{serve: serveViews, work: keepViews}) }

func serveViews(_ context.Context, a *API) error {
	a.Dialects = append(a.Dialects, conduktor.Dialect(a.Clusters, a.SecretKey))
	return nil
}

func keepViews(_ context.Context, w *Worker) error {
	keeper := &views.Keeper{Projection: w.Projection, Clusters: w.Clusters, Logger: w.Logger}
	keeper.Register(w.Jobs)
	w.Tasks = append(w.Tasks, keeper.Run)
	return nil
}

// ListenGateway binds --gateway-addr, and returns its address and the task that serves on it.
// Connections wait in the listener's queue until the log has been read.
func (c *Core) ListenGateway(ctx context.Context, settings config.Gateway) (net.Addr, Task, error) {
	serverTLS, err := settings.ServerTLS()
	if err != nil {
		return nil, nil, err
	}
	clusters := map[string][]kgo.Opt{}
	for _, cluster := range c.Clusters.All {
		clusters[cluster.ID] = cluster.Options
	}
	server, err := gateway.New(gateway.Config{
		Directory: &views.Directory{Projection: c.Projection, Clusters: c.Clusters, SecretKey: c.SecretKey, Logger: c.Logger},
		Clusters:  clusters, Main: c.Clusters.All[0].ID, AdvertisedAddr: settings.GatewayAdvertisedAddr, TLS: serverTLS,
		MaxConnections: settings.GatewayMaxConnections, MaxRequestBytes: settings.GatewayMaxRequestBytes,
		Logger: c.Logger, Metrics: c.Metrics,
	})
	if err != nil {
		return nil, nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", settings.GatewayAddr)
	if err != nil {
		server.Close()
		return nil, nil, fmt.Errorf("--gateway-addr: %w", err)
	}
	return listener.Addr(), func(ctx context.Context) error {
		defer server.Close()
		defer listener.Close()
		if _, err := c.CatchUp(ctx); err != nil {
			return err
		}
		c.Logger.Info("gateway is ready", "addr", listener.Addr())
		return server.Serve(ctx, listener)
	}, nil
}
