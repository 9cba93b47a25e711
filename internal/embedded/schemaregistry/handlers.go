package schemaregistry

import (
	"cmp"
	"encoding/json"
	"slices"
	"strconv"
	"strings"
)

// distinct lists one attribute of versions, sorted and never nil.
func distinct[T cmp.Ordered](versions []Version, attribute func(Version) T) []T {
	values := make([]T, len(versions))
	for i, v := range versions {
		values[i] = attribute(v)
	}
	slices.Sort(values)
	return slices.Compact(values)
}

func subjectOf(v Version) string { return v.Subject }
func numberOf(v Version) int     { return v.Version }
func idOf(v Version) int         { return v.ID }

// listed keeps the versions that a listing's query asks for.
func listed(versions []Version, r request) []Version {
	prefix, withDeleted, onlyDeleted := r.URL.Query().Get("subjectPrefix"), r.flag("deleted"), r.flag("deletedOnly")
	kept := []Version{}
	for _, v := range versions {
		if strings.HasPrefix(v.Subject, prefix) && (v.Deleted == onlyDeleted || (withDeleted && !onlyDeleted)) {
			kept = append(kept, v)
		}
	}
	return kept
}

func listSchemas(c *catalog, r request) (any, error) {
	versions := listed(c.Versions, r)
	if r.flag("latestOnly") {
		newest := make(map[string]int)
		for _, v := range versions {
			newest[v.Subject] = v.Version
		}
		versions = slices.DeleteFunc(versions, func(v Version) bool { return v.Version != newest[v.Subject] })
	}
	return versions, nil
}

// holders finds the versions with the id or GUID in the path. Soft-deleted ones
// count, since records in Kafka still name them.
func holders(c *catalog, r request) ([]Version, error) {
	id, _ := strconv.Atoi(r.PathValue("id"))
	guid := strings.ToLower(r.PathValue("guid"))
	versions := c.where(func(v Version) bool { return v.ID == id || v.GUID == guid })
	if versions == nil {
		return nil, fail(codeSchemaNotFound, "Schema %s not found.", cmp.Or(guid, r.PathValue("id")))
	}
	return versions, nil
}

func getSchema(c *catalog, r request) (any, error) {
	versions, err := holders(c, r)
	if err != nil {
		return nil, err
	}
	return struct {
		GUID string `json:"guid"`
		Schema
	}{versions[0].GUID, versions[0].Schema}, nil
}

func getSchemaText(c *catalog, r request) (any, error) {
	versions, err := holders(c, r)
	if err != nil {
		return nil, err
	}
	return rawText(versions[0].Text), nil
}

func listSubjectsOfSchema(c *catalog, r request) (any, error) {
	versions, err := holders(c, r)
	return distinct(listed(versions, r), subjectOf), err
}

func listVersionsOfSchema(c *catalog, r request) (any, error) {
	versions, err := holders(c, r)
	pairs := []map[string]any{}
	for _, v := range listed(versions, r) {
		pairs = append(pairs, map[string]any{"subject": v.Subject, "version": v.Version})
	}
	return pairs, err
}

func listSubjects(c *catalog, r request) (any, error) {
	return distinct(listed(c.Versions, r), subjectOf), nil
}

func listVersions(c *catalog, r request) (any, error) {
	versions, err := c.subject(r.subject(), r.flag("deleted") || r.flag("deletedOnly"))
	return distinct(listed(versions, r), numberOf), err
}

func versionInPath(c *catalog, r request) (Version, error) {
	number, err := r.versionNumber()
	if err != nil {
		return Version{}, err
	}
	return c.version(r.subject(), number, r.flag("deleted"))
}

func getVersion(c *catalog, r request) (any, error) { return versionInPath(c, r) }

func getVersionText(c *catalog, r request) (any, error) {
	v, err := versionInPath(c, r)
	return rawText(v.Text), err
}

func listReferrers(c *catalog, r request) (any, error) {
	v, err := versionInPath(c, r)
	return distinct(c.referrers(v), idOf), err
}

func lookUpSchema(c *catalog, r request) (any, error) {
	var schema Schema
	if err := r.decode(&schema); err != nil {
		return nil, err
	}
	return c.lookUp(r.subject(), schema, r.flag("deleted"))
}

func registerSchema(c *catalog, r request) (any, error) {
	var body struct {
		Schema
		ID       int                        `json:"id"`
		Metadata map[string]json.RawMessage `json:"metadata"`
		RuleSet  map[string]json.RawMessage `json:"ruleSet"`
	}
	if err := r.decode(&body); err != nil {
		return nil, err
	}
	if body.ID > 0 || len(body.Metadata) > 0 || len(body.RuleSet) > 0 {
		return nil, fail(codeNotPermitted, "Tarn's embedded registry takes no chosen id, metadata or rule set.")
	}
	return c.register(r.subject(), body.Schema)
}

func deleteSubject(c *catalog, r request) (any, error) {
	versions, err := c.deleteSubject(r.subject(), r.flag("permanent"))
	return distinct(versions, numberOf), err
}

func deleteVersion(c *catalog, r request) (any, error) {
	number, err := r.versionNumber()
	if err != nil {
		return nil, err
	}
	v, err := c.deleteVersion(r.subject(), number, r.flag("permanent"))
	return v.Version, err
}
