package demo

import (
	"fmt"
	"strings"
)

var (
	inSQLString = strings.NewReplacer("'", "''")
	// A backslash does not stop an interactive shell from expanding "!".
	inDoubleQuotes = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "$", `\$`, "`", "\\`", "!", `"'!'"`)
)

// QueryLine is a shell command that has DuckDB query the demo's table through
// Tarn's Iceberg catalog. key is KEY:SECRET.
func QueryLine(apiURL, key string) string {
	catalog := apiURL + "/iceberg/catalog/organizations/local/environments/" + environment
	sql := fmt.Sprintf(`ATTACH '' AS tarn (TYPE iceberg, ENDPOINT '%s', TOKEN '%s'); `+
		`SELECT country, count(*) AS orders, sum(total) AS revenue FROM tarn."%s".%s GROUP BY ALL ORDER BY ALL`,
		inSQLString.Replace(catalog), inSQLString.Replace(key), cluster, Topic)
	return `duckdb -c "` + inDoubleQuotes.Replace(sql) + `"`
}
