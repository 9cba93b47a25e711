package openmetadata

import (
	"cmp"
	"encoding/json"
	"maps"
	"math"
	"net/mail"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"tarn/domain"
	"tarn/internal/api"
)

const (
	maxSourceHashLength = 32
	unlimitedRetention  = -1
)

// EntityRequest makes or updates an entity. Each collection takes its own part.
type EntityRequest struct {
	Name         string             `json:"name"`
	DisplayName  string             `json:"displayName,omitempty"`
	Description  string             `json:"description,omitempty"`
	Owners       []Reference        `json:"owners,omitempty"`
	Tags         []domain.EntityTag `json:"tags,omitempty"`
	Domain       Name               `json:"domain,omitempty"`
	Domains      []Name             `json:"domains,omitempty"`
	DataProducts []Name             `json:"dataProducts,omitempty"`
	Extension    any                `json:"extension,omitempty"`

	Service               Name                  `json:"service,omitempty"`
	MessageSchema         *domain.MessageSchema `json:"messageSchema,omitempty"`
	Partitions            *api.Int              `json:"partitions,omitempty"`
	ReplicationFactor     *api.Int              `json:"replicationFactor,omitempty"`
	MaximumMessageSize    *api.Int              `json:"maximumMessageSize,omitempty"`
	MinimumInSyncReplicas *api.Int              `json:"minimumInSyncReplicas,omitempty"`
	RetentionTime         *Number               `json:"retentionTime,omitempty"`
	RetentionSize         *Number               `json:"retentionSize,omitempty"`
	CleanupPolicies       []string              `json:"cleanupPolicies,omitempty"`
	TopicConfig           map[string]any        `json:"topicConfig,omitempty"`
	SourceURL             string                `json:"sourceUrl,omitempty"`
	SourceHash            string                `json:"sourceHash,omitempty"`
	LifeCycle             map[string]any        `json:"lifeCycle,omitempty"`

	ServiceType string      `json:"serviceType,omitempty"`
	Connection  *Connection `json:"connection,omitempty"`

	Classification Name   `json:"classification,omitempty"`
	Email          string `json:"email,omitempty"`
	TeamType       string `json:"teamType,omitempty"`
	DomainType     string `json:"domainType,omitempty"`
}

// Number may also come as text, as a broker's settings do from connectors.
type Number float64

// UnmarshalJSON implements json.Unmarshaler.
func (n *Number) UnmarshalJSON(data []byte) error {
	value, err := strconv.ParseFloat(strings.Trim(string(data), `" `), 64)
	if err != nil || math.IsInf(value, 0) || math.IsNaN(value) {
		return &json.UnmarshalTypeError{Value: string(data[:min(len(data), 40)]), Type: reflect.TypeFor[float64]()}
	}
	*n = Number(value)
	return nil
}

// serverAttributes are Tarn's to set. A client that sends back what it has read may leave them in.
var serverAttributes = []string{
	"id", "fullyQualifiedName", "version", "updatedAt", "updatedBy", "href", "changeDescription", "incrementalChangeDescription", "deleted", "serviceType",
}

// clientDefaults are what some clients send for attributes that their user has not set.
var clientDefaults = map[string]any{"provider": "user", "createPasswordType": "ADMIN_CREATE", "isJoinable": true, "entityStatus": "Unprocessed"}

// decode reads a request, and refuses a value for an attribute that would not be kept.
func (c *collection) decode(data []byte) (*EntityRequest, error) {
	var given map[string]any
	if err := api.DecodeJSON(data, "", &given, false); err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		if name == "name" || name == "displayName" || name == "description" || c.has(name) {
			continue
		}
		if value := given[name]; !isEmpty(value) && value != clientDefaults[name] && !slices.Contains(serverAttributes, name) {
			return nil, domain.InvalidField(name, "a %s has no attribute %.100q that Tarn keeps", c.noun, name)
		}
		delete(given, name)
	}
	schema, _ := given["messageSchema"].(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(schema)) {
		if name != "schemaText" && name != "schemaType" && name != "schemaFields" && !isEmpty(schema[name]) {
			return nil, domain.InvalidField("messageSchema", "messageSchema takes schemaText, schemaType and schemaFields, not %.100q", name)
		}
	}
	request := &EntityRequest{}
	return request, api.DecodeJSON(encode(given), "", request, false)
}

