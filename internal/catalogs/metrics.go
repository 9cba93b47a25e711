package catalogs

import (
	"github.com/prometheus/client_golang/prometheus"

	"tarn/domain"
	"tarn/projections"
)

var (
	phaseMetric = prometheus.NewDesc("tarn_catalog_phase", "1 for a catalog integration's present phase.",
		[]string{"cluster", "integration", "phase"}, nil)
	statusMetric = prometheus.NewDesc("tarn_table_sync_status", "1 for a table's present status in a catalog.",
		[]string{"cluster", "topic", "integration", "status"}, nil)
)

// Describe implements prometheus.Collector.
func (s *Service) Describe(descriptions chan<- *prometheus.Desc) {
	descriptions <- phaseMetric
	descriptions <- statusMetric
	s.syncs.Describe(descriptions)
}

// Collect implements prometheus.Collector. An integration's figures come from the worker that runs it.
func (s *Service) Collect(metrics chan<- prometheus.Metric) {
	s.syncs.Collect(metrics)
	state := s.Projection.Current()
	for integration := range projections.List[domain.CatalogIntegration](state, domain.KindCatalogIntegration, "") {
		if len(s.member.Shards(integration.ID)) == 0 {
			continue
		}
		metrics <- prometheus.MustNewConstMetric(phaseMetric, prometheus.GaugeValue, 1, integration.Cluster, integration.ID, string(integration.Phase))
		for table := range projections.List[domain.Table](state, domain.KindTable, integration.Cluster) {
			if integration.Covers(table) {
				status := string(integration.SyncOf(table).Status)
				metrics <- prometheus.MustNewConstMetric(statusMetric, prometheus.GaugeValue, 1, table.Cluster, table.Topic, integration.ID, status)
			}
		}
	}
}
