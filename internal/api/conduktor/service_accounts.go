package conduktor

import (
	"cmp"
	"net/http"
	"strings"
	"time"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/secrets"
	"tarn/internal/views"
	"tarn/projections"
)

const (
	serviceAccountKind = "GatewayServiceAccount"
	serviceAccountPath = basePath + "/service-account"
	tokenPath          = basePath + "/token"
	localType          = "LOCAL"
	externalType       = "EXTERNAL"
	maxTokenSeconds    = 100 * 365 * 24 * 60 * 60
)

type serviceAccountSpec struct {
	Type          string   `json:"type"`
	ExternalNames []string `json:"externalNames,omitempty"`
}

type serviceAccount = resource[scopedName, serviceAccountSpec]

func renderServiceAccount(stored domain.ServiceAccountSpec) serviceAccount {
	spec := serviceAccountSpec{Type: localType}
	if stored.ExternalName != "" {
		spec = serviceAccountSpec{Type: externalType, ExternalNames: []string{stored.ExternalName}}
	}
	return serviceAccount{serviceAccountKind, apiVersion, scopedName{stored.Name, stored.VCluster}, spec}
}

type tokenRequest struct {
	Username        string  `json:"username"`
	LifeTimeSeconds api.Int `json:"lifeTimeSeconds"`
	VCluster        string  `json:"vCluster,omitempty"`
}

type tokenReply struct {
	Token string `json:"token"`
}

func serviceAccountRoutes(secretKey secrets.Key) []api.Route {
	routes := []api.Route{
		{
			Method: http.MethodGet, Path: serviceAccountPath, Handle: listServiceAccounts, Summary: "List service accounts",
			Query: []string{"name", "vcluster", "type"}, Reply: []serviceAccount{},
		},
		{
			Method: http.MethodPut, Path: serviceAccountPath, Handle: putServiceAccount, Summary: "Create or change a service account",
			Query: []string{"dryMode"}, Body: serviceAccount{}, Reply: upsertReply[serviceAccount]{},
		},
		{
			Method: http.MethodDelete, Path: serviceAccountPath, Handle: deleteServiceAccount, Summary: "Delete a service account, and end its tokens",
			Body: scopedName{}, Status: http.StatusNoContent,
		},
		{
			Method: http.MethodPost, Path: tokenPath, Handle: func(r *api.Request) error { return issueToken(r, secretKey) },
			Summary: "Make a service account's password for the gateway", Body: tokenRequest{}, Reply: tokenReply{},
		},
	}
	for i := range routes {
		routes[i].Need = api.Manage
	}
	return routes
}

func listServiceAccounts(r *api.Request) error {
	wanted := strings.ToUpper(r.Query("type"))
	if wanted != "" && wanted != localType && wanted != externalType {
		return api.BadParameter("type", "type must be %s or %s", localType, externalType)
	}
	all := []serviceAccount{}
	for stored := range projections.List[domain.ServiceAccount](r.State, domain.KindServiceAccount, "") {
		shown := renderServiceAccount(stored.ServiceAccountSpec)
		if matches(r, stored.VCluster, stored.Name) && cmp.Or(wanted, shown.Spec.Type) == shown.Spec.Type {
			all = append(all, shown)
		}
	}
	return r.JSON(http.StatusOK, all)
}

func putServiceAccount(r *api.Request) error {
	var body serviceAccount
	if err := body.read(r, serviceAccountKind); err != nil {
		return err
	}
	spec := domain.ServiceAccountSpec{VCluster: body.Metadata.vcluster(), Name: body.Metadata.Name}
	switch kind, names := strings.ToUpper(body.Spec.Type), body.Spec.ExternalNames; {
	case kind == externalType && len(names) == 1 && names[0] != "":
		spec.ExternalName = names[0]
	case kind != localType && kind != externalType:
		return domain.InvalidField("spec.type", "spec.type must be %s or %s", localType, externalType)
	case kind == externalType || len(names) > 0:
		return domain.InvalidField("spec.externalNames", "an %s account has one external name, the id of an API key, and a %s account has none", externalType, localType)
	}
	command := domain.PutServiceAccount{ServiceAccountSpec: spec}
	return upsert(r, &command, renderServiceAccount(spec), func(state *projections.State) (upsertResult, error) {
		old := domain.Get[domain.ServiceAccount](state, command.Target())
		return compare(old != nil, old != nil && old.ServiceAccountSpec == spec), nil
	})
}

func deleteServiceAccount(r *api.Request) error {
	name, err := readName(r)
	if err != nil {
		return err
	}
	return remove(r, always(domain.DeleteServiceAccount{VCluster: name.vcluster(), Name: name.Name}))
}

func issueToken(r *api.Request, secretKey secrets.Key) error {
	var body tokenRequest
	switch err := r.Decode(&body); {
	case err != nil:
		return err
	case body.Username == "":
		return domain.InvalidField("username", "username is required")
	case body.LifeTimeSeconds < 1 || body.LifeTimeSeconds > maxTokenSeconds:
		return domain.InvalidField("lifeTimeSeconds", "lifeTimeSeconds must be from 1 to %d", int64(maxTokenSeconds))
	}
	vcluster := cmp.Or(body.VCluster, domain.Passthrough)
	account := domain.Get[domain.ServiceAccount](r.State, domain.ServiceAccountRef(vcluster, body.Username))
	switch {
	case account == nil:
		return domain.Refuse(domain.NotFound, "service account %q not found in virtual cluster %q", body.Username, vcluster)
	case account.ExternalName != "":
		return domain.Refuse(domain.Conflict, "service account %q is %s: it logs in with its API key", body.Username, externalType)
	}
	token, err := views.IssueToken(secretKey, account, time.Now().Add(time.Duration(body.LifeTimeSeconds)*time.Second))
	if err != nil {
		return err
	}
	r.Gin.Header("Cache-Control", "no-store")
	return r.JSON(http.StatusOK, tokenReply{token})
}
