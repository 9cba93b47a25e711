package openmetadata

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/google/uuid"

	"tarn/domain"
	"tarn/internal/describe/fields"
)

// Reference points to another entity.
type Reference struct {
	ID                 string `json:"id"`
	Type               string `json:"type"`
	Name               string `json:"name,omitempty"`
	FullyQualifiedName string `json:"fullyQualifiedName,omitempty"`
	DisplayName        string `json:"displayName,omitempty"`
	Deleted            bool   `json:"deleted"`
}

// Name is a fully qualified name. A Reference may stand for it, and one that has only an id gives that id.
type Name string

// UnmarshalJSON implements json.Unmarshaler.
func (n *Name) UnmarshalJSON(data []byte) error {
	var reference Reference
	if data[0] != '{' {
		return json.Unmarshal(data, (*string)(n))
	}
	err := json.Unmarshal(data, &reference)
	*n = Name(cmp.Or(reference.FullyQualifiedName, reference.Name, reference.ID))
	return err
}

func referenceTo(entity *domain.Entity) *Reference {
	return &Reference{
		ID: entity.ID, Type: collectionOf(entity.Kind).entityType, Name: entity.Name, FullyQualifiedName: entity.FQN(),
		DisplayName: entity.Content.DisplayName, Deleted: entity.Deleted != "",
	}
}

// referenceByName points to a domain or a data product. One that nobody has defined gets an id from its name.
func referenceByName(state domain.State, entityType, fqn string) Reference {
	parts, _ := domain.SplitFQN(fqn) // it was checked when it was written
	if entityType == "domain" && len(parts) == 1 {
		if defined := domain.GetEntity(state, domain.Ref{Kind: domain.KindDataDomain, Name: parts[0]}); defined != nil {
			return *referenceTo(defined)
		}
	}
	id := uuid.NewSHA1(uuid.NameSpaceURL, []byte("tarn:"+entityType+":"+fqn))
	return Reference{ID: id.String(), Type: entityType, Name: parts[len(parts)-1], FullyQualifiedName: fqn}
}

func referenceToOwner(state domain.State, owner domain.EntityOwner) Reference {
	if entity := domain.EntityByID(state, owner.ID); entity != nil {
		return *referenceTo(entity)
	}
	return Reference{ID: owner.ID, Type: string(owner.Type), Name: owner.Name, FullyQualifiedName: domain.QuoteName(owner.Name), Deleted: true}
}

// resolveOwners finds each owner by its id, or else by its type and name. One that is deleted may stay, but not be added.
func resolveOwners(state domain.State, references []Reference, old []domain.EntityOwner) ([]domain.EntityOwner, error) {
	var owners []domain.EntityOwner
	for _, reference := range references {
		id := strings.ToLower(reference.ID)
		if i := slices.IndexFunc(old, func(owner domain.EntityOwner) bool { return owner.ID == id }); i >= 0 {
			owners = append(owners, old[i])
			continue
		}
		kind, err := choose("owners.type", reference.Type, string(domain.KindUser), string(domain.KindTeam))
		if err != nil {
			return nil, err
		}
		name, entity := strings.Trim(cmp.Or(reference.Name, reference.FullyQualifiedName), `"`), domain.EntityByID(state, id)
		if id == "" {
			entity = domain.GetEntity(state, domain.Ref{Kind: domain.Kind(kind), Name: name})
		}
		if entity == nil || entity.Kind != domain.Kind(kind) || entity.Deleted != "" {
			return nil, collectionOf(domain.Kind(kind)).notFound(cmp.Or(id, name))
		}
		owners = append(owners, domain.EntityOwner{ID: entity.ID, Type: entity.Kind, Name: entity.Name})
	}
	return distinct(owners), nil
}

func resolveNames(state domain.State, field string, names []Name) ([]string, error) {
	var resolved []string
	for _, name := range names {
		if name == "" {
			continue
		}
		if id, err := uuid.Parse(string(name)); err == nil {
			entity := domain.EntityByID(state, id.String())
			if entity == nil || entity.Kind != domain.KindDataDomain || field != "domains" {
				return nil, domain.Refuse(domain.NotFound, "%s: nothing has the id %s; give its fullyQualifiedName", field, id)
			}
			name = Name(entity.FQN())
		}
		fqn, err := checkFQN(field, string(name))
		if err != nil {
			return nil, err
		}
		resolved = append(resolved, fqn)
	}
	return distinct(resolved), nil
}

func checkFQN(field, fqn string) (string, error) {
	if fqn == "" || len(fqn) > maxFQNLength {
		return "", domain.InvalidField(field, "%s must have 1 to %d characters", field, maxFQNLength)
	}
	return domain.TidyFQN(fqn)
}

func checkTags(tags []domain.EntityTag) ([]domain.EntityTag, error) {
	tags = slices.Clone(tags)
	for i, tag := range tags {
		var faults [4]error
		tags[i].TagFQN, faults[0] = checkFQN("tagFQN", tag.TagFQN)
		tags[i].Source, faults[1] = choose("source", cmp.Or(tag.Source, "Classification"), "Classification", "Glossary")
		tags[i].LabelType, faults[2] = choose("labelType", cmp.Or(tag.LabelType, "Manual"), "Manual", "Propagated", "Automated", "Derived", "Generated")
		tags[i].State, faults[3] = choose("state", cmp.Or(tag.State, "Confirmed"), "Confirmed", "Suggested")
		if err := cmp.Or(faults[:]...); err != nil {
			return nil, err
		}
	}
	return fields.MergeTags(nil, tags), nil
}
