package integrations_test

import (
	"maps"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"tarn/domain"
)

// newGlue checks what moto does not: the access key, VersionId and SkipArchive.
func newGlue(t *testing.T) *standIn {
	s := newStandIn(t, domain.GlueCatalog)
	s.handle("POST /", func(r *http.Request, body object) (int, any) {
		if !strings.Contains(r.Header.Get("Authorization"), "Credential="+accessKey+"/") {
			return glueError("UnrecognizedClientException")
		}
		return s.answerGlue(strings.TrimPrefix(r.Header.Get("X-Amz-Target"), "AWSGlue."), body)
	})
	return s
}

func glueError(code string) (int, any) {
	return http.StatusBadRequest, object{"__type": code, "Message": "from the stand-in"}
}

func (s *standIn) answerGlue(operation string, body object) (int, any) {
	input, _ := body["TableInput"].(object)
	database := text(body, "DatabaseName")
	name := strings.ToLower(database + "." + text(body, "Name") + text(input, "Name"))
	table, exists := s.tables[name]
	switch {
	case operation == "GetDatabase" && s.namespaces[text(body, "Name")]:
	case operation == "CreateDatabase":
		s.namespaces[text(body, "DatabaseInput", "Name")] = true
	case operation == "GetTable" && exists:
		reply, parameters := object{}, object{}
		maps.Copy(reply, table.Stored)
		stored, _ := reply["Parameters"].(object)
		maps.Copy(parameters, stored)
		parameters["metadata_location"] = table.Metadata
		reply["Parameters"], reply["VersionId"] = parameters, strconv.Itoa(table.Version)
		return http.StatusOK, object{"Table": reply}
	case operation == "DeleteTable" && exists:
		s.drop(name)
	case operation == "CreateTable" && exists:
		return glueError("AlreadyExistsException")
	case operation == "UpdateTable" && exists && body["SkipArchive"] != true:
		return glueError("ResourceNumberLimitExceededException")
	case operation == "UpdateTable" && exists && body["VersionId"] != nil && body["VersionId"] != strconv.Itoa(table.Version):
		return glueError("ConcurrentModificationException")
	case operation == "UpdateTable" && exists, operation == "CreateTable" && s.namespaces[database]:
		s.write(name, listed{Location: text(input, "StorageDescriptor", "Location"), Metadata: text(input, "Parameters", "metadata_location"), Stored: input})
	default:
		return glueError("EntityNotFoundException")
	}
	return http.StatusOK, object{}
}
