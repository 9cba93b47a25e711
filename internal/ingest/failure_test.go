package ingest

import (
	"fmt"
	"strings"
	"testing"

	"tarn/internal/lake/head"
)

func TestASchemaTooLargeForNATSIsNoOutage(t *testing.T) {
	failure := FailureOf(fmt.Errorf("change the table's columns: %w", head.ErrTooLarge))
	if failure == nil || failure.Code != "schema_too_large" || failure.Suspends || !strings.Contains(failure.Message, "Raise max_payload") {
		t.Errorf("the failure is %+v", failure)
	}
}
