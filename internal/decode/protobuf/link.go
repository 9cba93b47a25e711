package protobuf

import (
	"context"
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"tarn/internal/registry"
)

const rootPath = "<schema>"

// Link parses a schema and its references, each .proto text or a descriptor in base64. It reads no file.
func Link(source *registry.Schema) (protoreflect.FileDescriptor, error) {
	file, _, err := link(source)
	return file, err
}

// link also reports whether the schema spells out its maps' entries as messages.
func link(source *registry.Schema) (file protoreflect.FileDescriptor, spelledOut bool, err error) {
	root, err := parseFile(rootPath, source.Text)
	if err != nil {
		return nil, false, fmt.Errorf("parse the Protobuf schema: %w", err)
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(
		protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
			if path == rootPath {
				return root, nil
			}
			// A registered copy of a built-in file would clash with the one that other built-in files import.
			found, err := builtIn(path)
			if at := slices.IndexFunc(source.References, func(r registry.Reference) bool { return r.Name == path }); at >= 0 && err != nil {
				return parseFile(path, source.References[at].Text)
			}
			return found, err
		}))}
	files, err := compiler.Compile(context.Background(), rootPath)
	if err == nil {
		file, err = validated(files[0], &protoregistry.Files{})
	}
	if err != nil {
		return nil, false, fmt.Errorf("parse the Protobuf schema: %w", err)
	}
	return file, root.Proto != nil, nil
}

// validated rebuilds a file with the runtime's checks, because the compiler trusts descriptors that it did not parse.
func validated(file protoreflect.FileDescriptor, files *protoregistry.Files) (protoreflect.FileDescriptor, error) {
	if done, err := files.FindFileByPath(file.Path()); err == nil {
		return done, nil
	}
	for i := range file.Imports().Len() {
		if _, err := validated(file.Imports().Get(i).FileDescriptor, files); err != nil {
			return nil, err
		}
	}
	rebuilt, err := protodesc.NewFile(protodesc.ToFileDescriptorProto(file), files)
	if err != nil {
		return nil, err
	}
	return rebuilt, files.RegisterFile(rebuilt)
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
	result, err := parser.ResultFromAST(tree, false, faults)
	if err != nil {
		return protocompile.SearchResult{}, err
	}
	if file = result.FileDescriptorProto(); adoptMapEntries(nil, file.GetMessageType()) {
		return protocompile.SearchResult{Proto: file}, nil
	}
	return protocompile.SearchResult{AST: tree}, nil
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

// adoptMapEntries takes `option map_entry = true`, which Confluent's registry prints and compilers refuse,
// and reports whether there was any. A message that is not named as a map's entry stays an ordinary one.
func adoptMapEntries(fields []*descriptorpb.FieldDescriptorProto, messages []*descriptorpb.DescriptorProto) (found bool) {
	for _, message := range messages {
		found = adoptMapEntries(message.GetField(), message.GetNestedType()) || found
		options := message.GetOptions().GetUninterpretedOption()
		at := slices.IndexFunc(options, func(option *descriptorpb.UninterpretedOption) bool {
			return len(option.GetName()) == 1 && option.GetName()[0].GetNamePart() == "map_entry"
		})
		if at < 0 {
			continue
		}
		found = true
		message.Options.MapEntry = new(options[at].GetIdentifierValue() == "true" && slices.ContainsFunc(fields, func(field *descriptorpb.FieldDescriptorProto) bool {
			return strings.EqualFold(strings.ReplaceAll(field.GetName(), "_", "")+"Entry", message.GetName())
		}))
		message.Options.UninterpretedOption = slices.Delete(options, at, at+1)
	}
	return found
}
