package kafkabroker

import (
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// maxPartitions is Apache Kafka's limit for one request.
const maxPartitions = 10_000

var legalTopicName = regexp.MustCompile(`^[a-zA-Z0-9._-]{1,249}$`)

func refuse(code *kerr.Error, format string, args ...any) *refusal {
	return &refusal{code: code, message: fmt.Sprintf(format, args...)}
}

func checkNewTopic(t kmsg.CreateTopicsRequestTopic, brokers int) *refusal {
	switch {
	case !legalTopicName.MatchString(t.Topic) || t.Topic == "." || t.Topic == "..":
		return refuse(kerr.InvalidTopicException,
			"Topic name is invalid: use 1 to 249 ASCII letters, digits, '.', '_' and '-', and not '.' or '..' alone")
	case t.ReplicationFactor == 0 || t.ReplicationFactor < -1:
		return refuse(kerr.InvalidReplicationFactor, "Replication factor must be at least 1, or -1 for the default")
	case int(t.ReplicationFactor) > brokers:
		return refuse(kerr.InvalidReplicationFactor,
			"Replication factor %d cannot be reached with only %d broker(s)", t.ReplicationFactor, brokers)
	case t.NumPartitions == 0 || t.NumPartitions < -1:
		return refuse(kerr.InvalidPartitions, "Number of partitions must be at least 1, or -1 for the default")
	case t.NumPartitions > maxPartitions:
		return refuse(kerr.PolicyViolation, "Number of partitions must be at most %d", maxPartitions)
	}
	return firstRefusal(t.Configs, func(c kmsg.CreateTopicsRequestTopicConfig) *refusal {
		return checkConfig(c.Name, c.Value)
	})
}

func checkConfig(name string, value *string) *refusal {
	rule, known := topicConfigs[name]
	switch {
	case !known:
		return refuse(kerr.InvalidConfig, "Unknown topic config name: %s", name)
	case value == nil:
		return refuse(kerr.InvalidConfig, "Null value not supported for topic config %s", name)
	case !rule.allows(strings.TrimSpace(*value)):
		return refuse(kerr.InvalidConfig, "Invalid value %s for configuration %s: expected %s", *value, name, rule.expected)
	}
	return nil
}

type configRule struct {
	expected string
	allows   func(string) bool
}

// topicConfigs are the topic configs of Apache Kafka 4.4. Of those that it
// accepts, kfake acts on clean-up, retention, size and timestamp type only.
var topicConfigs = map[string]configRule{
	"cleanup.policy":                          listOf("compact", "delete"),
	"compression.gzip.level":                  gzipLevel,
	"compression.lz4.level":                   integer(1, 17),
	"compression.type":                        oneOf("uncompressed", "zstd", "lz4", "snappy", "gzip", "producer"),
	"compression.zstd.level":                  integer(-131072, 22),
	"delete.retention.ms":                     integer(0, math.MaxInt64),
	"errors.deadletterqueue.group.enable":     boolean,
	"file.delete.delay.ms":                    integer(0, math.MaxInt64),
	"flush.messages":                          integer(1, math.MaxInt64),
	"flush.ms":                                integer(0, math.MaxInt64),
	"follower.replication.throttled.replicas": throttledReplicas,
	"index.interval.bytes":                    integer(0, math.MaxInt32),
	"leader.replication.throttled.replicas":   throttledReplicas,
	"local.retention.bytes":                   integer(-2, math.MaxInt64),
	"local.retention.ms":                      integer(-2, math.MaxInt64),
	"max.compaction.lag.ms":                   integer(1, math.MaxInt64),
	"max.decompressed.message.bytes":          integer(1, math.MaxInt32-8),
	"max.message.bytes":                       integer(0, math.MaxInt32),
	"message.timestamp.after.max.ms":          integer(0, math.MaxInt64),
	"message.timestamp.before.max.ms":         integer(0, math.MaxInt64),
	"message.timestamp.type":                  oneOf("CreateTime", "LogAppendTime"),
	"min.cleanable.dirty.ratio":               ratio,
	"min.compaction.lag.ms":                   integer(0, math.MaxInt64),
	"min.insync.replicas":                     integer(1, math.MaxInt32),
	"preallocate":                             boolean,
	"remote.copy.lag.bytes":                   integer(-1, math.MaxInt64),
	"remote.copy.lag.ms":                      integer(-1, math.MaxInt64),
	"remote.log.copy.disable":                 boolean,
	"remote.log.delete.on.disable":            boolean,
	"remote.storage.enable":                   noTieredStorage,
	"retention.bytes":                         integer(math.MinInt64, math.MaxInt64),
	"retention.ms":                            integer(-1, math.MaxInt64),
	"segment.bytes":                           integer(1<<20, math.MaxInt32),
	"segment.index.bytes":                     integer(4, math.MaxInt32),
	"segment.jitter.ms":                       integer(0, math.MaxInt64),
	"segment.ms":                              integer(1, math.MaxInt64),
	"unclean.leader.election.enable":          boolean,
}

var (
	boolean           = pattern("true or false", `(?i)^(true|false)$`)
	noTieredStorage   = pattern("false, since this broker has no tiered storage", `(?i)^false$`)
	gzipLevel         = pattern("1 to 9, or -1", `^(-1|[1-9])$`)
	throttledReplicas = pattern("* or a list of partition:broker", `^(\*|\d+:\d+(\s*,\s*\d+:\d+)*)?$`)
	ratio             = configRule{"a number from 0 to 1", func(v string) bool {
		f, err := strconv.ParseFloat(v, 64)
		return err == nil && f >= 0 && f <= 1
	}}
)

func pattern(expected, expr string) configRule {
	return configRule{expected, regexp.MustCompile(expr).MatchString}
}

func integer(least, most int64) configRule {
	return configRule{fmt.Sprintf("a whole number from %d to %d", least, most), func(v string) bool {
		n, err := strconv.ParseInt(v, 10, 64)
		return err == nil && n >= least && n <= most
	}}
}

func oneOf(choices ...string) configRule {
	return configRule{"one of " + strings.Join(choices, ", "), func(v string) bool {
		return slices.Contains(choices, v)
	}}
}

func listOf(choices ...string) configRule {
	return configRule{"a list of " + strings.Join(choices, ", "), func(v string) bool {
		return v == "" || !slices.ContainsFunc(strings.Split(v, ","), func(item string) bool {
			return !slices.Contains(choices, strings.TrimSpace(item))
		})
	}}
}
