// Package protobuf compiles Protobuf messages into programs that decode straight to columns.
package protobuf

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/descriptorpb"

	"tarn/internal/registry"
)

// File is a parsed Protobuf schema. It is not safe for concurrent use.
type File struct {
	top   []*entry
	types map[protoreflect.FullName]*messageType
}

// entry is a message as indexes reach it. Its Message is made when a record first names it.
type entry struct {
	descriptor protoreflect.MessageDescriptor
	nested     []*entry
	message    *Message
}

// Link parses a schema and its references, each .proto text or a descriptor in base64. It reads no file.
func Link(source *registry.Schema) (protoreflect.FileDescriptor, error) {
	const root = "<schema>"
	texts := map[string]string{root: source.Text}
	for _, reference := range source.References {
		texts[reference.Name] = reference.Text
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(
		protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
			// A registered copy of a built-in file would clash with the one that other built-in files import.
			found, err := builtIn(path)
			if text, ok := texts[path]; ok && err != nil {
				return parseFile(path, text)
			}
			return found, err
		}))}
	files, err := compiler.Compile(context.Background(), root)
	if err != nil {
		return nil, fmt.Errorf("parse the Protobuf schema: %w", err)
	}
	return files[0], nil
}

func parseFile(path, text string) (protocompile.SearchResult, error) {
	file := &descriptorpb.FileDescriptorProto{}
	if serialized, err := base64.StdEncoding.DecodeString(text); err == nil && proto.Unmarshal(serialized, file) == nil {
		file.Name = &path
		separateJSONNames(file.GetMessageType())
		return protocompile.SearchResult{Proto: file}, nil
	}
	faults := reporter.NewHandler(nil)
	tree, err := parser.Parse(path, strings.NewReader(text), faults)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	result, err := parser.ResultFromAST(tree, true, faults)
	return protocompile.SearchResult{ParseResult: result}, err
}

// separateJSONNames keeps the linker from seeing a clash in descriptors that have no JSON names, as Python's.
func separateJSONNames(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		for _, field := range message.GetField() {
			field.JsonName = new(strconv.Itoa(int(field.GetNumber())))
		}
		separateJSONNames(message.GetNestedType())
	}
}

// Parse parses a schema that has at least one message.
func Parse(source *registry.Schema) (*File, error) {
	file, err := Link(source)
	if err != nil {
		return nil, err
	}
	if file.Messages().Len() == 0 {
		return nil, errors.New("the Protobuf schema has no message")
	}
	return &File{top: entries(file.Messages()), types: map[protoreflect.FullName]*messageType{}}, nil
}

// entries leaves out the messages that stand for maps' entries, because serializers do not count them.
func entries(messages protoreflect.MessageDescriptors) []*entry {
	var list []*entry
	for i := range messages.Len() {
		if message := messages.Get(i); !message.IsMapEntry() {
			list = append(list, &entry{descriptor: message, nested: entries(message.Messages())})
		}
	}
	return list
}

var errIndexes = errors.New("its message indexes name no message of its schema")

// First returns the schema's first message.
func (f *File) First() *Message { return f.message(f.top[0]) }

// Indexed returns the message that data starts by naming, and the rest of data.
func (f *File) Indexed(data []byte) (*Message, []byte, error) {
	count, pos := readVarint(data, 0)
	found, level := f.top[0], f.top
	for left := protowire.DecodeZigZag(count); left != 0 && pos >= 0; left-- {
		var index uint64
		if index, pos = readVarint(data, pos); index&1 != 0 || index/2 >= uint64(len(level)) {
			return nil, nil, errIndexes
		}
		found = level[index/2]
		level = found.nested
	}
	if pos < 0 {
		return nil, nil, errIndexes
	}
	return f.message(found), data[pos:], nil
}

func (f *File) message(e *entry) *Message {
	if e.message == nil {
		e.message = newMessage(f.typeOf(e.descriptor))
	}
	return e.message
}
