// Package protobuf compiles Protobuf messages into programs that decode straight to columns.
package protobuf

import (
	"errors"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"

	"tarn/internal/registry"
)

// File is a parsed Protobuf schema. It is not safe for concurrent use.
type File struct {
	// numberings holds the two ways to index nested messages, the likelier first. Serializers count maps'
	// entries if the schema that they hold spells those out, and a registry may have rewritten it since.
	numberings [2][]*entry
	types      map[protoreflect.FullName]*messageType
	messages   map[protoreflect.FullName]*Message
}

// entry is a message as indexes reach it. Its Message is made when a record first names it.
type entry struct {
	descriptor protoreflect.MessageDescriptor
	nested     []*entry
	message    *Message
}

// Parse parses a schema that has at least one message.
func Parse(source *registry.Schema) (*File, error) {
	file, spelledOut, err := link(source)
	if err != nil {
		return nil, err
	}
	if file.Messages().Len() == 0 || file.Messages().Get(0).IsMapEntry() {
		return nil, errors.New("the Protobuf schema has no message")
	}
	return &File{
		numberings: [2][]*entry{entries(file.Messages(), spelledOut), entries(file.Messages(), !spelledOut)},
		types:      map[protoreflect.FullName]*messageType{}, messages: map[protoreflect.FullName]*Message{},
	}, nil
}

// entries has nil for each map's entry that counts.
func entries(messages protoreflect.MessageDescriptors, countMaps bool) []*entry {
	var list []*entry
	for i := range messages.Len() {
		if message := messages.Get(i); !message.IsMapEntry() {
			list = append(list, &entry{descriptor: message, nested: entries(message.Messages(), countMaps)})
		} else if countMaps {
			list = append(list, nil)
		}
	}
	return list
}

// First returns the schema's first message.
func (f *File) First() *Message { return f.message(f.numberings[0][0]) }

var errIndexes = errors.New("its message indexes name no message of its schema")

// Indexed returns the message that data starts by naming, and the rest of data.
func (f *File) Indexed(data []byte) (*Message, []byte, error) {
	for _, top := range f.numberings {
		if found, pos := follow(top, data); pos >= 0 {
			return f.message(found), data[pos:], nil
		}
	}
	return nil, nil, errIndexes
}

// follow reads a count and that many indexes, all zigzag varints. A count of zero means the first message.
func follow(level []*entry, data []byte) (*entry, int) {
	count, pos := readVarint(data, 0)
	found := level[0]
	for left := protowire.DecodeZigZag(count); left != 0 && pos >= 0; left-- {
		var index uint64
		if index, pos = readVarint(data, pos); index&1 != 0 || index/2 >= uint64(len(level)) || level[index/2] == nil {
			return nil, -1
		}
		found = level[index/2]
		level = found.nested
	}
	return found, pos
}

func (f *File) message(e *entry) *Message {
	if e.message == nil {
		name := e.descriptor.FullName()
		if f.messages[name] == nil {
			f.messages[name] = newMessage(f.typeOf(e.descriptor))
		}
		e.message = f.messages[name]
	}
	return e.message
}
