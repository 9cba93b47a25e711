package schemaregistry

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// latest stands for a subject's newest version.
const latest = -1

// Version is a schema as one subject holds it.
type Version struct {
	Subject string `json:"subject"`
	Version int    `json:"version"`
	ID      int    `json:"id"`
	GUID    string `json:"guid"`
	Deleted bool   `json:"deleted,omitempty"`
	Schema
}

// catalog is all that the registry knows, and the format of its file.
type catalog struct {
	Format int `json:"format"`
	LastID int `json:"last_id"`
	// Versions are in order of registration.
	Versions []Version `json:"versions"`
	// Levels holds the compatibility level set for a subject, or under "" for all.
	Levels map[string]string `json:"levels"`
}

func (c *catalog) clone() *catalog {
	clone := *c
	clone.Versions, clone.Levels = slices.Clone(c.Versions), maps.Clone(c.Levels)
	return &clone
}

func (c *catalog) where(match func(Version) bool) []Version {
	var found []Version
	for _, v := range c.Versions {
		if match(v) {
			found = append(found, v)
		}
	}
	return found
}

func (c *catalog) subject(name string, withDeleted bool) ([]Version, error) {
	versions := c.where(func(v Version) bool { return v.Subject == name && (withDeleted || !v.Deleted) })
	if versions == nil {
		return nil, fail(codeSubjectNotFound, "Subject '%s' not found.", name)
	}
	return versions, nil
}

func (c *catalog) version(subject string, number int, withDeleted bool) (Version, error) {
	versions, err := c.subject(subject, withDeleted)
	if err != nil {
		return Version{}, err
	}
	for _, v := range slices.Backward(versions) {
		if number == latest || v.Version == number {
			return v, nil
		}
	}
	return Version{}, fail(codeVersionNotFound, "Version %d not found.", number)
}

func (c *catalog) lookUp(subject string, schema Schema, withDeleted bool) (Version, error) {
	versions, err := c.subject(subject, withDeleted)
	if err != nil {
		return Version{}, err
	}
	guid := c.pinned(schema).guid()
	for _, v := range slices.Backward(versions) {
		if v.GUID == guid {
			return v, nil
		}
	}
	return Version{}, fail(codeSchemaNotFound, "Schema not found.")
}

// pinned normalizes a schema and ties each reference to "latest" to today's version.
func (c *catalog) pinned(schema Schema) Schema {
	schema = schema.normalized()
	schema.References = slices.Clone(schema.References)
	for i, ref := range schema.References {
		if target, err := c.version(ref.Subject, ref.Version, false); err == nil {
			schema.References[i].Version = target.Version
		}
	}
	return schema
}

// register gives a schema the same id in every subject, and a subject's present
// version back if it holds the schema already.
func (c *catalog) register(subject string, schema Schema) (Version, error) {
	if strings.ContainsFunc(subject, unicode.IsControl) {
		return Version{}, fail(codeInvalidSubject, "Subject %q holds a control character.", subject)
	}
	if known, err := c.lookUp(subject, schema, false); err == nil {
		return known, nil
	}
	schema = c.pinned(schema)
	if err := c.check(schema); err != nil {
		return Version{}, err
	}
	added := Version{Subject: subject, Version: 1, GUID: schema.guid(), Schema: schema}
	for _, v := range c.Versions {
		if v.Subject == subject {
			added.Version = v.Version + 1
		}
		if v.GUID == added.GUID {
			added.ID = v.ID
		}
	}
	if added.ID == 0 {
		c.LastID++
		added.ID = c.LastID
	}
	c.Versions = append(c.Versions, added)
	return added, nil
}

func (c *catalog) check(schema Schema) error {
	if strings.TrimSpace(schema.Text) == "" {
		return fail(codeInvalidSchema, "Empty schema.")
	}
	dependencies, err := c.dependencies(schema.References, make(map[string]bool))
	if err != nil {
		return err
	}
	if err := parse(schema, dependencies); err != nil {
		return fail(codeInvalidSchema, "Invalid schema: %v", err)
	}
	return nil
}

func (c *catalog) dependencies(refs []Reference, seen map[string]bool) ([]dependency, error) {
	var all []dependency
	for _, ref := range refs {
		if seen[ref.Name] {
			continue
		}
		seen[ref.Name] = true
		target, err := c.version(ref.Subject, ref.Version, false)
		if err != nil {
			return nil, fail(codeInvalidSchema, "Invalid schema: reference %s: %v", ref.Name, err)
		}
		nested, err := c.dependencies(target.References, seen)
		if err != nil {
			return nil, err
		}
		all = append(append(all, nested...), dependency{name: ref.Name, text: target.Text})
	}
	return all, nil
}

func (c *catalog) referrers(target Version) []Version {
	return c.where(func(v Version) bool {
		return !v.Deleted && slices.ContainsFunc(v.References, func(ref Reference) bool {
			return ref.Subject == target.Subject && ref.Version == target.Version
		})
	})
}

func (c *catalog) deleteSubject(subject string, permanent bool) ([]Version, error) {
	all, err := c.subject(subject, true)
	if err != nil {
		return nil, err
	}
	live := slices.DeleteFunc(slices.Clone(all), func(v Version) bool { return v.Deleted })
	switch {
	case permanent && len(live) > 0:
		return nil, fail(codeSubjectNotSoftDeleted, "Subject '%s' must be soft-deleted before it is deleted for good.", subject)
	case permanent:
		return all, c.remove(all, true)
	case len(live) == 0:
		return nil, fail(codeSubjectSoftDeleted, "Subject '%s' is soft-deleted. Add permanent=true to delete it for good.", subject)
	}
	delete(c.Levels, subject)
	return live, c.remove(live, false)
}

func (c *catalog) deleteVersion(subject string, number int, permanent bool) (Version, error) {
	v, err := c.version(subject, number, permanent || number != latest)
	switch {
	case err != nil:
		return v, err
	case permanent && !v.Deleted:
		return v, fail(codeVersionNotSoftDeleted, "Version %d must be soft-deleted before it is deleted for good.", v.Version)
	case !permanent && v.Deleted:
		return v, fail(codeVersionSoftDeleted, "Version %d is soft-deleted. Add permanent=true to delete it for good.", v.Version)
	}
	return v, c.remove([]Version{v}, permanent)
}

func (c *catalog) remove(versions []Version, permanent bool) error {
	for _, gone := range versions {
		if users := c.referrers(gone); users != nil {
			return fail(codeReferenced, "Version %d of '%s' is referred to by '%s'.", gone.Version, gone.Subject, users[0].Subject)
		}
		i := slices.IndexFunc(c.Versions, func(v Version) bool { return v.Subject == gone.Subject && v.Version == gone.Version })
		c.Versions[i].Deleted = true
		if permanent {
			c.Versions = slices.Delete(c.Versions, i, i+1)
		}
	}
	return nil
}
