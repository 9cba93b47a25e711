package gateway_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"tarn/internal/gateway"
	"tarn/internal/viewsql"
)

// comparison is one topic, read directly and through a view. It is on in-process
// brokers unless TARN_BENCH_BROKERS names real ones.
type comparison struct {
	*fixture
	topic string
	seeds kgo.Opt
}

func newComparison(b *testing.B) *comparison {
	c := &comparison{topic: fmt.Sprint("bench-", time.Now().UnixNano())}
	c.fixture = setup(b, func(config *gateway.Config) {
		if brokers := os.Getenv("TARN_BENCH_BROKERS"); brokers != "" {
			config.Clusters["main"] = []kgo.Opt{kgo.SeedBrokers(strings.Split(brokers, ",")...)}
		}
		c.seeds = config.Clusters["main"][0]
	})
	c.direct = c.producer(c.seeds, kgo.DefaultProduceTopic(c.topic), kgo.ProducerBatchCompression(kgo.Lz4Compression()))
	must(kadm.NewClient(c.direct).CreateTopic(b.Context(), 3, 1, nil, c.topic))
	c.putView("team", "view", `SELECT * FROM orders`, func(v *gateway.View) {
		v.Statement = must(viewsql.Compile(`SELECT * FROM ` + c.topic + ` WHERE amount >= 900 AND customer.country <> 'XX'`))
	})
	return c
}

// order is about 230 bytes. The view keeps those whose amount is 900 or more.
func order(n, amount int) *kgo.Record {
	return value(int32(n%3), fmt.Sprintf(
		`{"id":%d,"status":"paid","amount":%d.%02d,"currency":"EUR","customer":{"id":"c-%07d","email":"user%d@example.com","country":"NO"},`+
			`"items":[{"sku":"sku-%05d","quantity":%d}],"created_at":"2026-03-01T10:%02d:%02dZ"}`,
		n, amount, n%100, n*7919%1e7, n*31%1e5, n*13%1e5, n%5, n/60%60, n%60))
}

// matches is the view's filter as a consumer would write it.
func matches(r *kgo.Record) bool {
	var order struct {
		Amount   float64 `json:"amount"`
		Customer struct {
			Country string `json:"country"`
		} `json:"customer"`
	}
	return json.Unmarshal(r.Value, &order) == nil && order.Amount >= 900 && order.Customer.Country != "XX"
}

func (c *comparison) directConsumer() (*kgo.Client, func(*kgo.Record) bool) {
	return c.producer(c.seeds, kgo.ConsumeTopics(c.topic)), matches
}

func (c *comparison) viewConsumer() (*kgo.Client, func(*kgo.Record) bool) {
	return c.client("team", kgo.ConsumeTopics("view")), func(*kgo.Record) bool { return true }
}

func (c *comparison) read(consumer *kgo.Client, keep func(*kgo.Record) bool, count int) {
	for count > 0 {
		for _, r := range c.poll(consumer, 1) {
			if keep(r) {
				count--
			}
		}
	}
}

// BenchmarkBacklog times a new consumer from its first connection to its last record.
func BenchmarkBacklog(b *testing.B) {
	const total = 500_000
	for _, percent := range []int{10, 100} {
		b.Run(fmt.Sprintf("keep=%d%%", percent), func(b *testing.B) {
			c, records := newComparison(b), make([]*kgo.Record, total)
			for n := range records {
				records[n] = order(n, 800+percent+n*37%100)
			}
			c.send(c.direct, records...)
			var spent [2]time.Duration
			for b.Loop() {
				for i, open := range []func() (*kgo.Client, func(*kgo.Record) bool){c.directConsumer, c.viewConsumer} {
					began := time.Now()
					consumer, keep := open()
					c.read(consumer, keep, total*percent/100)
					spent[i] += time.Since(began)
					consumer.Close()
				}
			}
			b.ReportMetric(total*float64(b.N)/spent[0].Seconds(), "direct-records/s")
			b.ReportMetric(total*float64(b.N)/spent[1].Seconds(), "view-records/s")
			b.ReportMetric(spent[0].Seconds()/spent[1].Seconds(), "view/direct")
		})
	}
}

// BenchmarkLive times single records from the producer's call to a waiting
// consumer, on each broker in turn. Each way of reading has a topic of its own.
func BenchmarkLive(b *testing.B) {
	var medians [2]time.Duration
	var timeOne [2]func(n int) time.Duration
	for i, open := range []func(*comparison) (*kgo.Client, func(*kgo.Record) bool){(*comparison).directConsumer, (*comparison).viewConsumer} {
		c := newComparison(b)
		consumer, keep := open(c)
		timeOne[i] = func(n int) time.Duration {
			sent, began := order(n, 950), time.Now()
			c.direct.Produce(b.Context(), sent, nil)
			c.read(consumer, keep, 1)
			return time.Since(began)
		}
		for n := range 30 {
			timeOne[i](n)
		}
	}
	var delays [2][]time.Duration
	for n, pace := 0, time.Tick(5*time.Millisecond); b.Loop(); n++ {
		for i := range delays {
			<-pace
			delays[i] = append(delays[i], timeOne[i](n))
		}
	}
	for i, name := range []string{"direct", "view"} {
		slices.Sort(delays[i])
		medians[i] = delays[i][b.N/2]
		b.ReportMetric(medians[i].Seconds()*1000, name+"-p50-ms")
		b.ReportMetric(delays[i][b.N*99/100].Seconds()*1000, name+"-p99-ms")
	}
	b.ReportMetric((medians[1]-medians[0]).Seconds()*1000, "added-p50-ms")
}
