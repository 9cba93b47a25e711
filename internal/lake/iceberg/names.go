package iceberg

import (
	"fmt"
	"path"
	"strings"
	"time"

	"github.com/oklog/ulid/v2"
)

// The folders of a table. A Delta VACUUM spares those whose names start with an underscore.
const (
	DataFolder     = "data/"
	Folder         = "_iceberg/"
	deletesFolder  = Folder + "deletes/"
	metadataFolder = Folder + "metadata/"
)

// newName makes a name that no one else will, and that says when it was made.
func newName(prefix string, now time.Time, extension string) string {
	return prefix + "-" + ulid.MustNewDefault(now).String() + extension
}

// NewDataName names a data file. Manifests have no place for a file's schema, so its name holds that.
func NewDataName(schemaID int, now time.Time) string {
	return newName(fmt.Sprintf("%ss%d", DataFolder, schemaID), now, ".parquet")
}

// NewDeletesName names a position delete file.
func NewDeletesName(now time.Time) string { return newName(deletesFolder+"pos", now, ".parquet") }

// CreatedAt gives the time in a file's name, if the name is one of ours. The sweeper and
// committers both go by it, so they agree on a file's age whatever their clocks say.
func CreatedAt(name string) (time.Time, bool) {
	stem, _, _ := strings.Cut(path.Base(name), ".")
	_, text, _ := strings.Cut(stem, "-")
	id, err := ulid.ParseStrict(text)
	return id.Timestamp(), err == nil
}

// nameOf is the inverse of Store.URL that also holds for a folder that has been moved.
func nameOf(url string) string {
	folder, base := path.Split(url)
	for _, ours := range []string{metadataFolder, deletesFolder, DataFolder} {
		if strings.HasSuffix(folder, "/"+ours) {
			return ours + base
		}
	}
	return url
}
