//go:build unix

package describe_test

import (
	"fmt"
	"io"
	"net/http"
	"runtime"
	"syscall"
	"testing"
	"time"

	"tarn/internal/tarntest"
)

// BenchmarkCatalogSize compares the process's CPU time for a request at 1,000 entries and at 100,000:
//
//	go test ./test/e2e/describe -run '^$' -bench CatalogSize -benchtime 1x
func BenchmarkCatalogSize(b *testing.B) {
	const small, large, batch = 1000, 100_000, 1000
	tarn := tarntest.Start(b, tarntest.Options{NoWorker: true, Flags: []string{"--rate-limit", "0"}})
	limited := tarn.NewKey(object{"role": "reader", "topic_prefixes": list{"orders-0005"}})
	name := func(i int) string { return fmt.Sprintf("orders-%06d", i) }
	costs := map[string][]time.Duration{}
	for size := batch; size <= large; size += batch {
		items := make(list, batch)
		for i := range items {
			items[i] = object{
				"name": name(size - batch + i), "service": "main", "description": "What customers have ordered.",
				"tags": list{object{"tagFQN": "Tier.Tier1"}}, "messageSchema": avro(orderV2),
			}
		}
		tarn.Do("PUT", topics+"/bulk", items).Has("numberOfRowsPassed", batch)
		if size != small && size != large {
			continue
		}
		middle := tarn.Get(fmt.Sprint(topics, "?limit=", size/2)).Has("paging.total", size).Text("paging.after")
		measure := func(what string, client *tarntest.Client, requests int, path func(int) string) {
			costs[what] = append(costs[what], cost(b, client, requests, path))
		}
		measure("get", tarn.Client, 5000, func(i int) string { return named("main."+name(i*7919%size)) + "?fields=*" })
		measure("page", tarn.Client, 1000, func(int) string { return topics + "?limit=100&fields=*&after=" + middle })
		measure("limited-page", limited, 1000, func(int) string { return topics + "?limit=100&fields=*" })
		measure("search", tarn.Client, 50, func(int) string { return "/tarn/v1/search?q=total+000123" })
	}
	for what, cost := range costs {
		b.ReportMetric(float64(cost[0].Microseconds()), what+"-µs-at-1k")
		b.ReportMetric(float64(cost[1])/float64(cost[0]), what+"-ratio")
	}
	var memory runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&memory)
	b.ReportMetric(float64(memory.HeapAlloc)/large, "heap-B/entry")
}

// cost is the CPU time of one request, in the client and the server together.
func cost(b *testing.B, client *tarntest.Client, requests int, path func(int) string) time.Duration {
	defer http.DefaultClient.CloseIdleConnections()
	client.Get(path(0)).Want(200)
	runtime.GC()
	before := cpuTime(b)
	for i := range requests {
		request := must(http.NewRequestWithContext(b.Context(), "GET", client.URL+path(i), nil))
		request.Header.Set("Authorization", "Bearer "+client.Key)
		response := must(http.DefaultClient.Do(request))
		must(io.Copy(io.Discard, response.Body))
		if response.Body.Close(); response.StatusCode != 200 {
			b.Fatalf("GET %s: %s", path(i), response.Status)
		}
	}
	return (cpuTime(b) - before) / time.Duration(requests)
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	if err := syscall.Getrusage(syscall.RUSAGE_SELF, &usage); err != nil {
		b.Fatal(err)
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
