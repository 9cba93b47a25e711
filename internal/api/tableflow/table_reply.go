package tableflow

import (
	"time"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
)

// TableReply is a Tableflow topic.
type TableReply struct {
	APIVersion string      `json:"api_version"`
	Kind       string      `json:"kind"`
	Metadata   Metadata    `json:"metadata"`
	Spec       specReply   `json:"spec"`
	Status     statusReply `json:"status"`
}

type specReply struct {
	DisplayName  string               `json:"display_name"`
	Suspended    bool                 `json:"suspended"`
	Config       configReply          `json:"config"`
	Storage      storageFields        `json:"storage"`
	TableFormats []domain.TableFormat `json:"table_formats"`
	Environment  Reference            `json:"environment"`
	KafkaCluster Reference            `json:"kafka_cluster"`
}

type configReply struct {
	EnableCompaction           bool                  `json:"enable_compaction"`
	EnablePartitioning         bool                  `json:"enable_partitioning"`
	RetentionMs                int64                 `json:"retention_ms,string"`
	DataRetentionMs            int64                 `json:"data_retention_ms,string"`
	RecordFailureStrategy      domain.ErrorMode      `json:"record_failure_strategy"`
	ErrorHandling              errorHandling         `json:"error_handling"`
	MetadataColumnNamingScheme domain.MetadataNaming `json:"metadata_column_naming_scheme"`

	Envelope               domain.Envelope         `json:"envelope,omitempty"`
	StartFrom              startFrom               `json:"start_from"`
	UpsertStrategy         domain.UpsertStrategy   `json:"upsert_strategy,omitempty"`
	OnIncompatibleType     domain.IncompatibleMode `json:"on_incompatible_type"`
	ParquetEncodings       domain.ParquetEncodings `json:"parquet_encodings,omitempty"`
	CommitIntervalMs       int64                   `json:"commit_interval_ms,string,omitempty"`
	MaxFetchBytesPerSecond int64                   `json:"max_fetch_bytes_per_second,string,omitempty"`
	Shards                 int                     `json:"shards"`
	SchemaVersion          string                  `json:"schema_version,omitempty"`
	CatalogNamespace       string                  `json:"catalog_namespace,omitempty"`
	CatalogTableName       string                  `json:"catalog_table_name,omitempty"`
}

type statusReply struct {
	Phase               domain.TablePhase      `json:"phase"`
	ErrorMessage        string                 `json:"error_message,omitempty"`
	WriteMode           domain.WriteMode       `json:"write_mode"`
	CatalogSyncStatuses []syncReply            `json:"catalog_sync_statuses"`
	FailingTableFormats []domain.FormatFailure `json:"failing_table_formats"`

	TableID        string                 `json:"table_id"`
	UpsertStrategy domain.UpsertStrategy  `json:"upsert_strategy,omitempty"`
	BadRecord      *domain.RecordPosition `json:"bad_record,omitempty"`
	Warnings       []domain.TableWarning  `json:"warnings,omitempty"`
	Progress       *domain.TableProgress  `json:"progress,omitempty"`
}

func (t *Tables) render(r *api.Request, cluster *kafka.Cluster, table *domain.Table) TableReply {
	return TableReply{
		APIVersion: apiVersion,
		Kind:       "TableflowTopic",
		Metadata: Metadata{
			Self:         r.URL(tablesPath + "/" + table.Topic + ScopeQuery(cluster)),
			ResourceName: CRN(t.Clusters, "tableflow-topic="+table.Topic),
			CreatedAt:    table.CreatedAt,
			UpdatedAt:    table.UpdatedAt,
		},
		Spec: specReply{
			DisplayName:  table.Topic,
			Suspended:    table.Suspended,
			Config:       renderConfig(table.Layout, table.Spec),
			Storage:      renderStorage(table.Layout.Storage),
			TableFormats: table.Spec.Formats,
			Environment:  EnvironmentReference(r, t.Clusters, cluster.Environment),
			KafkaCluster: ClusterReference(r, t.Clusters, cluster),
		},
		Status: t.renderStatus(r.State, table),
	}
}

func renderConfig(layout domain.TableLayout, spec domain.TableSpec) configReply {
	start := startFrom{Mode: layout.Start.Kind, Offsets: map[int32]api.Int{}}
	if !layout.Start.Timestamp.IsZero() {
		start.Timestamp = layout.Start.Timestamp.Format(time.RFC3339Nano)
	}
	for partition, offset := range layout.Start.Offsets {
		start.Offsets[partition] = api.Int(offset)
	}
	var pinned string
	if spec.PinnedSchema != nil {
		pinned = spec.PinnedSchema.Version
	}
	return configReply{
		SchemaVersion:              pinned,
		EnableCompaction:           spec.Compaction,
		EnablePartitioning:         layout.Partitioning,
		RetentionMs:                spec.RetentionMs,
		DataRetentionMs:            spec.DataRetentionMs,
		RecordFailureStrategy:      spec.ErrorMode,
		ErrorHandling:              errorHandling{Mode: spec.ErrorMode, Target: spec.DeadLetterTopic},
		MetadataColumnNamingScheme: layout.MetadataNaming,
		Envelope:                   layout.Envelope,
		StartFrom:                  start,
		UpsertStrategy:             spec.UpsertStrategy,
		OnIncompatibleType:         spec.OnIncompatible,
		ParquetEncodings:           spec.ParquetEncodings,
		CommitIntervalMs:           spec.CommitIntervalMs,
		MaxFetchBytesPerSecond:     spec.MaxFetchBytesPerSecond,
		Shards:                     spec.Shards,
		CatalogNamespace:           spec.CatalogNamespace,
		CatalogTableName:           spec.CatalogName,
	}
}

func renderStorage(storage domain.TableStorage) storageFields {
	reply := storageFields{Kind: storage.Kind, TablePath: storage.Path, ProviderIntegrationID: storage.ProviderIntegration}
	switch storage.Kind {
	case domain.AWSStorage:
		reply.BucketName, reply.BucketRegion = storage.Bucket, storage.Region
	case domain.AzureStorage:
		reply.StorageAccountName, reply.ContainerName, reply.StorageRegion = storage.Account, storage.Bucket, storage.Region
	case domain.ManagedStorage:
	}
	return reply
}

func (t *Tables) renderStatus(state domain.State, table *domain.Table) statusReply {
	status := statusReply{
		Phase:               table.Status.Phase,
		WriteMode:           table.Layout.WriteMode,
		CatalogSyncStatuses: renderSyncs(state, table),
		FailingTableFormats: append([]domain.FormatFailure{}, table.Status.FailingFormats...),
		TableID:             table.ID,
		Warnings:            table.Status.Warnings,
	}
	if failure := table.Status.Failure; failure != nil {
		status.ErrorMessage, status.BadRecord = failure.Message, failure.BadRecord
	}
	if table.Layout.WriteMode == domain.Upsert {
		status.UpsertStrategy = table.Spec.Strategy()
	}
	if progress := new(domain.TableProgress); t.Latest.Get(domain.TableProgressKey(table.ID), progress) {
		status.Progress = progress
	}
	return status
}
