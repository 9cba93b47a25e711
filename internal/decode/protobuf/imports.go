package protobuf

import (
	"embed"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/reflect/protoregistry"

	// Each registers one of the google/type files.
	_ "google.golang.org/genproto/googleapis/type/calendarperiod"
	_ "google.golang.org/genproto/googleapis/type/color"
	_ "google.golang.org/genproto/googleapis/type/date"
	_ "google.golang.org/genproto/googleapis/type/datetime"
	_ "google.golang.org/genproto/googleapis/type/dayofweek"
	_ "google.golang.org/genproto/googleapis/type/decimal"
	_ "google.golang.org/genproto/googleapis/type/expr"
	_ "google.golang.org/genproto/googleapis/type/fraction"
	_ "google.golang.org/genproto/googleapis/type/interval"
	_ "google.golang.org/genproto/googleapis/type/latlng"
	_ "google.golang.org/genproto/googleapis/type/localized_text"
	_ "google.golang.org/genproto/googleapis/type/money"
	_ "google.golang.org/genproto/googleapis/type/month"
	_ "google.golang.org/genproto/googleapis/type/phone_number"
	_ "google.golang.org/genproto/googleapis/type/postaladdress"
	_ "google.golang.org/genproto/googleapis/type/quaternion"
	_ "google.golang.org/genproto/googleapis/type/timeofday"
)

//go:embed imports
var confluentFiles embed.FS

// builtIn finds the files that Confluent's registry has built in, and so that serializers never register.
func builtIn(path string) (protocompile.SearchResult, error) {
	if strings.HasPrefix(path, "google/type/") || strings.HasPrefix(path, "google/protobuf/") {
		if file, err := protoregistry.GlobalFiles.FindFileByPath(path); err == nil {
			return protocompile.SearchResult{Desc: file}, nil
		}
	}
	if text, err := confluentFiles.ReadFile("imports/" + path); err == nil {
		return protocompile.SearchResult{Source: strings.NewReader(string(text))}, nil
	}
	return protocompile.SearchResult{}, fmt.Errorf("%q is not among the schema's references", path)
}
