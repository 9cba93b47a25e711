package domain

import (
	"slices"
	"strings"
	"unicode/utf8"
)

func init() { register(SaveTag{}, DeleteTag{}, TagSaved{}, TagRefused{}, TagDeleted{}) }

// KindTag is the kind of a Tag.
const KindTag Kind = "tag"

const (
	maxTagNameLength        = 255
	maxTagDescriptionLength = 4096
	maxTagsOnTopic          = 100
)

var customTagTypes = []string{"sources", "destinations", "pipelines", "transforms", "topics", "services", "users", "tenant"}

// Tag is a label for topics, in Streamkap's terms.
type Tag struct {
	ID          string   `json:"id"`
	Name        string   `json:"name"`
	Description string   `json:"description"`
	Types       []string `json:"type"`
	System      bool     `json:"system"`
}

// SystemTags always exist, and cannot be changed. Clients know their ids.
var SystemTags = []*Tag{
	{ID: "670e5ca40afe1d3983ce0c22", Name: "Development", Description: "For development", Types: []string{"environment"}, System: true},
	{ID: "670e5bab0d119c0d1f8cda9d", Name: "Production", Description: "For production", Types: []string{"environment"}, System: true},
}

// TagRef identifies a tag.
func TagRef(id string) Ref { return Ref{Kind: KindTag, Name: id} }

// Ref implements Resource.
func (t *Tag) Ref() Ref { return TagRef(t.ID) }

// IndexKeys implements Indexed.
func (t *Tag) IndexKeys() []IndexKey { return []IndexKey{tagNamed(t.Name)} }

func tagNamed(name string) IndexKey { return IndexKey("tag/name/" + name) }

// FindTag returns a system or custom tag, or nil.
func FindTag(state State, id string) *Tag {
	if i := slices.IndexFunc(SystemTags, func(tag *Tag) bool { return tag.ID == id }); i >= 0 {
		return SystemTags[i]
	}
	return Get[Tag](state, TagRef(id))
}

// FindCustomTag returns a tag that may be changed.
func FindCustomTag(state State, id string) (*Tag, error) {
	switch tag := FindTag(state, id); {
	case tag == nil:
		return nil, Refuse(NotFound, "tag %q not found", id)
	case tag.System:
		return nil, Refuse(Forbidden, "%s is a system tag, and is read-only", tag.Name)
	default:
		return tag, nil
	}
}

func checkTags(state State, ids []string) error {
	if len(ids) > maxTagsOnTopic {
		return InvalidField("tags", "a topic may have at most %d tags", maxTagsOnTopic)
	}
	for _, id := range ids {
		if FindTag(state, id) == nil {
			return InvalidField("tags", "no tag has the id %q; GET /tags lists them", id)
		}
	}
	return nil
}

// SaveTag makes or replaces a tag.
type SaveTag struct {
	Tag Tag `json:"tag"`
	// Previous is what it replaces, if anything.
	Previous *Tag `json:"previous,omitempty"`
}

// Type implements Change.
func (SaveTag) Type() string { return "tarn.tag.save.v1" }

// Target implements Command.
func (c SaveTag) Target() Ref { return c.Tag.Ref() }

// Scope implements Command.
func (SaveTag) Scope() Scope { return Scope{} }

// Admit implements Command.
func (c SaveTag) Admit(state State) error {
	switch {
	case strings.TrimSpace(c.Tag.Name) == "" || utf8.RuneCountInString(c.Tag.Name) > maxTagNameLength:
		return InvalidField("name", "a tag's name must have 1 to %d characters", maxTagNameLength)
	case utf8.RuneCountInString(c.Tag.Description) > maxTagDescriptionLength:
		return InvalidField("description", "a tag's description may have at most %d characters", maxTagDescriptionLength)
	case len(c.Tag.Types) == 0 || len(c.Tag.Types) > len(customTagTypes):
		return InvalidField("type", "give one or more of %q", customTagTypes)
	}
	for _, tagType := range c.Tag.Types {
		if err := oneOf("type", tagType, customTagTypes...); err != nil {
			return err
		}
	}
	return c.Recheck(state)
}

// Recheck implements Contested.
func (c SaveTag) Recheck(state State) error {
	taken := slices.ContainsFunc(SystemTags, func(tag *Tag) bool { return tag.Name == c.Tag.Name })
	for other := range state.Find(tagNamed(c.Tag.Name)) {
		taken = taken || other.Ref() != c.Target()
	}
	if taken {
		return Refuse(AlreadyExists, "a tag named %q already exists", c.Tag.Name)
	}
	return nil
}

// Rejected implements Contested.
func (c SaveTag) Rejected(string) Event { return TagRefused{Name: c.Tag.Name, Previous: c.Previous} }

// Apply implements Change.
func (c SaveTag) Apply(Resource, Stamp) Resource { return &c.Tag }

// DeleteTag removes a tag, and so takes it off every topic.
type DeleteTag struct {
	ID string `json:"id"`
}

// Type implements Change.
func (DeleteTag) Type() string { return "tarn.tag.delete.v1" }

// Target implements Command.
func (c DeleteTag) Target() Ref { return TagRef(c.ID) }

// Scope implements Command.
func (DeleteTag) Scope() Scope { return Scope{} }

// Admit implements Command.
func (c DeleteTag) Admit(state State) error {
	_, err := FindCustomTag(state, c.ID)
	return err
}

// Apply implements Change.
func (DeleteTag) Apply(Resource, Stamp) Resource { return nil }

// TagSaved reports a new or changed tag.
type TagSaved struct {
	unchanged
	Tag Tag `json:"tag"`
}

// Type implements Change.
func (TagSaved) Type() string { return "tarn.tag.saved.v1" }

// TagRefused undoes a save that lost its name to an earlier one.
type TagRefused struct {
	Name     string `json:"name"`
	Previous *Tag   `json:"previous,omitempty"`
}

// Type implements Change.
func (TagRefused) Type() string { return "tarn.tag.refused.v1" }

// Apply implements Change.
func (e TagRefused) Apply(current Resource, _ Stamp) Resource {
	switch tag, exists := current.(*Tag); {
	case !exists || tag.Name != e.Name:
		return current
	case e.Previous == nil:
		return nil
	default:
		return e.Previous
	}
}

// TagDeleted reports that a tag has gone.
type TagDeleted struct {
	unchanged
	ID string `json:"id"`
}

// Type implements Change.
func (TagDeleted) Type() string { return "tarn.tag.deleted.v1" }
