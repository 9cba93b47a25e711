package tableflow

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"time"
	"unicode"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
)

// tableRequest is the body of a create or a patch. What is absent is left as it is.
type tableRequest struct {
	Spec *specRequest `json:"spec"`
}

type specRequest struct {
	DisplayName  string         `json:"display_name,omitempty"`
	Suspended    *bool          `json:"suspended,omitempty"`
	Config       configRequest  `json:"config,omitzero"`
	Storage      *storageFields `json:"storage,omitempty"`
	TableFormats []string       `json:"table_formats,omitempty"`
	Environment  Reference      `json:"environment"`
	KafkaCluster Reference      `json:"kafka_cluster"`
}

type storageFields struct {
	Kind                  domain.StorageKind `json:"kind"`
	BucketName            string             `json:"bucket_name,omitempty"`
	BucketRegion          string             `json:"bucket_region,omitempty"`
	StorageAccountName    string             `json:"storage_account_name,omitempty"`
	ContainerName         string             `json:"container_name,omitempty"`
	StorageRegion         string             `json:"storage_region,omitempty"`
	ProviderIntegrationID string             `json:"provider_integration_id,omitempty"`
	TablePath             string             `json:"table_path,omitempty"`
}

type errorHandling struct {
	Mode   domain.ErrorMode `json:"mode"`
	Target string           `json:"target,omitempty"`
}

type startFrom struct {
	Mode      domain.StartKind  `json:"mode"`
	Timestamp string            `json:"timestamp,omitempty"`
	Offsets   map[int32]api.Int `json:"offsets,omitempty"`
}

type configRequest struct {
	EnableCompaction           *bool          `json:"enable_compaction,omitempty"`
	EnablePartitioning         *bool          `json:"enable_partitioning,omitempty"`
	RetentionMs                *api.Int       `json:"retention_ms,omitempty"`
	DataRetentionMs            *api.Int       `json:"data_retention_ms,omitempty"`
	RecordFailureStrategy      string         `json:"record_failure_strategy,omitempty"`
	ErrorHandling              *errorHandling `json:"error_handling,omitempty"`
	MetadataColumnNamingScheme string         `json:"metadata_column_naming_scheme,omitempty"`

	// Tarn's additions.
	WriteMode              string     `json:"write_mode,omitempty"`
	Envelope               string     `json:"envelope,omitempty"`
	StartFrom              *startFrom `json:"start_from,omitempty"`
	UpsertStrategy         *string    `json:"upsert_strategy,omitempty"`
	OnIncompatibleType     string     `json:"on_incompatible_type,omitempty"`
	ParquetEncodings       string     `json:"parquet_encodings,omitempty"`
	CommitIntervalMs       *api.Int   `json:"commit_interval_ms,omitempty"`
	MaxFetchBytesPerSecond *api.Int   `json:"max_fetch_bytes_per_second,omitempty"`
	Shards                 *api.Int   `json:"shards,omitempty"`
	CatalogNamespace       *string    `json:"catalog_namespace,omitempty"`
	CatalogTableName       *string    `json:"catalog_table_name,omitempty"`
	SchemaVersion          any        `json:"schema_version,omitempty"`
	SkipBadRecord          bool       `json:"skip_bad_record,omitempty"`
}

// readRequest returns the spec of a create or a patch, and the cluster that it names.
func (t *Tables) readRequest(r *api.Request) (*specRequest, *kafka.Cluster, error) {
	var body tableRequest
	if err := r.Decode(&body); err != nil {
		return nil, nil, err
	}
	if body.Spec == nil {
		return nil, nil, domain.InvalidField("spec", "spec is required")
	}
	if err := checkOptions(r); err != nil {
		return nil, nil, err
	}
	cluster, err := BodyScope(r, t.Clusters, body.Spec.Environment, body.Spec.KafkaCluster)
	return body.Spec, cluster, err
}

