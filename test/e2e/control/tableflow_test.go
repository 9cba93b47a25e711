package control_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/internal/tarntest"
)

func TestTableLifeThroughTheAPI(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	tarn.CreateTable("orders.v1", nil).Want(404).Has("errors.0.code", "resource_not_found").Has("errors.0.detail", "topic not found")
	tarn.With("Prefer", "respond-async").Do("POST", "/topics", object{"topic_name": "orders.v1"}).Want(202)

	created := tarn.CreateTable("orders.v1", object{
		"environment": object{"id": "env-local", "related": "", "resource_name": ""},
		"config":      object{"retention_ms": 86400000, "record_failure_strategy": "SUSPEND", "error_handling": object{"mode": "LOG", "target": ""}},
	}).Want(202)
	table := tarn.Get(created.Header.Get("Location")).Want(200).Has("kind", "TableflowTopic").
		Has("metadata.resource_name", "crn://confluent.cloud/organization=local/tableflow-topic=orders.v1").
		Has("status.phase", "PENDING").Has("status.write_mode", "APPEND").Has("spec.table_formats", "[ICEBERG]").
		Mentions(`"retention_ms":"86400000"`).Has("spec.config.error_handling.target", "error_log").Has("spec.config.record_failure_strategy", "LOG")
	for _, link := range []string{"metadata.self", "spec.environment.related", "spec.kafka_cluster.related"} {
		tarn.Get(table.Text(link)).Want(200)
	}
	tarn.CreateTable("orders.v1", nil).Want(409).Has("errors.0.code", "resource_already_exists")

	tarn.StartWorker()
	path := tarntest.TablePath("orders.v1")
	tarn.Await(path, "status.phase", "RUNNING")
	tarn.PatchTable("orders.v1", object{"config": object{}}).Want(200).Has("spec.config.error_handling.mode", "LOG")
	tarn.PatchTable("orders.v1", object{"suspended": true, "config": object{"record_failure_strategy": "SKIP"}}).Want(200).
		Has("spec.suspended", true).Has("spec.config.error_handling", "map[mode:SKIP]").Has("spec.config.retention_ms", 86400000)
	tarn.PatchTable("orders.v1", object{"table_formats": []string{"DELTA,ICEBERG"}}).Want(200).Has("spec.table_formats", "[DELTA ICEBERG]").Has("spec.suspended", true)

	tarn.AwaitJob(tarn.Do("DELETE", path, nil).Want(204)).Has("state", "succeeded")
	tarn.Get(path).Want(404)
	tarn.Do("DELETE", path, nil).Want(404)
	if again := tarn.CreateTable("orders.v1", nil).Want(202); again.Text("spec.storage.table_path") == table.Text("spec.storage.table_path") {
		t.Error("a new table has the old one's folder")
	}
}

func TestTableRefusalsPointAtTheField(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.CreateTopic("a", nil)
	config := func(name string, value any) object { return object{"config": object{name: value}} }
	for pointer, spec := range map[string]object{
		"display_name":                         {"display_name": "a/../b"},
		"storage":                              {"storage": nil},
		"storage/kind":                         {"storage": object{"kind": "GoogleCloudStorage"}},
		"storage/bucket_name":                  {"storage": object{"kind": "ByobAws"}},
		"table_formats":                        {"table_formats": []string{"HUDI"}},
		"kafka_cluster/id":                     {"kafka_cluster": nil},
		"suspended":                            {"suspended": "yes"},
		"error_handling":                       {"error_handling": object{"mode": "SKIP"}},
		"table_format":                         {"table_format": "DELTA"},
		"config":                               config("no_such_option", true),
		"config/retention_ms":                  config("retention_ms", "a week"),
		"config/commit_interval_ms":            config("commit_interval_ms", 1),
		"config/parquet_encodings":             config("parquet_encodings", "V3"),
		"config/error_handling/mode":           config("error_handling", object{"mode": "RETRY"}),
		"config/error_handling/target":         config("error_handling", object{"mode": "LOG", "target": "a"}),
		"config/upsert_strategy":               config("upsert_strategy", "COPY_ON_WRITE"),
		"config/start_from/timestamp":          config("start_from", object{"mode": "TIMESTAMP"}),
		"config/metadata_column_naming_scheme": config("metadata_column_naming_scheme", "OTHER"),
	} {
		tarn.CreateTable("a", spec).Want(422).Has("errors.0.source.pointer", "/spec/"+pointer).Has("errors.0.code", "invalid_configuration")
	}
	tarn.Do("POST", tarntest.TablesPath, `{"spec":`).Want(400)
	tarn.CreateTable("a", object{"environment": object{"id": "env-other"}}).Want(404)
	tarn.Get(tarntest.TablesPath+"?environment=env-local").Want(400).Has("errors.0.source.parameter", "spec.kafka_cluster")

	tarn.CreateTable("a", nil).Want(202)
	tarn.PatchTable("a", config("metadata_column_naming_scheme", "PORTABLE")).Want(422).Mentions("cannot change")
	tarn.PatchTable("a", config("skip_bad_record", true)).Want(422)
	tarn.PatchTable("a", object{"display_name": "a", "storage": object{"kind": "Managed"}, "config": object{"enable_partitioning": true}}).Want(200)
}

