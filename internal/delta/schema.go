package delta

import (
	"encoding/json"
	"fmt"
	"slices"

	"tarn/internal/column"
	"tarn/internal/decode/shape"
)

// The table features that Tarn may need. Each binds readers and writers alike.
const (
	featureDeletionVectors = "deletionVectors"
	featureTimestampNTZ    = "timestampNtz"
)

// The protocol versions at which features are listed by name.
const (
	readerWithFeatures = 3
	writerWithFeatures = 7
)

var typeNames = map[column.Kind]string{
	column.Boolean: "boolean", column.Int: "integer", column.Long: "long", column.Float: "float", column.Double: "double",
	column.Date: "date", column.Timestamp: "timestamp_ntz", column.TimestampTZ: "timestamp",
	column.String: "string", column.Binary: "binary",
}

type object = map[string]any

// SchemaJSON gives a schema in Delta's serialization.
func SchemaJSON(schema column.Schema) (string, error) {
	root := column.Field{Kind: column.Struct, Fields: schema.Fields}
	if err := checkNames(&root); err != nil {
		return "", err
	}
	text, err := json.Marshal(typeOf(&root))
	return string(text), err
}

func checkNames(parent *column.Field) error {
	seen := make(map[string]string, len(parent.Fields))
	for i := range parent.Fields {
		field := &parent.Fields[i]
		if other, clash := seen[shape.Fold(field.Name)]; clash {
			return fmt.Errorf("Delta cannot tell column %q from %q, since it ignores case", field.Name, other)
		}
		seen[shape.Fold(field.Name)] = field.Name
		if err := checkNames(field); err != nil {
			return err
		}
	}
	return nil
}

func typeOf(field *column.Field) any {
	switch field.Kind {
	case column.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", field.Precision, field.Scale)
	case column.List:
		return object{"type": "array", "elementType": typeOf(&field.Fields[0]), "containsNull": true}
	case column.Map:
		return object{"type": "map", "keyType": typeOf(&field.Fields[0]), "valueType": typeOf(&field.Fields[1]), "valueContainsNull": true}
	case column.Struct:
		fields := make([]object, len(field.Fields))
		for i := range field.Fields {
			member, notes := &field.Fields[i], object{}
			if member.Doc != "" {
				notes["comment"] = member.Doc
			}
			fields[i] = object{"name": member.Name, "type": typeOf(member), "nullable": true, "metadata": notes}
		}
		return object{"type": "struct", "fields": fields}
	default:
		return typeNames[field.Kind]
	}
}

func hasKind(fields []column.Field, kind column.Kind) bool {
	return slices.ContainsFunc(fields, func(f column.Field) bool { return f.Kind == kind || hasKind(f.Fields, kind) })
}

func (p *protocol) has(feature string) bool {
	return p != nil && slices.Contains(p.WriterFeatures, feature)
}

// with returns the lowest protocol that has p's features and these, which is p itself if it has them. p may be nil.
func (p *protocol) with(features ...string) *protocol {
	if p == nil {
		p = &protocol{MinReaderVersion: 1, MinWriterVersion: 1}
	}
	for _, feature := range features {
		if !p.has(feature) {
			p = &protocol{
				MinReaderVersion: readerWithFeatures, ReaderFeatures: append(slices.Clip(p.ReaderFeatures), feature),
				MinWriterVersion: writerWithFeatures, WriterFeatures: append(slices.Clip(p.WriterFeatures), feature),
			}
		}
	}
	return p
}

// check refuses a protocol that another writer has raised beyond what Tarn honours.
func (p *protocol) check() error {
	// Spark raises any table that it writes to as far as these. They bind only through settings, which Tarn resets.
	const harmlessWriter = 2
	known := []string{featureDeletionVectors, featureTimestampNTZ, "appendOnly", "invariants"}
	if p == nil || p.MinWriterVersion <= harmlessWriter {
		return nil
	}
	unknown := func(feature string) bool { return !slices.Contains(known, feature) }
	if p.MinWriterVersion != writerWithFeatures || slices.ContainsFunc(p.WriterFeatures, unknown) {
		return fmt.Errorf("another program has raised the table's protocol to writer version %d with the features %v: "+
			"turn Delta off and on again to start a new log", p.MinWriterVersion, p.WriterFeatures)
	}
	return nil
}
