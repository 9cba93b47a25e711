package tables_test

import (
	"testing"

	"tarn/domain"
)

func TestDeclaredIntegersBecomeDoublesWhereExact(t *testing.T) {
	t.Parallel()
	f := setup(t)
	f.withRegistry()
	f.worker()
	whole, fraction := f.avroWriter(`{"name":"n","type":"long"}`), f.avroWriter(`{"name":"n","type":"double"}`)

	table := f.topic("orders", 1).create()
	table.send(0, whole(map[string]any{"n": int64(1)}))
	table.settle()
	table.send(0, fraction(map[string]any{"n": 1.5}), whole(map[string]any{"n": int64(2)}))
	table.settle()
	table.holds(1, 1.5, 2)

	large := f.topic("large", 1).create()
	large.send(0, whole(map[string]any{"n": int64(1<<53 + 1)}))
	large.settle()
	large.send(0, fraction(map[string]any{"n": 1.5}))
	large.awaitFailure(domain.FailureIncompatibleType, `"n" as double`, "column is long")
}