func isEmpty(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) == 0
	case map[string]any:
		for _, member := range value {
			if !isEmpty(member) {
				return false
			}
		}
		return true
	default:
		return value == nil || value == false || value == "" || value == json.Number("0")
	}
}

// encode writes what has come from JSON, so it cannot fail. Equal values give equal bytes.
func encode(value any) json.RawMessage {
	data, _ := json.Marshal(value)
	return data
}

// encodeOptional returns nil for null and for an object with no members.
func encodeOptional(value any) json.RawMessage {
	if data := encode(value); string(data) != "null" && string(data) != "{}" {
		return data
	}
	return nil
}

// choose returns the option that a value spells, in any case.
func choose(field, value string, options ...string) (string, error) {
	if i := slices.IndexFunc(options, func(option string) bool { return strings.EqualFold(option, strings.TrimSpace(value)) }); i >= 0 {
		return options[i], nil
	}
	return "", domain.InvalidField(field, "%s must be one of %s, not %.100q", field, strings.Join(options, ", "), value)
}

// chooseIfSet is choose that lets a value be absent.
func chooseIfSet(field, value string, options ...string) (string, error) {
	if value == "" {
		return "", nil
	}
	return choose(field, value, options...)
}

// identify returns the name of the entity that a request is about.
func (c *collection) identify(r *api.Request, state domain.State, request *EntityRequest) (name domain.EntityName, err error) {
	name.Kind = c.kind
	if name.Name, err = domain.ParseEntityName("name", request.Name); err != nil {
		return name, err
	}
	if parentKind := domain.ParentKind(c.kind); parentKind != "" {
		parentName := string(cmp.Or(request.Service, request.Classification))
		if parentName == "" {
			return name, domain.InvalidField(c.attributes[0], "%s is required", c.attributes[0])
		}
		parent := c.parentNamed(state, parentName)
		if parent == nil {
			return name, collectionOf(parentKind).notFound(parentName)
		}
		name = parent.Child(name.Name)
	} else if current := domain.GetEntity(state, name.Ref()); current != nil {
		name = current.EntityName
	}
	return name, mayChange(r, name)
}

// content checks a request, and returns what it says. The connection is left for setConnection.
func (request *EntityRequest) content(state domain.State, old *domain.EntityContent) (domain.EntityContent, error) {
	content := domain.EntityContent{
		DisplayName: request.DisplayName, Description: request.Description, Extension: encodeOptional(request.Extension),
		TopicConfig: encodeOptional(request.TopicConfig), SourceURL: request.SourceURL, SourceHash: request.SourceHash, Email: request.Email,
	}
	var faults [12]error
	content.Owners, faults[0] = resolveOwners(state, request.Owners, old.Owners)
	content.Tags, faults[1] = checkTags(request.Tags)
	content.Domains, faults[2] = resolveNames(state, "domains", append(slices.Clip(request.Domains), request.Domain))
	content.DataProducts, faults[3] = resolveNames(state, "dataProducts", request.DataProducts)
	content.TopicFacts, faults[4] = request.facts()
	content.MessageSchema, faults[5] = checkSchema(request.MessageSchema)
	content.LifeCycle, faults[6] = checkLifeCycle(request.LifeCycle)
	content.ServiceType, faults[7] = chooseIfSet("serviceType", request.ServiceType, slices.Sorted(maps.Keys(connectionShapes))...)
	content.TeamType, faults[8] = chooseIfSet("teamType", request.TeamType, "Group", "Department", "Division", "BusinessUnit", "Organization")
	content.DomainType, faults[9] = chooseIfSet("domainType", request.DomainType, "Aggregate", "Source-aligned", "Consumer-aligned")
	faults[10] = checkEmail(request.Email)
	if utf8.RuneCountInString(request.SourceHash) > maxSourceHashLength {
		faults[11] = domain.InvalidField("sourceHash", "sourceHash may have at most %d characters", maxSourceHashLength)
	}
	return content, cmp.Or(faults[:]...)
}

