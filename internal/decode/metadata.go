package decode

import (
	"bytes"
	"math"
	"strings"
	"unicode/utf8"

	"tarn/internal/column"
	"tarn/internal/decode/cell"
	"tarn/internal/decode/shape"
	"tarn/internal/record"
)

// The metadata columns, in order.
const (
	topicColumn = iota
	partitionColumn
	headersColumn
	leaderEpochColumn
	offsetColumn
	timestampColumn
	timestampTypeColumn
	rawKeyColumn
	rawValueColumn
	rescuedColumn
	metadataColumns
)

var metadataFields = [metadataColumns]struct {
	role string
	kind column.Kind
}{
	{"topic", column.String},
	{"partition", column.Int},
	{"headers", column.Map},
	{"leader-epoch", column.Int},
	{"offset", column.Long},
	{"timestamp", column.TimestampTZ},
	{"timestamp-type", column.String},
	{"raw-key", column.Binary},
	{"raw-value", column.Binary},
	{"rescued", column.String},
}

// InitialSchema returns a new table's schema, which has only the metadata columns.
// They are named like $$leader-epoch, or with portableNames like cflt_metadata_leader_epoch.
func InitialSchema(portableNames bool) column.Schema {
	var schema column.Schema
	for _, meta := range metadataFields {
		name := "$$" + meta.role
		if portableNames {
			name = "cflt_metadata_" + strings.ReplaceAll(meta.role, "-", "_")
		}
		schema.Fields = append(schema.Fields, column.Field{
			ID: schema.NextID(), Name: name, Kind: meta.kind, Sources: []string{shape.Meta.Source(meta.role)},
		})
	}
	schema.Fields[headersColumn].Fields = []column.Field{
		{ID: schema.NextID(), Name: "key", Kind: column.String, Required: true},
		{ID: schema.NextID(), Name: "value", Kind: column.Binary},
	}
	return schema
}

// MetadataIDs holds the field ids of a table's metadata columns.
type MetadataIDs struct {
	Topic, Partition, Headers, LeaderEpoch, Offset, Timestamp, TimestampType, RawKey, RawValue, Rescued int
}

// Metadata finds a schema's metadata columns. The id of one that it lacks is zero.
func Metadata(schema column.Schema) MetadataIDs {
	id := func(role int) int {
		if at := columnWith(schema, shape.Meta.Source(metadataFields[role].role)); at >= 0 {
			return schema.Fields[at].ID
		}
		return 0
	}
	return MetadataIDs{
		Topic: id(topicColumn), Partition: id(partitionColumn), Headers: id(headersColumn), LeaderEpoch: id(leaderEpochColumn),
		Offset: id(offsetColumn), Timestamp: id(timestampColumn), TimestampType: id(timestampTypeColumn),
		RawKey: id(rawKeyColumn), RawValue: id(rawValueColumn), Rescued: id(rescuedColumn),
	}
}

var createTime, logAppendTime = []byte("CREATE_TIME"), []byte("LOG_APPEND_TIME")

func timestampType(rec *record.Record) []byte {
	if rec.LogAppendTime {
		return logAppendTime
	}
	return createTime
}

// appendMetadata fills the metadata columns, once the value has been decoded.
func (d *Decoder) appendMetadata(rec *record.Record, slot int) {
	next := func(role int) *column.Vector {
		v := d.metadata[role]
		v.Seek(slot)
		return v
	}
	next(topicColumn).AppendBytes(d.topic)
	next(partitionColumn).AppendInt(int64(rec.Partition))
	next(leaderEpochColumn).AppendInt(int64(rec.LeaderEpoch))
	next(offsetColumn).AppendInt(rec.Offset)
	switch {
	case rec.Timestamp > math.MaxInt64/1000:
		d.rescueMetadata(timestampColumn, func() { d.row.RescueInteger(next(timestampColumn), rec.Timestamp) })
	case rec.Timestamp >= 0:
		next(timestampColumn).AppendInt(rec.Timestamp * 1000)
	}
	next(timestampTypeColumn).AppendBytes(timestampType(rec))
	if len(rec.Headers) == 0 {
		next(headersColumn).EndList()
	} else {
		d.appendHeaders(next(headersColumn), rec.Headers)
	}
	if rec.Key != nil {
		next(rawKeyColumn).AppendBytes(rec.Key)
	}
	if d.row.NeedsRaw {
		next(rawValueColumn).AppendBytes(rec.Value)
	}
	if len(d.row.Rescued) > 0 {
		next(rescuedColumn).AppendBytes(d.row.Rescued)
	}
}

// appendHeaders keeps the last header of each name. If that leaves any out, the whole list is rescued.
func (d *Decoder) appendHeaders(v *column.Vector, headers []record.Header) {
	whole := true
	for _, header := range headers {
		if !utf8.Valid(header.Key) {
			whole = false
			continue
		}
		if v.Children[0].AppendBytes(header.Key); header.Value == nil {
			v.Children[1].AppendNull()
		} else {
			v.Children[1].AppendBytes(header.Value)
		}
	}
	v.EndList()
	if d.row.Deduplicate(v) || !whole {
		d.rescueMetadata(headersColumn, func() { d.row.Rescued = appendHeaderList(d.row.Rescued, headers) })
	}
}

func appendHeaderList(out []byte, headers []record.Header) []byte {
	out = append(out, '[')
	for _, header := range headers {
		if out = cell.Separate(out); utf8.Valid(header.Key) {
			out = cell.AppendQuoted(append(out, `{"key":`...), header.Key)
		} else {
			out = cell.AppendBase64(append(out, `{"key_base64":`...), header.Key)
		}
		if header.Value != nil {
			out = cell.AppendBase64(append(out, `,"value":`...), header.Value)
		}
		out = append(out, '}')
	}
	return append(out, ']')
}

// rescueMetadata adds what write rescues to the value's rescued object, under the column's name.
func (d *Decoder) rescueMetadata(role int, write func()) {
	d.row.Rescued = bytes.TrimSuffix(d.row.Rescued, []byte("}"))
	mark := len(d.row.Rescued)
	write()
	cell.Label(&d.row, mark, d.metadata[role].Field.Name)
	d.row.Close(0)
}
