// Package laketest makes tables for tests, on a real NATS server and a temporary folder.
package laketest

import (
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"tarn/internal/column"
	"tarn/internal/embedded/natsserver"
	"tarn/internal/lake"
	"tarn/internal/lake/head"
	"tarn/internal/storage"
)

// TableID and TopicID are those of every Fixture.
const (
	TableID = "table-1"
	TopicID = "topic-1"
)

// The field ids of Schema.
const (
	PartitionField = iota + 1
	OffsetField
	TimestampField
	KeyField
	ValueField
)

// Schema returns the metadata columns, a string "key" and an int "value".
func Schema() column.Schema {
	return column.Schema{LastID: ValueField, Fields: []column.Field{
		{ID: KeyField, Name: "key", Kind: column.String},
		{ID: ValueField, Name: "value", Kind: column.Int},
		{ID: PartitionField, Name: "$$partition", Kind: column.Int},
		{ID: OffsetField, Name: "$$offset", Kind: column.Long},
		{ID: TimestampField, Name: "$$timestamp", Kind: column.TimestampTZ},
	}}
}

// Definition describes a table of Schema.
func Definition(upsert bool, settings head.Settings) lake.Definition {
	return lake.Definition{
		Schema: Schema(), Upsert: upsert, Settings: settings, TopicID: TopicID,
		Columns: head.Columns{Partition: PartitionField, Offset: OffsetField, Timestamp: TimestampField},
	}
}

// JetStream connects to a NATS server of the test's own.
func JetStream(tb testing.TB) jetstream.JetStream {
	tb.Helper()
	js, err := jetstream.New(natsserver.ForTest(tb).Conn(tb))
	check(tb, err)
	return js
}

// Heads returns an empty store of heads.
func Heads(tb testing.TB) *head.Store {
	tb.Helper()
	return HeadsOn(tb, JetStream(tb))
}

// HeadsOn opens the store of heads on a connection.
func HeadsOn(tb testing.TB, js jetstream.JetStream) *head.Store {
	tb.Helper()
	heads, err := head.Open(tb.Context(), js, head.Config{})
	check(tb, err)
	return heads
}

// Clock is a time that moves only when told to.
type Clock struct {
	mu  sync.Mutex
	now time.Time
}

// NewClock starts at the real time, which is what storage dates files by.
func NewClock() *Clock { return &Clock{now: time.Now()} }

// Now reads the clock.
func (c *Clock) Now() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.now
}

// Advance moves the clock.
func (c *Clock) Advance(d time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.now = c.now.Add(d)
}

// Fixture is a table of Schema, and what it stands on. Its methods end the test on any error.
type Fixture struct {
	*lake.Table
	TB     testing.TB
	JS     jetstream.JetStream
	Heads  *head.Store
	Folder storage.Store
	Clock  *Clock
}

// New makes an empty table.
func New(tb testing.TB, upsert bool, settings head.Settings) *Fixture {
	tb.Helper()
	return NewIn(tb, storage.NewFolder(tb.TempDir()), upsert, settings)
}

// NewIn is New in a folder of the caller's.
func NewIn(tb testing.TB, folder storage.Store, upsert bool, settings head.Settings) *Fixture {
	tb.Helper()
	f := &Fixture{TB: tb, JS: JetStream(tb), Folder: folder, Clock: NewClock()}
	f.Heads = HeadsOn(tb, f.JS)
	var err error
	f.Table, err = lake.Create(tb.Context(), f.Heads, f.Folder, TableID, Definition(upsert, settings), lake.WithClock(f.Clock.Now))
	check(tb, err)
	return f
}

// Reopen returns the table as another process would see it: through a handle that has nothing cached.
func (f *Fixture) Reopen() *Fixture {
	f.TB.Helper()
	return f.ReopenOn(f.Heads, f.Folder)
}

// ReopenOn is Reopen through other connections, such as faulty ones.
func (f *Fixture) ReopenOn(heads *head.Store, folder storage.Store) *Fixture {
	f.TB.Helper()
	table, err := lake.Open(f.TB.Context(), heads, folder, TableID, lake.WithClock(f.Clock.Now))
	check(f.TB, err)
	return &Fixture{Table: table, TB: f.TB, JS: f.JS, Heads: heads, Folder: folder, Clock: f.Clock}
}

// Latest returns the newest state.
func (f *Fixture) Latest() *lake.State {
	f.TB.Helper()
	s, err := f.State(f.TB.Context())
	check(f.TB, err)
	return s
}

// Names lists the files under a prefix of the table's folder.
func (f *Fixture) Names(prefix string) []string {
	f.TB.Helper()
	var names []string
	for object, err := range f.Folder.List(f.TB.Context(), prefix) {
		check(f.TB, err)
		names = append(names, object.Name)
	}
	return names
}

func check(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}
