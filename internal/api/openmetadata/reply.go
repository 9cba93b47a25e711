package openmetadata

import (
	"encoding/json"
	"slices"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
)

const maxFQNLength = 3072

// EntityReply is an entity. OpenMetadata's schemas are closed, so each collection shows only its own part.
type EntityReply struct {
	ID                 string                    `json:"id"`
	Name               string                    `json:"name"`
	FullyQualifiedName string                    `json:"fullyQualifiedName"`
	DisplayName        string                    `json:"displayName,omitempty"`
	Description        *string                   `json:"description,omitempty"`
	Version            json.Number               `json:"version"`
	UpdatedAt          int64                     `json:"updatedAt"`
	UpdatedBy          string                    `json:"updatedBy"`
	Href               string                    `json:"href"`
	Deleted            *bool                     `json:"deleted,omitempty"`
	ChangeDescription  *domain.ChangeDescription `json:"changeDescription,omitempty"`

	Owners       []Reference        `json:"owners,omitzero"`
	Tags         []domain.EntityTag `json:"tags,omitzero"`
	Domains      []Reference        `json:"domains,omitzero"`
	DataProducts []Reference        `json:"dataProducts,omitzero"`
	Followers    []Reference        `json:"followers,omitzero"`
	Votes        *Votes             `json:"votes,omitempty"`
	Extension    json.RawMessage    `json:"extension,omitempty"`

	Service     *Reference `json:"service,omitempty"`
	ServiceType string     `json:"serviceType,omitempty"`
	domain.TopicFacts
	TopicConfig   json.RawMessage `json:"topicConfig,omitempty"`
	MessageSchema *SchemaReply    `json:"messageSchema,omitempty"`
	SampleData    *SampleData     `json:"sampleData,omitempty"`
	SourceURL     string          `json:"sourceUrl,omitempty"`
	SourceHash    string          `json:"sourceHash,omitempty"`
	LifeCycle     json.RawMessage `json:"lifeCycle,omitempty"`

	Connection     json.RawMessage `json:"connection,omitempty"`
	Classification *Reference      `json:"classification,omitempty"`
	Email          string          `json:"email,omitempty"`
	TeamType       string          `json:"teamType,omitempty"`
	DomainType     string          `json:"domainType,omitempty"`
}

// Votes are always zero.
type Votes struct {
	UpVotes    int         `json:"upVotes"`
	DownVotes  int         `json:"downVotes"`
	UpVoters   []Reference `json:"upVoters"`
	DownVoters []Reference `json:"downVoters"`
}

// SchemaReply is an entry's schema.
type SchemaReply struct {
	SchemaText   string       `json:"schemaText"`
	SchemaType   string       `json:"schemaType"`
	SchemaFields []FieldReply `json:"schemaFields"`
}

// FieldReply is one node of a schema.
type FieldReply struct {
	Name               string             `json:"name"`
	DisplayName        string             `json:"displayName,omitempty"`
	DataType           string             `json:"dataType"`
	DataTypeDisplay    string             `json:"dataTypeDisplay,omitempty"`
	Description        string             `json:"description,omitempty"`
	FullyQualifiedName string             `json:"fullyQualifiedName,omitempty"`
	Tags               []domain.EntityTag `json:"tags,omitzero"`
	Children           []FieldReply       `json:"children,omitempty"`
}

// selection is the optional attributes that a reply shows.
type selection []string

var (
	everything = selection{"owners", "tags", "domains", "dataProducts", "followers", "votes", "extension", "sourceHash"}
	// alsoSelectable are names that clients ask for, of attributes that are always shown or that Tarn does not keep.
	alsoSelectable = []string{
		"service", "messageSchema", "lifeCycle", "connection", "changeDescription", "certification", "dataContract", "pipelines",
		"testConnectionResult", "sampleData", "teams", "users", "roles", "profile", "children", "parent", "parents", "experts", "usageCount", "termCount",
	}
)

func readSelection(r *api.Request) (selection, error) {
	var chosen selection
	for _, name := range r.QueryList("fields") {
		switch {
		case name == "*":
			chosen = append(chosen, everything...)
		case name == "domain" || name == "owner":
			chosen = append(chosen, name+"s")
		case slices.Contains(everything, name) || slices.Contains(alsoSelectable, name):
			chosen = append(chosen, name)
		default:
			return nil, api.BadParameter("fields", "fields may be * or any of %s, not %.100q", strings.Join(everything, ", "), name)
		}
	}
	return distinct(chosen), nil
}

