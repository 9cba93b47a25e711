package domain

import (
	"cmp"
	"regexp"
	"strings"
)

// CatalogName is a table's name in a catalog.
type CatalogName struct {
	Namespace string `json:"namespace"`
	Table     string `json:"table"`
}

func (n CatalogName) String() string { return n.Namespace + "." + n.Table }

// portableName is what Glue, Unity and Iceberg REST catalogs all take.
var portableName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,255}$`)

func checkCatalogName(field, name string) error {
	return checkForm(field, name, portableName, "at most 255 letters, digits, '_' and '-'")
}

// Covers reports whether the integration keeps this table in its catalog.
func (c *CatalogIntegration) Covers(table *Table) bool {
	return table.Cluster == c.Cluster && table.Spec.Has(c.Spec.Config.Kind.Format())
}

// Namespace is where the tables go that name no namespace of their own.
func (c *CatalogIntegration) Namespace() string {
	return c.Spec.Config.Kind.fold(cmp.Or(c.Spec.Config.Namespace, c.Cluster))
}

// NameOf gives a table's name in the integration's catalog.
func (c *CatalogIntegration) NameOf(table *Table) CatalogName {
	fold := c.Spec.Config.Kind.fold
	return CatalogName{cmp.Or(fold(table.Spec.CatalogNamespace), c.Namespace()), fold(cmp.Or(table.Spec.CatalogName, table.Topic))}
}

// fold gives a name as the catalog stores it. Glue and Unity keep only lower case, and Unity takes no dot.
func (k CatalogKind) fold(name string) string {
	switch k {
	case GlueCatalog:
		return strings.ToLower(name)
	case UnityCatalog:
		return strings.ReplaceAll(strings.ToLower(name), ".", "_")
	default:
		return name
	}
}

// catalogNameKey finds the tables of a cluster that have one name in catalogs, whatever its case.
func catalogNameKey(cluster, topic string, spec TableSpec) IndexKey {
	return IndexKey("catalog-name/" + cluster + "/" + strings.ToLower(cmp.Or(spec.CatalogName, topic)))
}

// checkCatalogClash refuses a chosen name that another table has, and any name that another table chose.
// Two topics whose own names clash in some catalog are both accepted, and the later fails to sync there.
func checkCatalogClash(state State, identity TableIdentity, spec TableSpec) error {
	defaults := map[string]bool{strings.ToLower(identity.Cluster): true}
	for _, integration := range CatalogIntegrations(state, identity.Cluster) {
		defaults[strings.ToLower(integration.Namespace())] = true
	}
	for resource := range state.Find(catalogNameKey(identity.Cluster, identity.Topic, spec)) {
		other, ok := resource.(*Table)
		if !ok || other.Topic == identity.Topic {
			continue
		}
		ours, theirs := strings.ToLower(spec.CatalogNamespace), strings.ToLower(other.Spec.CatalogNamespace)
		chosen := ours+theirs+spec.CatalogName+other.Spec.CatalogName != ""
		together := ours == theirs || ours == "" && defaults[theirs] || theirs == "" && defaults[ours]
		if chosen && together {
			// The other topic goes unnamed, since it may be beyond the limits of the caller's key.
			return InvalidField("config/catalog_table_name", "another table already has this name in catalogs, "+
				"where case does not count; set another catalog_table_name or catalog_namespace")
		}
	}
	return nil
}
