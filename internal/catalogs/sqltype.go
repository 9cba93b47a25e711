package catalogs

import (
	"fmt"
	"strings"

	"tarn/internal/column"
)

var sqlTypes = map[column.Kind]string{
	column.Boolean: "boolean", column.Int: "int", column.Long: "bigint", column.Float: "float", column.Double: "double",
	column.Date: "date", column.TimestampTZ: "timestamp", column.String: "string", column.Binary: "binary",
}

// SQLType writes a field's type as Hive and Spark do. They differ in their name for a timestamp with no zone.
func SQLType(field *column.Field, zoneless string) string {
	inner := make([]string, len(field.Fields))
	for i := range field.Fields {
		if inner[i] = SQLType(&field.Fields[i], zoneless); field.Kind == column.Struct {
			inner[i] = quoteMember(field.Fields[i].Name) + ":" + inner[i]
		}
	}
	switch field.Kind {
	case column.Timestamp:
		return zoneless
	case column.Decimal:
		return fmt.Sprintf("decimal(%d,%d)", field.Precision, field.Scale)
	case column.List:
		return "array<" + inner[0] + ">"
	case column.Map, column.Struct:
		return string(field.Kind) + "<" + strings.Join(inner, ",") + ">"
	default:
		return sqlTypes[field.Kind]
	}
}

// quoteMember keeps a name from being read as part of the type around it.
func quoteMember(name string) string {
	if !strings.ContainsAny(name, "<>():,` \t\r\n") {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}
