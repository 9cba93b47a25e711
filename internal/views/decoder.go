package views

import (
	"context"
	"errors"
	"fmt"

	"tarn/internal/decode"
	"tarn/internal/record"
	"tarn/internal/registry"
	"tarn/internal/viewsql"
)

// NewDecoder reads Avro, Protobuf and JSON Schema as tables do. It belongs to one goroutine.
func NewDecoder(schemas *registry.Client) viewsql.Decoder {
	reader := decode.NewReader(schemas)
	return func(ctx context.Context, dst []byte, r *record.Record, key bool) ([]byte, bool, error) {
		json, err := reader.AppendJSON(ctx, dst, r, key)
		if errors.Is(err, decode.ErrNoSchema) {
			return nil, false, nil
		}
		if bad, ok := errors.AsType[*decode.BadRecordError](err); ok {
			return nil, false, &viewsql.RecordError{Reason: bad.Error()}
		}
		return json, err == nil, err
	}
}

// unconfigured stands for a connection that this process lacks. That is no record's fault, so none is dropped.
func unconfigured(connection string) viewsql.Decoder {
	return func(context.Context, []byte, *record.Record, bool) ([]byte, bool, error) {
		return nil, false, fmt.Errorf("this gateway has no schema registry connection %q", connection)
	}
}
