package delta_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"tarn/internal/column"
	"tarn/internal/delta"
	"tarn/internal/delta/deltatest"
	"tarn/internal/lake/head"
	"tarn/internal/lake/laketest"
)

// Two followers, which crash at random writes, follow a table that changes in every way. TARN_TEST_SCALE multiplies the seeds.
func TestDeltaKeepsUpWithAnyHistory(t *testing.T) {
	t.Parallel()
	scale, _ := strconv.Atoi(os.Getenv("TARN_TEST_SCALE"))
	for seed := range uint64(3 * max(1, scale)) {
		t.Run(strconv.FormatUint(seed, 10), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			settings := head.Settings{Compaction: true, CopyOnWrite: seed%3 == 1, Retention: time.Minute}
			f := setup(t, seed%3 > 0, settings)
			var crashing bool
			followers := make([]*delta.Follower, 2)
			for i := range followers {
				followers[i] = f.followerOn(func(name string) bool { return crashing && !strings.HasPrefix(name, "_tarn") && len(name)%3 == i })
			}
			f.sync()
			// A reader opened this version while it was the newest, so it has a grace period to finish.
			var reading *deltatest.Table
			var readingSince time.Time
			for range 90 {
				f.change(random)
				if random.IntN(3) == 0 {
					continue
				}
				crashing = random.IntN(5) == 0
				report, err := followers[random.IntN(2)].Sync(t.Context())
				if !errors.Is(err, laketest.ErrInjected) {
					f.must(report, err)
					f.expectSameRows()
				}
				if reading == nil || f.Clock.Now().Sub(readingSince) >= time.Hour {
					reading, readingSince = f.read(), f.Clock.Now()
				}
				reading.Rows()
			}
		})
	}
}

func (f *fixture) change(random *rand.Rand) {
	ctx := f.TB.Context()
	switch choice := random.IntN(20); {
	case choice < 4 && f.Latest().Head.Upsert && f.next > 0:
		f.Delete(0, random.Int64N(f.next), random.Int64N(f.next))
	case choice < 12:
		f.add(1 + random.Int64N(8))
	case choice < 15:
		f.must(f.keeper.RunOnce(ctx))
	case choice < 18:
		f.Clock.Advance(time.Duration(random.IntN(50)) * time.Minute)
		f.must(f.keeper.Sweep(ctx))
	case choice < 19:
		f.evolve(func(s *column.Schema) {
			s.Fields = append(s.Fields, column.Field{ID: s.NextID(), Name: "added" + strconv.Itoa(s.LastID), Kind: column.String})
		})
	default:
		switch value := f.Latest().Head.Schema.Fields[1]; value.Kind {
		case column.Int:
			f.evolve(func(s *column.Schema) { s.Fields[1].Kind = column.Long })
		case column.Long:
			f.must(f.ConvertToDouble(ctx, value.ID))
		}
	}
}
