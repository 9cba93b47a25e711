package viewsql

import (
	"bytes"
	"context"

	"tarn/internal/record"
)

// Outcome is what a statement does with one record.
type Outcome struct {
	Kept   bool
	Record record.Record // as a consumer of the view gets it, if it is kept
	Err    error         // why it cannot be decoded or evaluated; the view's onError would apply
}

// Preview applies the statement to some records, which it leaves unchanged, and
// gives an outcome for each. It fails only on a decoder's passing fault.
func (s *Statement) Preview(ctx context.Context, decode Decoder, records []record.Record) ([]Outcome, error) {
	outcomes := make([]Outcome, len(records))
	evaluator := s.NewEvaluator(decode)
	for i, r := range records {
		kept, err := evaluator.Apply(ctx, &r)
		if err != nil && !IsRecordError(err) {
			return nil, err
		}
		outcomes[i] = Outcome{Kept: kept, Err: err}
		if kept {
			r.Value, r.Headers = bytes.Clone(r.Value), append([]record.Header(nil), r.Headers...)
			outcomes[i].Record = r
		}
	}
	return outcomes, nil
}
