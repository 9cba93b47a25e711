package lake

import (
	"context"
	"fmt"

	"tarn/internal/column"
	"tarn/internal/lake/iceberg"
	"tarn/internal/parquet"
	"tarn/internal/storage"
)

// output is a Parquet file on its way to storage.
type output struct {
	name    string
	upload  storage.Upload
	parquet *parquet.Writer
}

func (t *Table) createFile(ctx context.Context, name string, schema column.Schema, options parquet.Options) (*output, error) {
	upload, err := t.store.Create(ctx, name)
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", name, err)
	}
	return &output{name: name, upload: upload, parquet: parquet.NewWriter(upload, schema, options)}, nil
}

func (o *output) write(batch *column.Batch, from, to int) error {
	if err := o.parquet.WriteRows(batch, from, to); err != nil {
		return fmt.Errorf("write %s: %w", o.name, err)
	}
	return nil
}

// abort does nothing after finish has succeeded.
func (o *output) abort() {
	_ = o.parquet.Wait() // Whatever it wrote is being thrown away.
	o.upload.Abort()
}

func (o *output) finish() (File, error) {
	info, err := o.parquet.Close()
	if err == nil {
		err = o.upload.Commit()
	}
	if err != nil {
		return File{}, fmt.Errorf("finish %s: %w", o.name, err)
	}
	f := File{Name: o.name, Rows: info.Rows, Size: info.Size, RowGroupOffsets: info.RowGroupOffsets}
	f.Columns = make([]iceberg.ColumnStats, len(info.Columns))
	for i, c := range info.Columns {
		if f.Columns[i] = (iceberg.ColumnStats{FieldID: c.FieldID, Size: c.Size}); !c.Repeated {
			f.Columns[i] = iceberg.ColumnStats{
				FieldID: c.FieldID, Size: c.Size, Values: c.Values, Nulls: c.Nulls, NaNs: c.NaNs, Lower: c.Lower, Upper: c.Upper,
			}
		}
	}
	return f, nil
}