// checkOptions keeps an option that is unknown, or in the wrong place, from passing for one that is in force.
func checkOptions(r *api.Request) error {
	var body struct{ Spec map[string]json.RawMessage }
	if err := r.Decode(&body); err != nil {
		return err
	}
	for option := range reflect.TypeFor[configRequest]().Fields() {
		if name, _, _ := strings.Cut(option.Tag.Get("json"), ","); body.Spec[name] != nil {
			return domain.InvalidField(name, "%s belongs in spec.config", name)
		}
	}
	for _, name := range []string{"table_format", "formats", "format"} {
		if body.Spec[name] != nil {
			return domain.InvalidField(name, "give the formats as spec.table_formats")
		}
	}
	if body.Spec["config"] == nil {
		return nil
	}
	return api.DecodeJSON(body.Spec["config"], "spec/config", &configRequest{}, true)
}

func upper[T ~string, S ~string](text S) T {
	return T(strings.ToUpper(strings.TrimSpace(string(text))))
}

func assign[T ~int | ~int64](to *T, from *api.Int) {
	if from != nil {
		*to = T(*from)
	}
}

// assignText leaves out the spaces and line ends that come with pasted text. An empty value clears.
func assignText(to, from *string) {
	if from != nil {
		*to = strings.TrimSpace(*from)
	}
}

// parseFormats also takes several formats in one string, as Confluent's SDK and CLI send them.
func parseFormats(values []string) []domain.TableFormat {
	var formats []domain.TableFormat
	separator := func(c rune) bool { return unicode.IsSpace(c) || strings.ContainsRune(",{}[]", c) }
	for word := range strings.FieldsFuncSeq(strings.Join(values, ","), separator) {
		if format := upper[domain.TableFormat](word); !slices.Contains(formats, format) {
			formats = append(formats, format)
		}
		// One more than exist is enough to have the request refused.
		if len(formats) > 2 {
			break
		}
	}
	return formats
}

// merge returns spec with the request's changes.
func (s *specRequest) merge(spec domain.TableSpec) domain.TableSpec {
	config := s.Config
	if s.TableFormats != nil {
		spec.Formats = parseFormats(s.TableFormats)
	}
	if config.EnableCompaction != nil {
		spec.Compaction = *config.EnableCompaction
	}
	if config.UpsertStrategy != nil {
		spec.UpsertStrategy = upper[domain.UpsertStrategy](*config.UpsertStrategy)
	}
	spec.OnIncompatible = cmp.Or(upper[domain.IncompatibleMode](config.OnIncompatibleType), spec.OnIncompatible)
	spec.ParquetEncodings = cmp.Or(upper[domain.ParquetEncodings](config.ParquetEncodings), spec.ParquetEncodings)
	assign(&spec.RetentionMs, config.RetentionMs)
	assign(&spec.DataRetentionMs, config.DataRetentionMs)
	assign(&spec.CommitIntervalMs, config.CommitIntervalMs)
	assign(&spec.MaxFetchBytesPerSecond, config.MaxFetchBytesPerSecond)
	assign(&spec.Shards, config.Shards)
	assignText(&spec.CatalogNamespace, config.CatalogNamespace)
	assignText(&spec.CatalogName, config.CatalogTableName)

	// error_handling wins, because Confluent's SDK sends the deprecated field's default beside it.
	handling := cmp.Or(config.ErrorHandling, &errorHandling{})
	spec.ErrorMode = cmp.Or(upper[domain.ErrorMode](handling.Mode), upper[domain.ErrorMode](config.RecordFailureStrategy), spec.ErrorMode)
	if spec.ErrorMode == domain.LogOnError {
		spec.DeadLetterTopic = cmp.Or(handling.Target, spec.DeadLetterTopic, domain.DefaultDeadLetterTopic)
	} else {
		spec.DeadLetterTopic = handling.Target
	}
	return spec
}

