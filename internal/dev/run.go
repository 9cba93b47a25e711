package dev

import (
	"context"
	"fmt"
	"strings"

	"tarn/internal/demo"
	"tarn/internal/service"
)

// Run runs until ctx ends.
func (c *Command) Run(ctx context.Context) error {
	logger := c.Logger()
	instance, err := Start(ctx, *c, logger)
	if err != nil {
		return err
	}
	defer instance.Close()
	if c.NATSURL != "" {
		instance.Core.WarnOfRisks(ctx)
	}
	announce(c.DataDir)
	fmt.Print(c.banner(instance.Endpoints))
	tasks := []service.Task{instance.Work, instance.ServeAPI, instance.ServeGateway}
	if c.Demo {
		tasks = append(tasks, func(ctx context.Context) error {
			err := demo.Run(ctx, demo.Config{
				APIURL: instance.APIURL, Key: instance.Key, Brokers: instance.Brokers, RegistryURL: instance.RegistryURL,
				KafkaOptions: instance.Core.Clusters.All[0].Options, Logger: logger,
			})
			if err != nil {
				logger.Warn("the demo has stopped; Tarn keeps running", "error", err)
			}
			return nil
		})
	}
	return instance.Core.Run(ctx, tasks...)
}

func (c *Command) banner(at Endpoints) string {
	var text strings.Builder
	text.WriteString("\nTarn is running.\n\n")
	for _, line := range [][2]string{
		{"Console", at.APIURL + "/ui/"},
		{"API", at.APIURL},
		{"Admin key", at.Key},
		{"Kafka", strings.Join(at.Brokers, ",")},
		{"Schema registry", at.RegistryURL},
		{"Views gateway", at.GatewayAddr},
		{"NATS", at.NATSURL},
		{"Data", c.DataDir},
	} {
		fmt.Fprintf(&text, "  %-16s %s\n", line[0], line[1])
	}
	if c.Demo {
		fmt.Fprintf(&text, "\nGenerated orders are flowing into a table. Query it:\n\n%s\n", demo.QueryLine(at.APIURL, at.Key))
	}
	return text.String() + "\n"
}
