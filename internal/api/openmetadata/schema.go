package openmetadata

import (
	"cmp"
	"slices"
	"unicode/utf8"

	"tarn/domain"
	"tarn/internal/describe/fields"
)

var dataTypes = []string{
	"RECORD", "NULL", "BOOLEAN", "INT", "LONG", "BYTES", "FLOAT", "DOUBLE", "TIMESTAMP", "TIMESTAMPZ",
	"TIME", "DATE", "STRING", "ARRAY", "MAP", "ENUM", "UNION", "FIXED", "ERROR", "UNKNOWN",
}

// checkSchema leaves the type empty when the request does.
func checkSchema(schema *domain.MessageSchema) (*domain.MessageSchema, error) {
	if schema == nil || schema.Blank() && schema.Type == "" {
		return nil, nil
	}
	schemaType, err := chooseIfSet("schemaType", schema.Type,
		domain.SchemaAvro, domain.SchemaProtobuf, domain.SchemaJSON, domain.SchemaOther, domain.SchemaNone)
	if err != nil {
		return nil, err
	}
	checked, err := checkFields(schema.Fields)
	return &domain.MessageSchema{Text: schema.Text, Type: schemaType, Fields: checked}, err
}

func checkFields(list []domain.MessageField) ([]domain.MessageField, error) {
	list = slices.Clone(list)
	for i, field := range list {
		if field.Name == "" || utf8.RuneCountInString(field.Name) > fields.MaxNameLength {
			return nil, domain.InvalidField("schemaFields", "a schema field's name must have 1 to %d characters", fields.MaxNameLength)
		}
		var faults [3]error
		list[i].DataType, faults[0] = choose("the dataType of field "+field.Name, field.DataType, dataTypes...)
		list[i].Tags, faults[1] = checkTags(field.Tags)
		list[i].Children, faults[2] = checkFields(field.Children)
		if err := cmp.Or(faults[:]...); err != nil {
			return nil, err
		}
	}
	return list, nil
}

// putSchema returns the schema after a PUT, which keeps what people wrote on the fields that remain.
func putSchema(topic string, old, sent *domain.MessageSchema, precedence fields.Precedence) *domain.MessageSchema {
	if sent == nil || sent.Blank() && old != nil {
		return old
	}
	old = cmp.Or(old, &domain.MessageSchema{Type: domain.SchemaNone})
	next := &domain.MessageSchema{Text: sent.Text, Type: cmp.Or(sent.Type, old.Type)}
	sameText := next.Text != "" && next.Text == old.Text && next.Type == old.Type && len(old.Fields) > 0
	switch {
	case sameText && (len(sent.Fields) == 0 || precedence == fields.KeepOld):
		// A connector's own reading of the same text is no news.
		return old
	case len(sent.Fields) == 0:
		next.Fields = fields.Rederive(topic, old, next, nil)
	case sameText:
		next.Fields = fields.Merge(sent.Fields, old.Fields, precedence)
	default:
		next.Fields = fields.Merge(sent.Fields, fields.Authored(topic, old, nil), precedence)
	}
	return next
}

// patchSchema returns the schema after a PATCH. Its fields follow a new text, unless the patch has reshaped them itself.
func patchSchema(topic string, old, patched *domain.MessageSchema) *domain.MessageSchema {
	if patched == nil {
		return nil
	}
	old = cmp.Or(old, &domain.MessageSchema{})
	next := &domain.MessageSchema{Text: patched.Text, Type: cmp.Or(patched.Type, domain.SchemaNone), Fields: patched.Fields}
	switch sameText := next.Text == old.Text && next.Type == old.Type; {
	case len(next.Fields) == 0:
		next.Fields = fields.Rederive(topic, old, next, nil)
	case !sameText && sameShape(old.Fields, next.Fields):
		next.Fields = fields.Rederive(topic, &domain.MessageSchema{Text: old.Text, Type: old.Type, Fields: next.Fields}, next, nil)
	}
	return next
}

func sameShape(a, b []domain.MessageField) bool {
	return slices.EqualFunc(a, b, func(a, b domain.MessageField) bool {
		return a.Name == b.Name && a.DataType == b.DataType && sameShape(a.Children, b.Children)
	})
}
