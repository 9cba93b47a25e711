package schemaregistry

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"strings"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
)

// parseProtobuf takes .proto text, or a descriptor in base64 as the Python and
// .NET serializers send it.
func parseProtobuf(text string, dependencies []dependency) error {
	const root = "<schema>"
	files := make(map[string]*descriptorpb.FileDescriptorProto)
	for _, d := range append(dependencies, dependency{name: root, text: text}) {
		file, err := protoFile(d)
		if err != nil {
			return err
		}
		files[d.name] = file
	}
	for _, file := range files {
		for _, path := range file.GetDependency() {
			// Confluent's registry has these built in, so clients send no reference
			// to them. Tarn has no copy to link against: such a schema is only parsed.
			if files[path] == nil && (strings.HasPrefix(path, "confluent/") || strings.HasPrefix(path, "google/type/")) {
				return nil
			}
		}
	}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(
		protocompile.ResolverFunc(func(path string) (protocompile.SearchResult, error) {
			if file := files[path]; file != nil {
				return protocompile.SearchResult{Proto: file}, nil
			}
			return protocompile.SearchResult{}, fmt.Errorf("import %q is not among the references", path)
		}))}
	_, err := compiler.Compile(context.Background(), root)
	return err
}

func protoFile(d dependency) (*descriptorpb.FileDescriptorProto, error) {
	if serialized, err := base64.StdEncoding.DecodeString(d.text); err == nil {
		file := new(descriptorpb.FileDescriptorProto)
		if err := proto.Unmarshal(serialized, file); err != nil {
			return nil, fmt.Errorf("%s is neither .proto text nor a descriptor: %w", d.name, err)
		}
		file.Name = &d.name
		fillJSONNames(file.GetMessageType())
		return file, nil
	}
	errs := reporter.NewHandler(nil)
	tree, err := parser.Parse(d.name, strings.NewReader(d.text), errs)
	if err != nil {
		return nil, err
	}
	result, err := parser.ResultFromAST(tree, true, errs)
	if err != nil {
		return nil, err
	}
	return result.FileDescriptorProto(), nil
}

// fillJSONNames gives each field a JSON name. Python's descriptors have none,
// which the linker would take for a clash.
func fillJSONNames(messages []*descriptorpb.DescriptorProto) {
	for _, message := range messages {
		for _, field := range message.GetField() {
			field.JsonName = cmp.Or(field.JsonName, field.Name)
		}
		fillJSONNames(message.GetNestedType())
	}
}