func TestTableListPages(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	name := func(i int) string { return fmt.Sprintf("%02d%s", i, strings.Repeat("x", 247)) }
	for i := range 12 {
		tarn.With("Prefer", "respond-async").Do("POST", "/topics", object{"topic_name": name(i)}).Want(202)
		tarn.CreateTable(name(i), object{"table_formats": []string{[]string{"DELTA", "ICEBERG", "ICEBERG"}[i%3]}}).Want(202)
	}
	list := tarntest.TablesPath + tarntest.Scope
	first := tarn.Get(list).Has("kind", "TableflowTopicList").Has("data.#", 10).Has("metadata.total_size", 12).Has("metadata.prev", nil)
	tarn.Do("DELETE", tarntest.TablePath(name(0)), nil).Want(204)
	last := tarn.Get(first.Text("metadata.next")).Has("data.#", 2).Has("data.0.spec.display_name", name(10)).Has("metadata.next", nil)
	tarn.Get(last.Text("metadata.prev")).Has("data.0.spec.display_name", name(1))
	tarn.Get(list+"&spec.table_formats=DELTA").Has("metadata.total_size", 3)
	tarn.Get(list+"&spec.table_formats=%7B%5BICEBERG+DELTA%5D%7D").Has("metadata.total_size", 11)
	tarn.Get(list + "&page_size=101").Want(400)
	tarn.Get(list + "&page_token=made-up").Want(400)
}

func TestATablePinsItsEntrysSchemaUntilItIsPatched(t *testing.T) {
	t.Parallel()
	tarn := tarntest.Start(t, tarntest.Options{})
	tarn.CreateTopic("raw", nil)
	const entry = "/api/v1/topics/name/main.raw"
	tarn.Await(entry, "name", "raw")
	write := func(fields string) string {
		schema := object{"schemaType": "Avro", "schemaText": `{"type": "record", "name": "R", "fields": [` + fields}
		return tarn.Do("PATCH", entry, []object{{"op": "add", "path": "/messageSchema", "value": schema}}).Want(200).Text("version")
	}
	produce := func(avro ...byte) {
		must(tarn.Kafka.Client(t).ProduceSync(t.Context(), &kgo.Record{Topic: "raw", Value: avro}).First())
	}
	first := write(`{"name": "a", "type": "long"}]}`)
	tarn.CreateTable("raw", nil).Want(202).Has("spec.config.schema_version", first)

	broken := write(`unfinished`)
	second := write(`{"name": "a", "type": "long"}, {"name": "b", "type": "long"}]}`)
	produce(2)
	path := tarntest.TablePath("raw")
	tarn.Await(path, "status.progress.rows", 1).Has("spec.config.schema_version", first)
	produce(2, 4)
	tarn.Await(path, "status.phase", "FAILED").Has("status.bad_record.offset", 1)

	tarn.PatchTable("raw", object{"config": object{"schema_version": broken}}).Want(422).Mentions("does not parse")
	tarn.PatchTable("raw", object{"suspended": false, "config": object{"schema_version": "latest"}}).Want(200).Has("spec.config.schema_version", second)
	tarn.Await(path, "status.progress.rows", 2)
}
