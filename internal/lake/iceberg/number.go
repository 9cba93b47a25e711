package iceberg

import (
	"strconv"
	"strings"
)

// MetadataNumber returns the version of the head that brought a metadata file, if Tarn wrote
// that file for the table at location. Other writers put a UUID where Tarn puts a ULID.
func MetadataNumber(location, url string) (number int64, ours bool) {
	name, inside := strings.CutPrefix(url, location+"/"+metadataFolder)
	digits, _, _ := strings.Cut(name, "-")
	number, err := strconv.ParseInt(digits, 10, 64)
	_, dated := CreatedAt(name)
	return number, inside && err == nil && dated && !strings.Contains(name, "/")
}
