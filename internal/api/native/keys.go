package native

import (
	"net/http"
	"slices"
	"strings"
	"time"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/kafka"
	"tarn/projections"
)

const keysPath = "/tarn/v1/api-keys"

// KeyRequest asks for a new API key.
type KeyRequest struct {
	Name          string      `json:"name,omitempty"`
	Role          domain.Role `json:"role"`
	Clusters      []string    `json:"clusters,omitempty"`
	TopicPrefixes []string    `json:"topic_prefixes,omitempty"`
	ExpiresAt     string      `json:"expires_at,omitempty"`
}

// KeyReply is an API key. Secret is set only in the answer that makes it.
type KeyReply struct {
	domain.APIKeySpec
	Secret    string    `json:"secret,omitempty"`
	CreatedAt time.Time `json:"created_at"`
	CreatedBy string    `json:"created_by"`
}

func renderKey(key *domain.APIKey) KeyReply {
	return KeyReply{APIKeySpec: key.APIKeySpec, CreatedAt: key.CreatedAt, CreatedBy: key.CreatedBy}
}

// KeyRoutes manages API keys.
func KeyRoutes(clusters *kafka.Clusters) []api.Route {
	return []api.Route{{
		Method: http.MethodPost, Path: keysPath, Need: api.Manage, Handle: func(r *api.Request) error { return createKey(r, clusters) },
		Summary: "Make an API key", Body: KeyRequest{}, Reply: KeyReply{}, Status: http.StatusCreated,
	}, {
		Method: http.MethodGet, Path: keysPath, Need: api.Manage, Handle: listKeys,
		Summary: "List API keys", Query: []string{"page_size", "page_token"}, Reply: Page[KeyReply]{},
	}, {
		Method: http.MethodGet, Path: keysPath + "/:id", Need: api.Manage, Handle: getKey, Summary: "Get an API key", Reply: KeyReply{},
	}, {
		Method: http.MethodDelete, Path: keysPath + "/:id", Need: api.Manage, Handle: revokeKey,
		Summary: "Revoke an API key", Status: http.StatusNoContent,
	}, {
		Method: http.MethodGet, Path: "/tarn/v1/me", Summary: "Get the caller's own key", Reply: KeyReply{},
		Handle: func(r *api.Request) error { return r.JSON(http.StatusOK, renderKey(r.Key)) },
	}}
}

func createKey(r *api.Request, clusters *kafka.Clusters) error {
	var body KeyRequest
	// Strict, because a misspelt limit would give a key with none.
	if err := r.DecodeStrict(&body); err != nil {
		return err
	}
	id, secret := strings.ToUpper(r.Mint("key")), r.MintSecret("key")
	_, err := r.Submit(func(*projections.State) (domain.Command, error) {
		spec, err := body.spec(id, clusters)
		return domain.CreateAPIKey{APIKeySpec: spec, SecretHash: domain.HashSecret(id, secret)}, err
	})
	if err != nil {
		return err
	}
	reply := renderKey(domain.Get[domain.APIKey](r.State, domain.APIKeyRef(id)))
	reply.Secret = secret
	r.Gin.Header("Cache-Control", "no-store")
	r.Gin.Header("Location", r.URL(keysPath+"/"+id))
	return r.JSON(http.StatusCreated, reply)
}

func (body KeyRequest) spec(id string, clusters *kafka.Clusters) (domain.APIKeySpec, error) {
	spec := domain.APIKeySpec{ID: id, Name: body.Name}
	spec.Role, spec.TopicPrefixes = domain.Role(strings.ToLower(string(body.Role))), body.TopicPrefixes
	for _, name := range body.Clusters {
		cluster, err := clusters.Get(name)
		if err != nil || name == "" {
			return spec, domain.InvalidField("clusters", "Kafka cluster %q not found", name)
		}
		if !slices.Contains(spec.Clusters, cluster.ID) {
			spec.Clusters = append(spec.Clusters, cluster.ID)
		}
	}
	if body.ExpiresAt != "" {
		expiry, err := time.Parse(time.RFC3339, body.ExpiresAt)
		if spec.ExpiresAt = expiry.UTC(); err != nil || !expiry.After(time.Now()) || spec.ExpiresAt.Year() > 9999 {
			return spec, domain.InvalidField("expires_at", "expires_at must be a future time with its zone, such as 2040-01-31T12:00:00Z")
		}
	}
	return spec, nil
}

func listKeys(r *api.Request) error {
	size, err := PageSize(r)
	if err != nil {
		return err
	}
	page := Page[KeyReply]{Data: []KeyReply{}}
	for key := range projections.List[domain.APIKey](r.State, domain.KindAPIKey, "") {
		if key.Revoked || key.ID < r.Query("page_token") {
			continue
		}
		if len(page.Data) == size {
			page.NextPageToken = key.ID
			break
		}
		page.Data = append(page.Data, renderKey(key))
	}
	return r.JSON(http.StatusOK, page)
}

func getKey(r *api.Request) error {
	key := domain.Get[domain.APIKey](r.State, domain.APIKeyRef(r.Param("id")))
	if key == nil || key.Revoked {
		return api.Errorf(http.StatusNotFound, "API key %q not found", r.Param("id"))
	}
	return r.JSON(http.StatusOK, renderKey(key))
}

func revokeKey(r *api.Request) error {
	if _, err := r.SubmitCommand(domain.RevokeAPIKey{ID: r.Param("id")}); err != nil {
		return err
	}
	return r.Empty(http.StatusNoContent)
}
