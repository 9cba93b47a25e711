// Package record holds a Kafka record as the rest of Tarn sees it: bytes and
// coordinates, with no Kafka library's types.
package record

// Record is one Kafka record. Its byte slices belong to the fetch that produced
// it; copy what must outlive that fetch. Never append to Value: its capacity
// takes in the records that follow, so that decoders can load past its end.
type Record struct {
	Offset        int64
	Timestamp     int64 // milliseconds since the epoch; negative when the producer sent none
	Partition     int32
	LeaderEpoch   int32
	LogAppendTime bool   // the broker, not the producer, set Timestamp
	Key           []byte // nil when absent
	Value         []byte // nil for a tombstone
	Headers       []Header
}

// Header is one record header. Keys may repeat, and Value is nil when absent.
type Header struct {
	Key   []byte
	Value []byte
}
