package delta_test

import (
	"testing"

	"tarn/internal/column"
	"tarn/internal/delta"
)

func TestNamesThatReadersFoldAlikeAreRefused(t *testing.T) {
	for _, names := range [][2]string{{"İ", "i\u0307"}, {"ΑΣ", "ας"}} {
		fields := []column.Field{{Name: names[0], Kind: column.Int}, {Name: names[1], Kind: column.Int}}
		if _, err := delta.SchemaJSON(column.Schema{Fields: fields}); err == nil {
			t.Errorf("%q passed", names)
		}
	}
}
