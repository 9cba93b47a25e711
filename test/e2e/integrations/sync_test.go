package integrations_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"tarn/domain"
	"tarn/internal/tarntest"
)

const orders = "lkc-local.orders"

var kinds = map[string]func(*testing.T) *standIn{
	"Glue":  newGlue,
	"REST":  func(t *testing.T) *standIn { return newREST(t, overwrites) },
	"Unity": newUnity,
}

func eachKind(t *testing.T, test func(*testing.T, *fixture, *standIn)) {
	t.Parallel()
	for name, newCatalog := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			catalog := newCatalog(t)
			test(t, start(t), catalog)
		})
	}
}

func holds(location string) []string {
	return must(filepath.Glob(filepath.Join(strings.TrimPrefix(location, "file://"), "_tarn", "holds", "*.json")))
}

func awaitHolds(t *testing.T, location string, want int) {
	t.Helper()
	tarntest.Eventually(t, func() error {
		if files := holds(location); len(files) != want {
			return fmt.Errorf("the holds are %v, want %d", files, want)
		}
		return nil
	})
}

func TestCatalogFollowsATableThroughItsLife(t *testing.T) {
	eachKind(t, func(t *testing.T, f *fixture, catalog *standIn) {
		integration, path := f.connect(catalog, nil), f.table("orders", nil)
		f.commit("orders", `{"n":1}`)
		f.Await(path, syncStatus, "SYNCED").Has(syncError, nil).Has("status.catalog_sync_statuses.0.table_name", "orders")
		f.Await(integration, "status.phase", "CONNECTED")
		f.awaitCurrent(catalog, orders, "orders")

		catalog.revokeTokens()
		f.commit("orders", `{"n":2,"added":{"a:b":[1.5]}}`)
		stored := fmt.Sprint(f.awaitCurrent(catalog, orders, "orders").Stored)
		if catalog.kind != domain.RESTCatalog && !strings.Contains(stored, "array<double>>") {
			t.Errorf("the new column is missing from %s", stored)
		}
		f.Get(integration).Mentions("last_sync_at")

		f.patchCatalog(integration, object{"suspended": true}).Want(http.StatusOK)
		f.Get(path).Has(syncStatus, "DISCONNECTED").Has(syncError, nil)
		f.awaitSyncEvents("orders", "[PENDING SYNCED DISCONNECTED]")
		before := catalog.get(orders).Version
		f.commit("orders", `{"n":3,"later":true}`)
		if catalog.get(orders).Version != before {
			t.Error("a suspended integration wrote to its catalog")
		}
		f.patchCatalog(integration, object{"suspended": false}).Want(http.StatusOK)
		first := f.awaitCurrent(catalog, orders, "orders")
		f.awaitSyncEvents("orders", "[PENDING SYNCED DISCONNECTED PENDING SYNCED]")

		f.PatchTable("orders", object{"config": object{"catalog_namespace": "sales", "catalog_table_name": "all_orders"}}).Want(http.StatusOK)
		catalog.awaitNames("sales.all_orders")
		f.Await(path, syncStatus, "SYNCED").Has("status.catalog_sync_statuses.0.namespace", "sales")

		// A new table takes the name over from one whose files are gone.
		f.patchCatalog(integration, object{"suspended": true}).Want(http.StatusOK)
		f.AwaitJob(f.Do(http.MethodDelete, path+"&purge=true", nil).Want(http.StatusNoContent))
		f.CreateTable("orders", object{
			"table_formats": []string{"ICEBERG", "DELTA"}, "config": object{"catalog_namespace": "sales", "catalog_table_name": "all_orders"},
		}).Want(http.StatusAccepted)
		f.patchCatalog(integration, object{"suspended": false}).Want(http.StatusOK)
		f.Await(path, syncStatus, "SYNCED")
		second := f.awaitCurrent(catalog, "sales.all_orders", "orders")
		if second.Location == first.Location {
			t.Error("the catalog still has the deleted table")
		}

		f.AwaitJob(f.Do(http.MethodDelete, integration, nil).Want(http.StatusNoContent)).Has("state", "succeeded")
		f.Get(path).Has("status.catalog_sync_statuses.#", 0)
		awaitHolds(t, second.Location, 0)
		catalog.awaitNames("sales.all_orders")

		// Another integration finds the table to be Tarn's, and drops it with its format.
		f.connect(catalog, nil)
		f.Await(path, syncStatus, "SYNCED")
		other := map[domain.TableFormat]string{domain.Iceberg: "DELTA", domain.Delta: "ICEBERG"}[catalog.kind.Format()]
		f.PatchTable("orders", object{"table_formats": []string{other}}).Want(http.StatusOK).Has("status.catalog_sync_statuses.#", 0)
		catalog.awaitNames()
		awaitHolds(t, second.Location, 0)
	})
}

