package kafkarest

import (
	"net/http"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"tarn/domain"
	"tarn/internal/api"
	"tarn/internal/api/topicadmin"
)

type configChange struct {
	Name      string  `json:"name"`
	Value     *string `json:"value,omitempty"`
	Operation string  `json:"operation,omitempty"`
}

type alterRequest struct {
	Data         []configChange `json:"data"`
	ValidateOnly bool           `json:"validate_only,omitempty"`
}

type configReply struct {
	Kind        string     `json:"kind"`
	Metadata    metadata   `json:"metadata"`
	ClusterID   string     `json:"cluster_id"`
	TopicName   string     `json:"topic_name"`
	Name        string     `json:"name"`
	Value       *string    `json:"value"`
	IsDefault   bool       `json:"is_default"`
	IsReadOnly  bool       `json:"is_read_only"`
	IsSensitive bool       `json:"is_sensitive"`
	Source      string     `json:"source"`
	Synonyms    []struct{} `json:"synonyms"`
}

func readConfigs(changes []configChange) (domain.TopicChange, error) {
	change := domain.TopicChange{Configs: map[string]*string{}}
	for _, config := range changes {
		switch strings.ToUpper(config.Operation) {
		case "", "SET":
			change.Configs[config.Name] = config.Value
		case "DELETE":
			change.Configs[config.Name] = nil
		default:
			return change, domain.InvalidField("operation", "operation must be SET or DELETE, not %q", config.Operation)
		}
	}
	return change, nil
}

func listConfigs(call topicadmin.Call) error {
	_, settings, err := look(call)
	if err != nil {
		return err
	}
	// Terraform would read an empty list as settings that have been removed.
	if len(settings) == 0 {
		return api.Errorf(http.StatusServiceUnavailable, "Kafka cannot describe topic %q just now", call.Name)
	}
	reply := collection[configReply]{Kind: "KafkaTopicConfigList", Metadata: metadata{Self: locate(call, call.Name, "").Self + "/configs"}}
	for _, setting := range settings {
		reply.Data = append(reply.Data, configReply{
			Kind: "KafkaTopicConfig", Metadata: locate(call, call.Name, setting.Name), ClusterID: call.Cluster.ID, TopicName: call.Name,
			Name: setting.Name, Value: setting.Value, IsDefault: setting.Source == kmsg.ConfigSourceDefaultConfig,
			IsReadOnly: setting.ReadOnly, IsSensitive: setting.IsSensitive, Source: setting.Source.String(), Synonyms: []struct{}{},
		})
	}
	slices.SortFunc(reply.Data, func(a, b configReply) int { return strings.Compare(a.Name, b.Name) })
	return call.Request.JSON(http.StatusOK, reply)
}

func alterConfigs(call topicadmin.Call) error {
	var body alterRequest
	if err := call.Request.Decode(&body); err != nil {
		return err
	}
	change, err := readConfigs(body.Data)
	if err != nil {
		return err
	}
	call.DryRun = body.ValidateOnly
	result, err := call.Update(change, nil, false)
	return finish(call, result, err, func() error { return call.Request.Empty(http.StatusNoContent) })
}