// render shows an entity, and looks up what it refers to in state.
func (c *collection) render(r *api.Request, state domain.State, entity *domain.Entity, chosen selection) *EntityReply {
	content := &entity.Content
	reply := &EntityReply{
		ID: entity.ID, Name: entity.Name, FullyQualifiedName: entity.FQN(), DisplayName: content.DisplayName,
		Version: json.Number(entity.Version.String()), UpdatedAt: entity.UpdatedAt.UnixMilli(), UpdatedBy: entity.UpdatedBy,
		Href: r.URL(basePath + c.path + "/" + entity.ID), ChangeDescription: entity.Changes,
		ServiceType: content.ServiceType, Connection: content.Connection, TopicFacts: content.TopicFacts, TopicConfig: content.TopicConfig,
		SourceURL: content.SourceURL, LifeCycle: content.LifeCycle, Email: content.Email, TeamType: content.TeamType, DomainType: content.DomainType,
	}
	// Clients want a description on every domain, classification and tag, and refuse "deleted" on a domain.
	if content.Description != "" || c.kind == domain.KindDataDomain || c.kind == domain.KindClassification || c.kind == domain.KindClassificationTag {
		reply.Description = &content.Description
	}
	if c.kind != domain.KindDataDomain {
		reply.Deleted = new(entity.Deleted != "")
	}
	if parent := domain.GetEntity(state, entity.ParentRef()); parent != nil && c == topics {
		reply.Service, reply.ServiceType = referenceTo(parent), parent.Content.ServiceType
	} else if parent != nil {
		reply.Classification = referenceTo(parent)
	}
	if schema := content.MessageSchema; schema != nil {
		reply.MessageSchema = &SchemaReply{schema.Text, schema.Type, renderFields(reply.FullyQualifiedName, schema.Fields, slices.Contains(chosen, "tags"))}
	}
	for _, attribute := range chosen {
		if c.has(attribute) || slices.Contains(c.alwaysEmpty, attribute) {
			reply.add(attribute, state, content)
		}
	}
	return reply
}

func (reply *EntityReply) add(attribute string, state domain.State, content *domain.EntityContent) {
	switch attribute {
	case "owners":
		reply.Owners = each(content.Owners, func(owner domain.EntityOwner) Reference { return referenceToOwner(state, owner) })
	case "tags":
		reply.Tags = append([]domain.EntityTag{}, content.Tags...)
	case "domains":
		reply.Domains = each(content.Domains, func(fqn string) Reference { return referenceByName(state, "domain", fqn) })
	case "dataProducts":
		reply.DataProducts = each(content.DataProducts, func(fqn string) Reference { return referenceByName(state, "dataProduct", fqn) })
	case "followers":
		reply.Followers = []Reference{}
	case "votes":
		reply.Votes = &Votes{UpVoters: []Reference{}, DownVoters: []Reference{}}
	case "extension":
		reply.Extension = content.Extension
	case "sourceHash":
		reply.SourceHash = content.SourceHash
	}
}

func renderFields(parent string, fields []domain.MessageField, withTags bool) []FieldReply {
	return each(fields, func(field domain.MessageField) FieldReply {
		reply := FieldReply{
			Name: field.Name, DisplayName: field.DisplayName, DataType: field.DataType, DataTypeDisplay: field.DataTypeDisplay, Description: field.Description,
		}
		// A name that is too long, or that cannot be quoted, is left out.
		if fqn := parent + "." + domain.QuoteName(field.Name); parent != "" && len(fqn) <= maxFQNLength && !strings.Contains(field.Name, `"`) {
			reply.FullyQualifiedName = fqn
		}
		if withTags {
			reply.Tags = append([]domain.EntityTag{}, field.Tags...)
		}
		reply.Children = renderFields(reply.FullyQualifiedName, field.Children, withTags)
		return reply
	})
}

// each never returns nil, which JSON would show as null.
func each[T, R any](items []T, convert func(T) R) []R {
	converted := make([]R, len(items))
	for i, item := range items {
		converted[i] = convert(item)
	}
	return converted
}