func TestSomeoneElsesTableIsNeverOverwrittenOrDropped(t *testing.T) {
	eachKind(t, func(t *testing.T, f *fixture, catalog *standIn) {
		theirs := listed{Location: "s3://theirs/orders", Metadata: "s3://theirs/orders/metadata/00001-a.metadata.json"}
		catalog.set(orders, theirs)
		catalog.set("lkc-local.other", theirs)
		integration, path := f.connect(catalog, nil), f.table("orders", nil)
		f.Await(path, syncStatus, "FAILED").Mentions("already has a table lkc-local.orders that is not this one")
		f.Get(integration).Has("status.phase", "CONNECTED")

		f.PatchTable("orders", object{"config": object{"catalog_table_name": "other"}}).Want(http.StatusOK)
		f.Await(path, syncStatus, "FAILED").Mentions("lkc-local.other")
		if got := catalog.get(orders); got.Version != 1 || got.Metadata != theirs.Metadata {
			t.Errorf("their table is now %+v", got)
		}
		catalog.remove("lkc-local.other")
		f.Await(path, syncStatus, "SYNCED").Has(syncError, nil)
		catalog.awaitNames(orders, "lkc-local.other")
	})
}

func TestMovedPointerIsNeverOverwritten(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Glue", "REST"} {
		for _, move := range []string{"committed to", "rolled back"} {
			t.Run(kind+" "+move, func(t *testing.T) {
				t.Parallel()
				catalog, f := kinds[kind](t), start(t)
				f.connect(catalog, nil)
				path := f.table("orders", object{"config": object{"enable_compaction": false}})
				f.commit("orders", `{"n":1}`)
				moved := f.awaitCurrent(catalog, orders, "orders")
				f.commit("orders", `{"n":2}`)
				f.awaitCurrent(catalog, orders, "orders")
				awaitHeld(f, "orders")
				if move == "committed to" {
					moved.Metadata = moved.Location + "/_iceberg/metadata/00002-6f1c2b1e-8a7d-4c57-9d53-0d8e5b0c1a11.metadata.json"
				}
				catalog.set(orders, moved)
				f.commit("orders", `{"n":3}`)
				f.Await(path, syncStatus, "FAILED").Mentions("Someone else has moved lkc-local.orders to " + moved.Metadata)
				f.Do(http.MethodDelete, path, nil).Want(http.StatusNoContent)
				if got := catalog.get(orders).Metadata; move == "committed to" && got != moved.Metadata {
					t.Errorf("the pointer is now %q", got)
				}
			})
		}
	}
}

// awaitHeld waits until a sync has ended, and so holds the newest version alone.
func awaitHeld(f *fixture, topic string) {
	tarntest.Eventually(f.t, func() error {
		h := f.head(topic)
		if held := must(os.ReadFile(holds(h.Location)[0])); !bytes.Contains(held, fmt.Appendf(nil, "[%d]", h.Version)) {
			return fmt.Errorf("the hold is %s at version %d", held, h.Version)
		}
		return nil
	})
}

func TestIntegrationCanReturnToAnEarlierCatalog(t *testing.T) {
	t.Parallel()
	first, second, f := newREST(t, overwrites), newREST(t, overwrites), start(t)
	integration := f.connect(first, nil)
	f.table("orders", object{"config": object{"enable_compaction": false}})
	for _, catalog := range []*standIn{first, second, first} {
		f.patchCatalog(integration, object{"config": f.configOf(catalog)}).Want(http.StatusOK)
		f.commit("orders", `{"n":1}`)
		f.awaitCurrent(catalog, orders, "orders")
	}
}

func isGlueUpdate(r *http.Request) bool {
	return strings.HasSuffix(r.Header.Get("X-Amz-Target"), ".UpdateTable")
}

