package openmetadata

import (
	"net/http"
	"strings"
	"time"

	"tarn/internal/api"
)

// VersionReply is the release of OpenMetadata that the API says it is.
type VersionReply struct {
	Version   string `json:"version"`
	Revision  string `json:"revision"`
	Timestamp int64  `json:"timestamp"`
}

// ConnectionTest tells a connector what to check before it starts. The connector runs the steps itself.
type ConnectionTest struct {
	Name               string               `json:"name"`
	FullyQualifiedName string               `json:"fullyQualifiedName"`
	Steps              []ConnectionTestStep `json:"steps"`
}

// ConnectionTestStep is one check.
type ConnectionTestStep struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Mandatory   bool   `json:"mandatory"`
}

const connectionTestSuffix = ".testConnectionDefinition"

func systemRoutes(version string) []api.Route {
	reply := VersionReply{Version: version, Revision: "tarn", Timestamp: time.Now().UnixMilli()}
	return []api.Route{{
		Method: http.MethodGet, Path: "/system/version", Summary: "Get the version of the OpenMetadata API", Reply: reply,
		Handle: func(r *api.Request) error { return r.JSON(http.StatusOK, reply) },
	}, {
		Method: http.MethodGet, Path: "/services/testConnectionDefinitions/name/:fqn", Handle: getConnectionTest,
		Summary: "Get the checks that a connector makes first", Reply: ConnectionTest{},
	}}
}

func getConnectionTest(r *api.Request) error {
	serviceType := strings.TrimSuffix(r.Param("fqn"), connectionTestSuffix)
	if connectionShapes[serviceType] == nil {
		return api.Errorf(http.StatusNotFound, "test connection definition %q not found", r.Param("fqn"))
	}
	step := ConnectionTestStep{Name: "GetTopics", Description: "List the topics that these credentials can see.", Mandatory: true}
	return r.JSON(http.StatusOK, ConnectionTest{serviceType, serviceType + connectionTestSuffix, []ConnectionTestStep{step}})
}