func (request *EntityRequest) facts() (domain.TopicFacts, error) {
	facts := domain.TopicFacts{
		ReplicationFactor: (*int64)(request.ReplicationFactor), MaximumMessageSize: (*int64)(request.MaximumMessageSize),
		MinimumInSyncReplicas: (*int64)(request.MinimumInSyncReplicas),
		RetentionTime:         (*float64)(request.RetentionTime), RetentionSize: (*float64)(request.RetentionSize),
	}
	if request.Partitions != nil {
		if facts.Partitions = int64(*request.Partitions); facts.Partitions < 1 {
			return facts, domain.InvalidField("partitions", "partitions must be at least 1")
		}
	}
	// A broker writes both policies as one value, "compact,delete".
	for name := range strings.FieldsFuncSeq(strings.Join(request.CleanupPolicies, ","), func(r rune) bool { return r == ',' }) {
		policy, err := choose("cleanupPolicies", name, "delete", "compact")
		if err != nil {
			return facts, err
		}
		facts.CleanupPolicies = append(facts.CleanupPolicies, policy)
	}
	facts.CleanupPolicies = distinct(facts.CleanupPolicies)
	return facts, nil
}

func checkEmail(email string) error {
	if email == "" {
		return nil
	}
	const longest = 127
	parsed, err := mail.ParseAddress(email)
	if err != nil || parsed.Address != email || len(email) > longest || !strings.Contains(email[strings.LastIndex(email, "@"):], ".") {
		return domain.InvalidField("email", "email must be an address such as ada@example.com")
	}
	return nil
}

func checkLifeCycle(lifeCycle map[string]any) (json.RawMessage, error) {
	if len(lifeCycle) == 0 {
		return nil, nil
	}
	accessor := object(members{
		"id": identifier, "type": text, "name": text, "fullyQualifiedName": text, "displayName": text, "description": text,
		"deleted": boolean, "inherited": boolean, "href": address,
	}, "id", "type")
	access := object(members{"timestamp": whole, "accessedBy": accessor, "accessedByAProcess": text}, "timestamp")
	checked, err := object(members{"created": access, "updated": access, "accessed": access})("lifeCycle", lifeCycle)
	return encodeOptional(checked), err
}

// complete fills in the defaults of a kind, and refuses content that lacks what has none.
func (c *collection) complete(content, old *domain.EntityContent) error {
	switch c.kind {
	case domain.KindEntry:
		content.Partitions = cmp.Or(content.Partitions, 1)
		if old.Partitions == 0 { // only a new entry has none
			content.RetentionSize = cmp.Or(content.RetentionSize, new(float64(unlimitedRetention)))
		}
	case domain.KindMessagingService:
		if content.ServiceType == "" {
			return domain.InvalidField("serviceType", "serviceType is required")
		}
		if old.ServiceType != "" && old.ServiceType != content.ServiceType {
			return domain.InvalidField("serviceType", "serviceType is %s, and cannot be changed", old.ServiceType)
		}
	case domain.KindUser:
		if content.Email == "" {
			return domain.InvalidField("email", "email is required")
		}
	case domain.KindTeam:
		content.TeamType = cmp.Or(content.TeamType, "Group")
	case domain.KindDataDomain:
		content.DomainType = cmp.Or(content.DomainType, "Aggregate")
	}
	return nil
}

// distinct keeps the first of equal items.
func distinct[T comparable](items []T) []T {
	seen := make(map[T]bool, len(items))
	return slices.DeleteFunc(items, func(item T) bool {
		repeated := seen[item]
		seen[item] = true
		return repeated
	})
}
