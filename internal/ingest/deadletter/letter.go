// Package deadletter sends records that a table cannot take to a Kafka topic, in
// the envelope that Confluent's Tableflow and Flink use.
package deadletter

import (
	"bytes"
	"fmt"
	"strings"
	"time"

	"tarn/domain"
	"tarn/internal/record"
)

const schemaText = `{"type":"record","name":"DeadLetter","namespace":"tarn","fields":[
{"name":"error_timestamp","type":{"type":"long","logicalType":"timestamp-millis"}},
{"name":"error_code","type":"int"},
{"name":"error_reason","type":"string"},
{"name":"error_message","type":"string"},
{"name":"error_details","type":{"type":"map","values":"string"}},
{"name":"processor","type":"string"},
{"name":"statement_name","type":["null","string"],"default":null},
{"name":"affected_type","type":"string"},
{"name":"affected_catalog","type":["null","string"],"default":null},
{"name":"affected_database","type":["null","string"],"default":null},
{"name":"affected_name","type":["null","string"],"default":null},
{"name":"source_record","default":null,"type":["null",{"type":"record","name":"SourceRecord","fields":[
{"name":"topic","type":"string"},
{"name":"partition","type":"int"},
{"name":"offset","type":"long"},
{"name":"timestamp","type":["null",{"type":"long","logicalType":"timestamp-millis"}]},
{"name":"timestamp_type","type":"string"},
{"name":"headers","type":{"type":"map","values":["null","bytes"]}},
{"name":"key","type":["null","bytes"]},
{"name":"value","type":["null","bytes"]}]}]}]}`

const (
	badRecordCode = 1
	// envelopeBytes is roughly what a letter adds to its record.
	envelopeBytes = 512
)

// Letter is one bad record and why it is bad.
type Letter struct {
	At       time.Time         `avro:"error_timestamp"   json:"error_timestamp"`
	Code     int32             `avro:"error_code"        json:"error_code"`
	Reason   string            `avro:"error_reason"      json:"error_reason"`
	Message  string            `avro:"error_message"     json:"error_message"`
	Details  map[string]string `avro:"error_details"     json:"error_details"`
	By       string            `avro:"processor"         json:"processor"`
	Type     string            `avro:"affected_type"     json:"affected_type"`
	Database *string           `avro:"affected_database" json:"affected_database"`
	Name     *string           `avro:"affected_name"     json:"affected_name"`
	Source   *Source           `avro:"source_record"     json:"source_record"`
}

// Source is the bad record as it was produced.
type Source struct {
	Topic         string     `avro:"topic"          json:"topic"`
	Partition     int32      `avro:"partition"      json:"partition"`
	Offset        int64      `avro:"offset"         json:"offset"`
	Timestamp     *time.Time `avro:"timestamp"      json:"timestamp"`
	TimestampType string     `avro:"timestamp_type" json:"timestamp_type"`
	// Headers holds the last value of a repeated key.
	Headers map[string]*[]byte `avro:"headers" json:"headers"`
	Key     *[]byte            `avro:"key"     json:"key"`
	Value   *[]byte            `avro:"value"   json:"value"`
}

// New copies a record into a letter.
func New(table domain.TableIdentity, r *record.Record, cause string) Letter {
	source := &Source{
		Topic: table.Topic, Partition: r.Partition, Offset: r.Offset, TimestampType: "CREATE_TIME",
		Headers: map[string]*[]byte{}, Key: optional(r.Key), Value: optional(r.Value),
	}
	if r.LogAppendTime {
		source.TimestampType = "LOG_APPEND_TIME"
	}
	const lastYear = 9999 // that JSON can carry
	if at := time.UnixMilli(r.Timestamp).UTC(); r.Timestamp >= 0 && at.Year() <= lastYear {
		source.Timestamp = &at
	}
	for _, header := range r.Headers {
		source.Headers[strings.ToValidUTF8(string(header.Key), "\uFFFD")] = optional(header.Value)
	}
	return Letter{
		At: time.Now().UTC(), Code: badRecordCode, Reason: "BAD_RECORD", Message: cause,
		Details: map[string]string{"table_id": table.ID}, By: "TARN", Type: "TABLE",
		Database: &table.Cluster, Name: &table.Topic, Source: source,
	}
}

func optional(data []byte) *[]byte {
	if data == nil {
		return nil
	}
	return new(bytes.Clone(data))
}

// Size is roughly the memory that the letter holds.
func (l *Letter) Size() int {
	size := envelopeBytes
	add := func(data *[]byte) {
		if data != nil {
			size += len(*data)
		}
	}
	add(l.Source.Key)
	add(l.Source.Value)
	for _, value := range l.Source.Headers {
		add(value)
	}
	return size
}

// key is the same for every copy of a letter, since a crash can repeat one.
func (l *Letter) key() []byte {
	return fmt.Appendf(nil, "%s/%d/%d", l.Source.Topic, l.Source.Partition, l.Source.Offset)
}
