package lake_test

import (
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"tarn/internal/lake"
	"tarn/internal/lake/laketest"
	"tarn/internal/storage"
)

// slowStore takes a while over each write.
type slowStore struct {
	storage.Store
	delay time.Duration
}

type slowUpload struct {
	storage.Upload
	wait func() error
}

func (s slowStore) Create(ctx context.Context, name string) (storage.Upload, error) {
	upload, err := s.Store.Create(ctx, name)
	return slowUpload{upload, func() error {
		select {
		case <-time.After(s.delay):
		case <-ctx.Done():
		}
		return ctx.Err()
	}}, err
}

func (u slowUpload) Write(data []byte) (int, error) {
	if err := u.wait(); err != nil {
		return 0, err
	}
	return u.Upload.Write(data)
}

// slowWriter also returns a function that writes about this many MiB of noise to it.
func slowWriter(t *testing.T, delay time.Duration, memory int) (*lake.Writer, func(context.Context, int) error) {
	f := appendTable(t)
	h := f.Latest().Head
	writer := lake.Attach(f.Heads, slowStore{laketest.NewMemoryFolder(), delay}, laketest.TableID).NewWriter(h, lake.WriterOptions{Memory: memory})
	t.Cleanup(writer.Abort)
	noise, key := rand.NewChaCha8([32]byte{}), make([]byte, 4<<10)
	return writer, func(ctx context.Context, mebibytes int) (err error) {
		for ; mebibytes > 0 && err == nil; mebibytes-- {
			rows := series(0, 0, 256)
			for i := range rows {
				must(noise.Read(key))
				rows[i].Key = string(key)
			}
			err = writer.Write(ctx, laketest.Batch(h.Schema, rows...))
		}
		return err
	}
}

func TestSlowStorageDoesNotShortenRowGroups(t *testing.T) {
	const memory = 24 << 20
	writer, write := slowWriter(t, 10*time.Millisecond, memory)
	for range 40 {
		if err := write(t.Context(), 1); err != nil || writer.Buffered() > memory {
			t.Fatalf("%v, with %d bytes held", err, writer.Buffered())
		}
	}
	if offsets := must(writer.Finish(t.Context()))[0].RowGroupOffsets; len(offsets) != 3 || offsets[2] < 28<<20 {
		t.Errorf("40 MiB went into row groups at %v", offsets)
	}
}

// stalledWriter has a row group on its way to storage that never takes it.
func stalledWriter(t *testing.T) (*lake.Writer, func(context.Context, int) error) {
	writer, write := slowWriter(t, math.MaxInt64, 0)
	if err := write(t.Context(), 20); err != nil {
		t.Fatal(err)
	}
	return writer, write
}

func TestStalledStorageDoesNotHoldUpAnAbort(t *testing.T) {
	writer, _ := stalledWriter(t)
	if writer.Buffered() < 16<<20 {
		t.Errorf("only %d bytes count as held", writer.Buffered())
	}
	if writer.Abort(); writer.Buffered() != 0 {
		t.Errorf("%d bytes are still held", writer.Buffered())
	}
}

func TestALaterWritesContextEndsAStalledUpload(t *testing.T) {
	_, write := stalledWriter(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := write(ctx, 20); !errors.Is(err, context.Canceled) {
		t.Errorf("the write gave %v", err)
	}
}
