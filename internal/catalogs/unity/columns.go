package unity

import (
	"encoding/json"
	"slices"
	"strings"

	"tarn/internal/catalogs"
	"tarn/internal/column"
	"tarn/internal/delta"
)

type tableColumn struct {
	Name      string `json:"name"`
	TypeName  string `json:"type_name"`
	TypeText  string `json:"type_text"`
	TypeJSON  string `json:"type_json"`
	Precision int    `json:"type_precision"`
	Scale     int    `json:"type_scale"`
	Position  int    `json:"position"`
	Comment   string `json:"comment,omitempty"`
	Nullable  bool   `json:"nullable"`
}

var typeNames = map[column.Kind]string{
	column.Boolean: "BOOLEAN", column.Int: "INT", column.Long: "LONG", column.Float: "FLOAT", column.Double: "DOUBLE",
	column.Date: "DATE", column.Timestamp: "TIMESTAMP_NTZ", column.TimestampTZ: "TIMESTAMP", column.Decimal: "DECIMAL",
	column.String: "STRING", column.Binary: "BINARY", column.Struct: "STRUCT", column.List: "ARRAY", column.Map: "MAP",
}

// columnsOf takes each column's JSON from the Delta schema, since Databricks requires the two to agree.
func columnsOf(schema column.Schema) ([]tableColumn, error) {
	text, err := delta.SchemaJSON(schema)
	if err != nil {
		return nil, err
	}
	var inDelta struct{ Fields []json.RawMessage }
	if err := json.Unmarshal([]byte(text), &inDelta); err != nil {
		return nil, err
	}
	columns := make([]tableColumn, len(schema.Fields))
	for i := range schema.Fields {
		field := &schema.Fields[i]
		columns[i] = tableColumn{
			Name: field.Name, TypeName: typeNames[field.Kind], TypeText: catalogs.SQLType(field, "timestamp_ntz"), TypeJSON: string(inDelta.Fields[i]),
			Precision: field.Precision, Scale: field.Scale, Position: i, Comment: field.Doc, Nullable: true,
		}
	}
	return columns, nil
}

func sameColumns(a, b []tableColumn) bool {
	plain := strings.NewReplacer("`", "", " ", "")
	return slices.EqualFunc(a, b, func(a, b tableColumn) bool {
		return a.Name == b.Name && strings.EqualFold(plain.Replace(a.TypeText), plain.Replace(b.TypeText))
	})
}
