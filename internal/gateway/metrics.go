package gateway

import (
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
)

type metrics struct {
	connections prometheus.Gauge
	refused     *prometheus.CounterVec
	requests    *prometheus.CounterVec
	records     *prometheus.CounterVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	factory := promauto.With(registerer)
	return &metrics{
		connections: factory.NewGauge(prometheus.GaugeOpts{
			Name: "tarn_gateway_connections", Help: "Open client connections.",
		}),
		refused: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "tarn_gateway_refused_connections_total", Help: "Connections that the gateway refused or cut.",
		}, []string{"reason"}),
		requests: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "tarn_gateway_requests_total", Help: "Kafka requests from clients.",
		}, []string{"api"}),
		records: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "tarn_gateway_records_total", Help: "Records that a view kept, filtered out, dropped as bad, or failed on.",
		}, []string{"vcluster", "view", "outcome"}),
	}
}
