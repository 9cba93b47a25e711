package conduktor

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/projections"
)

const (
	virtualClusterKind = "VirtualCluster"
	virtualClusterPath = basePath + "/virtual-cluster"
	standardType       = "Standard"
	kafkaACLMode       = "KAFKA_API"
)

type plainName struct {
	Name string `json:"name"`
}

type virtualClusterSpec struct {
	ACLEnabled bool     `json:"aclEnabled"`
	ACLMode    string   `json:"aclMode,omitempty"`
	SuperUsers []string `json:"superUsers,omitempty"`
	ACLs       []any    `json:"acls,omitempty"`
	Type       string   `json:"type,omitempty"`
}

type virtualCluster = resource[plainName, virtualClusterSpec]

func renderVirtualCluster(name string, spec domain.VirtualClusterSpec) virtualCluster {
	shown := virtualClusterSpec{ACLEnabled: spec.ACLEnabled, ACLMode: kafkaACLMode, SuperUsers: spec.SuperUsers, Type: standardType}
	return virtualCluster{virtualClusterKind, apiVersion, plainName{name}, shown}
}

func virtualClusterRoutes() []api.Route {
	const one = virtualClusterPath + "/:vCluster"
	return []api.Route{
		{Method: http.MethodGet, Path: virtualClusterPath, Need: api.Manage, Handle: listVirtualClusters, Summary: "List virtual clusters", Reply: []virtualCluster{}},
		{
			Method: http.MethodPut, Path: virtualClusterPath, Need: api.Manage, Handle: putVirtualCluster, Summary: "Create or change a virtual cluster",
			Query: []string{"dryMode"}, Body: virtualCluster{}, Reply: upsertReply[virtualCluster]{},
		},
		{Method: http.MethodGet, Path: one, Need: api.Manage, Handle: getVirtualCluster, Summary: "Get a virtual cluster", Reply: virtualCluster{}},
		{Method: http.MethodDelete, Path: one, Need: api.Manage, Handle: deleteVirtualCluster, Summary: "Delete a virtual cluster", Status: http.StatusNoContent},
	}
}

func listVirtualClusters(r *api.Request) error {
	all := []virtualCluster{}
	for stored := range projections.List[domain.VirtualCluster](r.State, domain.KindVirtualCluster, "") {
		if !stored.Deleting {
			all = append(all, renderVirtualCluster(stored.Name, stored.Spec))
		}
	}
	return r.JSON(http.StatusOK, all)
}

func getVirtualCluster(r *api.Request) error {
	stored, err := domain.FindVirtualCluster(r.State, r.Param("vCluster"))
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, renderVirtualCluster(stored.Name, stored.Spec))
}

func putVirtualCluster(r *api.Request) error {
	var body virtualCluster
	switch err := body.read(r, virtualClusterKind); {
	case err != nil:
		return err
	case !strings.EqualFold(cmp.Or(body.Spec.Type, standardType), standardType):
		return domain.InvalidField("spec.type", "Tarn has only virtual clusters of spec.type %s", standardType)
	case !strings.EqualFold(cmp.Or(body.Spec.ACLMode, kafkaACLMode), kafkaACLMode), len(body.Spec.ACLs) > 0:
		return domain.InvalidField("spec.aclMode", "Tarn has no ACLs within a virtual cluster: give each audience its own, or use aclEnabled with superUsers")
	}
	spec := domain.VirtualClusterSpec{ACLEnabled: body.Spec.ACLEnabled, SuperUsers: body.Spec.SuperUsers}
	command := domain.PutVirtualCluster{Name: body.Metadata.Name, Spec: spec}
	return upsert(r, &command, renderVirtualCluster(command.Name, spec), func(state *projections.State) (upsertResult, error) {
		old, _ := domain.FindVirtualCluster(state, command.Name)
		return compare(old != nil, old != nil && old.Spec.ACLEnabled == spec.ACLEnabled && slices.Equal(old.Spec.SuperUsers, spec.SuperUsers)), nil
	})
}

func deleteVirtualCluster(r *api.Request) error {
	return remove(r, always(domain.DeleteVirtualCluster{Name: r.Param("vCluster")}))
}