func TestGlueLosesARaceAndKeepsWhatPeopleAdded(t *testing.T) {
	t.Parallel()
	catalog, f := newGlue(t), start(t)
	f.connect(catalog, object{"custom_database": "Sales"})
	path := f.table("Orders.EU", object{"config": object{"enable_compaction": false}})
	f.commit("Orders.EU", `{"n":1}`)
	const name = "sales.orders.eu"
	table := f.awaitCurrent(catalog, name, "Orders.EU")
	table.Stored = with(table.Stored, object{"Description": "ours", "Parameters": object{"team": "billing"}})
	catalog.set(name, table)
	f.commit("Orders.EU", `{"n":2}`)
	table = f.awaitCurrent(catalog, name, "Orders.EU")
	if stored := table.Stored; stored["Description"] != "ours" || text(stored, "Parameters", "team") != "billing" ||
		text(stored, "Parameters", "table_type") != "ICEBERG" || text(stored, "Parameters", "current_snapshot_id") != text(f.head("Orders.EU").SnapshotID) {
		t.Errorf("the table is %v", stored)
	}

	table.Metadata = "s3://theirs/00009-b.metadata.json"
	catalog.setIntercept(func(_ http.ResponseWriter, r *http.Request) bool {
		if isGlueUpdate(r) {
			catalog.set(name, table)
		}
		return false
	})
	f.commit("Orders.EU", `{"n":3}`)
	f.Await(path, syncStatus, "FAILED").Mentions("Someone else has moved")
	if got := catalog.get(name).Metadata; got != table.Metadata {
		t.Errorf("a commit between Tarn's read and its write was lost to %s", got)
	}
}

func TestRESTCatalogThatCannotOverwrite(t *testing.T) {
	t.Parallel()
	for _, manner := range []string{overwrites, refusesOverwrite, ignoresOverwrite, polarisExternal} {
		t.Run(manner, func(t *testing.T) {
			t.Parallel()
			catalog, f := newREST(t, manner), start(t)
			f.connect(catalog, nil)
			path := f.table("orders", nil)
			for range 2 {
				f.commit("orders", `{"n":1}`)
				f.awaitCurrent(catalog, orders, "orders")
			}
			f.awaitSyncEvents("orders", "[PENDING SYNCED]")
			catalog.locked(func() {
				if gapless := manner == overwrites || manner == polarisExternal; gapless != (catalog.drops == 0) {
					t.Errorf("the table was dropped %d times", catalog.drops)
				}
			})
			f.Do(http.MethodDelete, path, nil).Want(http.StatusNoContent)
			catalog.awaitNames()
		})
	}
}

func TestWriteThatLandsLateIsNotTakenForSomeoneElses(t *testing.T) {
	t.Parallel()
	catalog, f := newREST(t, overwrites), start(t)
	f.connect(catalog, nil)
	f.table("orders", object{"config": object{"enable_compaction": false}})
	f.commit("orders", `{"n":1}`)
	f.awaitCurrent(catalog, orders, "orders")

	late := make(chan *http.Request, 1)
	var once sync.Once
	catalog.setIntercept(func(w http.ResponseWriter, r *http.Request) (answered bool) {
		if strings.HasSuffix(r.URL.Path, "/register") {
			once.Do(func() {
				delayed := httptest.NewRequest(r.Method, r.URL.Path, bytes.NewReader(must(io.ReadAll(r.Body))))
				delayed.Header, answered = r.Header, true
				late <- delayed
				w.WriteHeader(http.StatusGatewayTimeout)
			})
		}
		return answered
	})
	f.commit("orders", `{"n":2}`)
	delayed := <-late
	f.commit("orders", `{"n":3}`)
	newest := f.awaitCurrent(catalog, orders, "orders")
	catalog.serve(httptest.NewRecorder(), delayed)
	if catalog.get(orders).Metadata == newest.Metadata {
		t.Fatal("the late write moved nothing")
	}
	f.commit("orders", `{"n":4}`)
	f.awaitCurrent(catalog, orders, "orders")
}

func TestDeadCatalogDelaysNothingKeepsItsFilesAndHeals(t *testing.T) {
	t.Parallel()
	dead, hung, live := newREST(t, overwrites), newREST(t, overwrites), newGlue(t)
	f := start(t, "--sweep-grace", "500ms")
	integration, path := f.connect(dead, nil), f.table("orders", nil)
	f.commit("orders", `{"n":0}`)
	f.awaitCurrent(dead, orders, "orders")
	var calls atomic.Int32
	dead.setIntercept(func(w http.ResponseWriter, _ *http.Request) bool {
		w.WriteHeader(http.StatusServiceUnavailable)
		fmt.Fprintf(w, `{"error":{"type":"Unavailable","message":"request %d"}}`, calls.Add(1))
		return true
	})
	f.commit("orders", `{"n":1}`)
	f.Await(integration, "status.phase", "FAILED").Mentions("503 Unavailable")
	f.Await(path, syncStatus, "FAILED").Mentions("503")
	id := f.Get(integration).Text("id")
	f.Get("/metrics").Mentions(`tarn_table_sync_status{cluster="lkc-local",integration="` + id + `",status="FAILED",topic="orders"} 1`)
	stale := dead.get(orders).Metadata

	hung.setIntercept(func(_ http.ResponseWriter, r *http.Request) bool {
		_, _ = io.Copy(io.Discard, r.Body)
		<-r.Context().Done()
		return true
	})
	f.connect(hung, nil)
	f.connect(live, nil)
	// Commits go on until the sweeper has taken a file that is newer than the one the dead catalog points at.
	unheld := strings.TrimPrefix(f.awaitCurrent(live, orders, "orders").Metadata, "file://")
	tarntest.Eventually(t, func() error {
		f.commit("orders", `{"n":2}`)
		if _, err := os.Stat(unheld); err == nil {
			return fmt.Errorf("%s has not been swept", unheld)
		}
		return nil
	})
	f.awaitCurrent(live, orders, "orders")
	if _, err := os.Stat(strings.TrimPrefix(stale, "file://")); err != nil {
		t.Errorf("the file that the dead catalog points at: %v", err)
	}

	dead.setIntercept(nil)
	f.Await(integration, "status.phase", "CONNECTED").Has("status.error_message", nil)
	f.awaitCurrent(dead, orders, "orders")
	if failures := strings.Count(f.syncEvents("orders"), "FAILED"); failures > 3 {
		t.Errorf("the outages cost %d events: %s", failures, f.syncEvents("orders"))
	}
}

