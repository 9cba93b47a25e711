// Package dev is `tarn dev`: every service, and the servers that they need, in one process.
package dev

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net"
	"path/filepath"
	"slices"

	"github.com/alecthomas/kong"

	"tarn/internal/config"
	"tarn/internal/embedded/kafkabroker"
	"tarn/internal/embedded/natsserver"
	"tarn/internal/embedded/schemaregistry"
	"tarn/internal/service"
)

// Defaults are the parser variables that differ from a lone worker's.
var Defaults = kong.Vars{"commit_interval": "1s", "discovery_interval": "2s"}

// Command is the flags of `tarn dev`.
type Command struct {
	DataDir      string `default:"./data" help:"Everything that tarn dev stores."`
	Demo         bool   `help:"Make a topic and its table, and feed them generated orders."`
	KafkaAddr    string `default:"127.0.0.1:9092" help:"Where the embedded Kafka listens."`
	RegistryAddr string `default:"127.0.0.1:8081" help:"Where the embedded schema registry listens."`
	NATSAddr     string `name:"nats-addr" default:"127.0.0.1:4222" help:"Where the embedded NATS listens."`
	config.API
	config.Worker
	config.Gateway
	config.Shared
}

// Endpoints is how to reach a running `tarn dev`.
type Endpoints struct {
	APIURL      string   `json:"api_url"`
	Key         string   `json:"key"`
	Brokers     []string `json:"brokers"`
	RegistryURL string   `json:"registry_url"`
	NATSURL     string   `json:"nats_url"`
	GatewayAddr string   `json:"gateway_addr"`
}

// Instance is a `tarn dev` that is listening.
type Instance struct {
	Endpoints
	Core *service.Core
	API  *service.API

	Work, ServeAPI, ServeGateway service.Task

	closers []func()
}

// Start opens the data folder and binds every address. Run the instance's tasks on its Core, then Close it.
func Start(ctx context.Context, flags Command, logger *slog.Logger) (*Instance, error) {
	instance := &Instance{}
	if err := instance.start(ctx, flags, logger); err != nil {
		instance.Close()
		return nil, err
	}
	return instance, nil
}

func (i *Instance) start(ctx context.Context, flags Command, logger *slog.Logger) error {
	folder, err := openFolder(flags.DataDir)
	if err != nil {
		return fmt.Errorf("--data-dir: %w", err)
	}
	i.closers = append(i.closers, folder.close)
	if flags.AdminKey, err = folder.orStored(flags.AdminKey, "admin-key", newAdminKey); err != nil {
		return err
	}
	if flags.SecretKey, err = folder.orStored(flags.SecretKey, "secret-key", newSecret); err != nil {
		return err
	}
	flags.Warehouse = cmp.Or(flags.Warehouse, filepath.Join(flags.DataDir, "warehouse"))
	if first, err := folder.firstPlace(); err != nil {
		return err
	} else if first != "" {
		logger.Warn("the data folder has moved, and its tables name their files by their first path; move it back, or link that path to it", "first", first)
	}
	if err := i.startServers(&flags, logger); err != nil {
		return err
	}
	if i.Core, err = service.Open(ctx, flags.Shared, logger); err != nil {
		return err
	}
	i.closers = append(i.closers, i.Core.Close)
	if err := i.startServices(ctx, flags); err != nil {
		return err
	}
	i.Key, i.Brokers, i.NATSURL = flags.AdminKey, i.Core.Clusters.All[0].Brokers, flags.NATSURL
	return folder.publish(i.Endpoints)
}

// startServers starts each server that neither a flag nor the configuration file supplies.
func (i *Instance) startServers(flags *Command, logger *slog.Logger) error {
	file, err := flags.ReadFile()
	if err != nil {
		return err
	}
	if flags.NATSURL == "" {
		server, err := natsserver.Start(natsserver.Config{Addr: flags.NATSAddr, DataDir: filepath.Join(flags.DataDir, "nats"), Logger: logger})
		if err != nil {
			return fmt.Errorf("--nats-addr: %w", err)
		}
		flags.NATSURL, i.closers = server.URL(), append(i.closers, server.Close)
	}
	if len(flags.KafkaBrokers) == 0 && (len(file.Clusters) == 0 || len(file.Clusters[0].Brokers) == 0) {
		broker, err := kafkabroker.Start(kafkabroker.Config{Addr: flags.KafkaAddr, DataDir: filepath.Join(flags.DataDir, "kafka")})
		if err != nil {
			return fmt.Errorf("--kafka-addr: %w", err)
		}
		flags.KafkaBrokers, i.closers = broker.Addrs(), append(i.closers, broker.Close)
	}
	if configured := file.Registry(config.DefaultRegistry); configured != nil {
		flags.RegistryURL = cmp.Or(flags.RegistryURL, configured.URL)
	}
	if flags.RegistryURL == "" {
		registry, err := schemaregistry.Start(schemaregistry.Config{Addr: flags.RegistryAddr, DataDir: filepath.Join(flags.DataDir, "registry")})
		if err != nil {
			return fmt.Errorf("--registry-addr: %w", err)
		}
		flags.RegistryURL, i.closers = registry.URL(), append(i.closers, registry.Close)
	}
	i.RegistryURL = flags.RegistryURL
	return nil
}

func (i *Instance) startServices(ctx context.Context, flags Command) error {
	work, err := i.Core.NewWorker(ctx, flags.Worker)
	if err != nil {
		return err
	}
	if i.API, err = i.Core.NewAPI(ctx, flags.API); err != nil {
		return err
	}
	apiAddr, serveAPI, err := i.API.Listen(ctx)
	if err != nil {
		return err
	}
	gatewayAddr, serveGateway, err := i.Core.ListenGateway(ctx, flags.Gateway)
	if err != nil {
		return err
	}
	scheme := "http://"
	if flags.TLSCert != "" {
		scheme = "https://"
	}
	i.APIURL, i.GatewayAddr = scheme+reachable(apiAddr), reachable(gatewayAddr)
	i.Work, i.ServeAPI, i.ServeGateway = work, serveAPI, serveGateway
	return nil
}

// reachable turns "all interfaces" into an address that a local client can dial.
func reachable(addr net.Addr) string {
	if tcp, ok := addr.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprintf("127.0.0.1:%d", tcp.Port)
	}
	return addr.String()
}

// Close stops the embedded servers and frees the data folder.
func (i *Instance) Close() {
	for _, closer := range slices.Backward(i.closers) {
		closer()
	}
}