// mergeLayout returns layout with the request's values.
func (s *specRequest) mergeLayout(layout domain.TableLayout) (domain.TableLayout, error) {
	config := s.Config
	layout.WriteMode = cmp.Or(upper[domain.WriteMode](config.WriteMode), layout.WriteMode)
	layout.Envelope = cmp.Or(upper[domain.Envelope](config.Envelope), layout.Envelope)
	layout.MetadataNaming = cmp.Or(upper[domain.MetadataNaming](config.MetadataColumnNamingScheme), layout.MetadataNaming)
	if config.EnablePartitioning != nil {
		layout.Partitioning = *config.EnablePartitioning
	}
	var err error
	if config.StartFrom != nil {
		if layout.Start, err = config.StartFrom.position(); err != nil {
			return layout, err
		}
	}
	if s.Storage != nil {
		layout.Storage, err = s.Storage.merge(layout.Storage)
	}
	return layout, err
}

func (s *startFrom) position() (domain.StartPosition, error) {
	position := domain.StartPosition{Kind: upper[domain.StartKind](s.Mode)}
	if s.Timestamp != "" {
		at, err := time.Parse(time.RFC3339, s.Timestamp)
		if position.Timestamp = at.UTC(); err != nil || at.UnixMilli() < 0 || position.Timestamp.Year() > 9999 {
			return position, domain.InvalidField("config/start_from/timestamp", "timestamp must be a time since 1970 with its zone, such as 2026-01-31T12:00:00Z")
		}
	}
	for partition, offset := range s.Offsets {
		if position.Offsets == nil {
			position.Offsets = map[int32]int64{}
		}
		position.Offsets[partition] = int64(offset)
	}
	return position, nil
}

// merge passes over the read-only fields, which Terraform sends empty.
func (s *storageFields) merge(storage domain.TableStorage) (domain.TableStorage, error) {
	var required [][2]string
	switch s.Kind {
	case domain.ManagedStorage:
		if s.BucketName+s.StorageAccountName+s.ContainerName+s.ProviderIntegrationID != "" {
			return storage, domain.InvalidField("storage/kind", "Managed storage takes no bucket, container or provider integration")
		}
	case domain.AWSStorage:
		storage.Bucket = s.BucketName
		required = [][2]string{{"bucket_name", s.BucketName}, {"provider_integration_id", s.ProviderIntegrationID}}
	case domain.AzureStorage:
		storage.Bucket, storage.Account = s.ContainerName, s.StorageAccountName
		required = [][2]string{
			{"storage_account_name", s.StorageAccountName}, {"container_name", s.ContainerName}, {"provider_integration_id", s.ProviderIntegrationID},
		}
	default:
		return storage, domain.InvalidField("storage/kind", "storage kind must be Managed, ByobAws or AzureDataLakeStorageGen2, not %q", s.Kind)
	}
	for _, field := range required {
		if field[1] == "" {
			return storage, domain.InvalidField("storage/"+field[0], "%s storage needs %s", s.Kind, field[0])
		}
	}
	storage.Kind, storage.ProviderIntegration = s.Kind, s.ProviderIntegrationID
	return storage, nil
}

// checkUnchanged lets a patch repeat what is fixed, but not change it.
func (s *specRequest) checkUnchanged(table *domain.Table) error {
	was := table.Layout
	now, err := s.mergeLayout(was)
	if err != nil {
		return err
	}
	for _, fixed := range []struct {
		changed       bool
		field, reason string
	}{
		{s.DisplayName != "" && s.DisplayName != table.Topic, "display_name", "it is the topic's name"},
		{now.Storage != was.Storage, "storage", "the table's files cannot move"},
		{now.WriteMode != was.WriteMode, "config/write_mode", "the rows so far were written in the other mode"},
		{now.Envelope != was.Envelope, "config/envelope", "it decides what the table's columns are"},
		{now.MetadataNaming != was.MetadataNaming, "config/metadata_column_naming_scheme", "the table's files hold its columns' names"},
		{now.Partitioning != was.Partitioning, "config/enable_partitioning", "the table's files are laid out by it"},
		{!reflect.DeepEqual(now.Start, was.Start), "config/start_from", "the table has already started"},
	} {
		if fixed.changed {
			return domain.InvalidField(fixed.field, "%s cannot change, because %s; delete the table and enable it again",
				strings.ReplaceAll(fixed.field, "/", "."), fixed.reason)
		}
	}
	return nil
}
