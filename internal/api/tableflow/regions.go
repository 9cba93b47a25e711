package tableflow

import (
	"maps"
	"net/http"
	"slices"
	"strings"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/projections"
)

const regionsPath = "/" + apiVersion + "/regions"

// RegionReply is a cloud region.
type RegionReply struct {
	APIVersion string       `json:"api_version"`
	Kind       string       `json:"kind"`
	ID         string       `json:"id"`
	Metadata   Metadata     `json:"metadata"`
	Cloud      domain.Cloud `json:"cloud"`
	Region     string       `json:"region"`
}

func (i *Integrations) regionRoute() api.Route {
	return api.Route{
		Method: http.MethodGet, Path: regionsPath, Handle: i.listRegions, Summary: "List the regions that this Tarn knows",
		Query: []string{"cloud", "page_size", "page_token"}, Reply: List[RegionReply]{},
	}
}

// listRegions gives the default region, and those of provider integrations and tables. Tarn works in any other too.
func (i *Integrations) listRegions(r *api.Request) error {
	regions := map[string]RegionReply{}
	add := func(cloud domain.Cloud, region string) {
		if wanted := r.Query("cloud"); region != "" && (wanted == "" || strings.EqualFold(wanted, string(cloud))) {
			id := strings.ToLower(string(cloud)) + "." + region
			regions[id] = RegionReply{APIVersion: apiVersion, Kind: "Region", ID: id, Cloud: cloud, Region: region, Metadata: Metadata{
				Self: r.URL(regionsPath + "?cloud=" + string(cloud)), ResourceName: CRN(i.Clusters, "region="+id),
			}}
		}
	}
	add(domain.AWS, i.DefaultRegion)
	for provider := range projections.List[domain.ProviderIntegration](r.State, domain.KindProviderIntegration, "") {
		if provider.Config != nil && !provider.Deleting && !r.Key.Limited() {
			add(provider.Cloud, provider.Config.Region)
		}
	}
	for table := range projections.List[domain.Table](r.State, domain.KindTable, "") {
		if storage := table.Layout.Storage; storage.Kind == domain.AWSStorage && r.Key.AllowsTopic(table.Cluster, table.Topic) {
			add(domain.AWS, storage.Region)
		}
	}
	page, err := Paginate(r, apiVersion, "RegionList", slices.Sorted(maps.Keys(regions)),
		func(id string) string { return id }, func(id string) RegionReply { return regions[id] })
	if err != nil {
		return err
	}
	return r.JSON(http.StatusOK, page)
}
