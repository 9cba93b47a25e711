package gateway_test

import (
	"encoding/binary"
	"io"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// wire is a connection on which a test sends exactly the requests that it writes.
type wire struct {
	net.Conn
	last []byte // the latest response
}

func (f *fixture) dial() *wire {
	conn := must(net.Dial("tcp", f.addr))
	_ = conn.SetDeadline(time.Now().Add(patience))
	return &wire{Conn: conn}
}

func (f *fixture) login(user string) *wire {
	w := f.dial()
	w.do(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"})
	w.do(&kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("\x00" + user + "\x00secret")})
	return w
}

func encode(request kmsg.Request) []byte {
	return kmsg.NewRequestFormatter().AppendRequest(nil, request, 7)
}

func framed(body []byte) []byte {
	return append(binary.BigEndian.AppendUint32(nil, uint32(len(body))), body...)
}

// exchange reports false if the gateway hung up.
func (w *wire) exchange(frame []byte) bool {
	w.last = nil
	var size int32
	if _, err := w.Write(frame); err != nil {
		return false
	}
	if err := binary.Read(w, binary.BigEndian, &size); err != nil {
		if timeout, ok := err.(net.Error); ok && timeout.Timeout() { //nolint:errorlint // it is not wrapped
			panic("the gateway neither answered nor hung up")
		}
		return false
	}
	w.last = make([]byte, size)
	return must(io.ReadFull(w, w.last)) == int(size)
}

func (w *wire) do(request kmsg.Request) kmsg.Response {
	if !w.exchange(encode(request)) {
		panic("the gateway hung up on " + kmsg.NameForKey(request.Key()))
	}
	response, body := request.ResponseKind(), w.last[4:]
	if response.IsFlexible() && response.Key() != kmsg.ApiVersions.Int16() {
		body = body[1:]
	}
	if err := response.ReadFrom(body); err != nil {
		panic(err)
	}
	return response
}

func fetchRequest(topic string, offset int64) *kmsg.FetchRequest {
	request, partition := kmsg.NewPtrFetchRequest(), kmsg.NewFetchRequestTopicPartition()
	partition.FetchOffset, partition.PartitionMaxBytes = offset, 1<<20
	request.Version, request.MaxWaitMillis, request.MinBytes = 12, 500, 1
	request.Topics = []kmsg.FetchRequestTopic{{Topic: topic, Partitions: []kmsg.FetchRequestTopicPartition{partition}}}
	return request
}

// fetch reads partition 0 once, and returns the offset that a consumer would fetch next.
func (w *wire) fetch(topic string, offset int64) (kgo.FetchPartition, int64) {
	partition := &w.do(fetchRequest(topic, offset)).(*kmsg.FetchResponse).Topics[0].Partitions[0]
	return kgo.ProcessFetchPartition(kgo.ProcessFetchPartitionOpts{Offset: offset}, partition, kgo.DefaultDecompressor(), nil)
}