func TestCommitsAreCoalescedWhileACatalogIsSlow(t *testing.T) {
	t.Parallel()
	catalog, f := newGlue(t), start(t)
	f.connect(catalog, nil)
	f.table("orders", object{"config": object{"enable_compaction": false}})
	f.commit("orders", `{"n":0}`)
	before := f.awaitCurrent(catalog, orders, "orders").Version
	open := make(chan struct{})
	catalog.setIntercept(func(http.ResponseWriter, *http.Request) bool {
		select {
		case <-open:
		case <-t.Context().Done():
		}
		return false
	})
	for range 5 {
		f.commit("orders", `{"n":1}`)
	}
	close(open)
	// One pass may have been under way already.
	if writes := f.awaitCurrent(catalog, orders, "orders").Version - before; writes > 2 {
		t.Errorf("five commits took %d writes", writes)
	}
}

func TestAnotherWorkerTakesTheSyncOver(t *testing.T) {
	t.Parallel()
	catalog := newGlue(t)
	tarn := tarntest.Start(t, tarntest.Options{NoWorker: true})
	f := &fixture{Tarn: tarn, t: t, producer: tarn.Kafka.Client(t), rows: map[string]int{}}
	stopFirst := f.StartWorker()
	f.connect(catalog, nil)
	f.table("orders", nil)
	f.commit("orders", `{"n":1}`)
	f.awaitCurrent(catalog, orders, "orders")
	f.StartWorker()
	stopFirst()
	f.commit("orders", `{"n":2}`)
	f.awaitCurrent(catalog, orders, "orders")
	f.awaitSyncEvents("orders", "[PENDING SYNCED]")
}

func TestNamesThatClash(t *testing.T) {
	t.Parallel()
	catalog, f := newUnity(t), start(t)
	f.connect(catalog, object{"custom_schema": "raw"})
	first := f.table("eu.orders", nil)
	f.Await(first, syncStatus, "SYNCED").Has("status.catalog_sync_statuses.0.table_name", "eu_orders")
	second := f.table("EU_orders", nil)
	f.Await(second, syncStatus, "FAILED").Mentions("Another table is raw.eu_orders")

	name := func(namespace, table string) object {
		return object{"config": object{"catalog_namespace": namespace, "catalog_table_name": table}}
	}
	f.PatchTable("EU_orders", name("", "totals")).Want(http.StatusOK).Has("spec.config.catalog_table_name", "totals")
	f.Await(second, syncStatus, "SYNCED")
	for _, namespace := range []string{"", "raw", "LKC-local"} {
		f.PatchTable("eu.orders", name(namespace, "Totals")).Want(http.StatusUnprocessableEntity).Mentions("another table already has this name")
	}
	f.CreateTopic("totals", nil)
	f.CreateTable("totals", nil).Want(http.StatusUnprocessableEntity).Has("errors.0.source.pointer", "/spec/config/catalog_table_name")
	f.PatchTable("eu.orders", name("a.b", "")).Want(http.StatusUnprocessableEntity).Has("errors.0.source.pointer", "/spec/config/catalog_namespace")
	f.PatchTable("eu.orders", name("other", "totals")).Want(http.StatusOK)
	catalog.awaitNames("raw.totals", "other.totals")
	f.PatchTable("eu.orders", name("", "")).Want(http.StatusOK).Has("spec.config.catalog_namespace", nil)
	catalog.awaitNames("raw.totals", "raw.eu_orders")
}
