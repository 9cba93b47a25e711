package fields

import (
	"cmp"
	"encoding/base64"
	"os"
	"strings"
	"unicode"

	"github.com/bufbuild/protocompile"
	"github.com/bufbuild/protocompile/parser"
	"github.com/bufbuild/protocompile/reporter"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"tarn/domain"
	"tarn/internal/registry"
)

var protobufTypes = map[string]string{
	"TYPE_DOUBLE": "DOUBLE", "TYPE_FLOAT": "FLOAT", "TYPE_BOOL": "BOOLEAN", "TYPE_STRING": "STRING", "TYPE_BYTES": "BYTES",
	"TYPE_INT32": "INT", "TYPE_INT64": "INT", "TYPE_UINT32": "INT", "TYPE_UINT64": "INT", "TYPE_SINT32": "INT", "TYPE_SINT64": "INT",
	"TYPE_FIXED32": "FIXED", "TYPE_FIXED64": "FIXED", "TYPE_SFIXED32": "FIXED", "TYPE_SFIXED64": "FIXED",
	"TYPE_ENUM": "ENUM", "TYPE_GROUP": typeUnion, "TYPE_MESSAGE": typeRecord,
}

var standardImports = protocompile.WithStandardImports(protocompile.ResolverFunc(func(string) (protocompile.SearchResult, error) {
	return protocompile.SearchResult{}, os.ErrNotExist
}))

// protobufSchema is not linked, so that a missing import costs only the fields that need it.
type protobufSchema struct {
	budget
	// Each is by full name, with a leading dot.
	messages map[string]*descriptorpb.DescriptorProto
	enums    map[string]bool
	open     map[string]bool
	imported map[string]bool
}

func deriveProtobuf(topic, text string, references []registry.Reference) []domain.MessageField {
	file := parseProtobuf(text)
	if len(file.GetMessageType()) == 0 {
		return nil
	}
	s := &protobufSchema{
		messages: map[string]*descriptorpb.DescriptorProto{}, enums: map[string]bool{}, open: map[string]bool{}, imported: map[string]bool{},
	}
	for _, reference := range references {
		s.addFile(parseProtobuf(reference.Text))
	}
	s.addFile(file)
	root, wanted := file.GetMessageType()[0], lettersOf(topic)
	for _, message := range file.GetMessageType() {
		if lettersOf(message.GetName()) == wanted {
			root = message
			break
		}
	}
	return []domain.MessageField{s.message(root.GetName(), packageOf(file)+"."+root.GetName())}
}

// lettersOf makes address_book and AddressBook the same.
func lettersOf(name string) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// parseProtobuf takes .proto text, or a descriptor in base64 as some serializers register it. It returns nil for neither.
func parseProtobuf(text string) (file *descriptorpb.FileDescriptorProto) {
	// No text may stop a worker, whatever the parser makes of it.
	defer func() { _ = recover() }()
	if serialized, err := base64.StdEncoding.DecodeString(text); err == nil {
		if file = new(descriptorpb.FileDescriptorProto); proto.Unmarshal(serialized, file) != nil {
			return nil
		}
		return file
	}
	faults := reporter.NewHandler(nil)
	tree, err := parser.Parse("schema.proto", strings.NewReader(text), faults)
	if err != nil {
		return nil
	}
	result, err := parser.ResultFromAST(tree, false, faults)
	if err != nil {
		return nil
	}
	return result.FileDescriptorProto()
}

func packageOf(file *descriptorpb.FileDescriptorProto) string {
	return strings.TrimSuffix("."+file.GetPackage(), ".")
}

func (s *protobufSchema) addFile(file *descriptorpb.FileDescriptorProto) {
	for _, path := range file.GetDependency() {
		if standard, err := standardImports.FindFileByPath(path); err == nil && !s.imported[path] {
			s.imported[path] = true
			s.addFile(protodesc.ToFileDescriptorProto(standard.Desc))
		}
	}
	s.addTypes(packageOf(file), file.GetMessageType(), file.GetEnumType())
}

func (s *protobufSchema) addTypes(scope string, messages []*descriptorpb.DescriptorProto, enums []*descriptorpb.EnumDescriptorProto) {
	// Each full name repeats its scope, so a huge one would cost its length many times over.
	const longestScope = 512
	if len(scope) > longestScope {
		return
	}
	for _, enum := range enums {
		s.enums[scope+"."+enum.GetName()] = true
	}
	for _, message := range messages {
		name := scope + "." + message.GetName()
		s.messages[name] = message
		s.addTypes(name, message.GetNestedType(), message.GetEnumType())
	}
}

// resolve looks for a type from the innermost scope outwards, and returns its full name or "".
func (s *protobufSchema) resolve(scope, name string) string {
	if strings.HasPrefix(name, ".") {
		return name
	}
	for {
		if full := scope + "." + name; s.messages[full] != nil || s.enums[full] {
			return full
		}
		if scope == "" {
			return ""
		}
		scope = scope[:strings.LastIndex(scope, ".")]
	}
}

func (s *protobufSchema) message(fieldName, fullName string) domain.MessageField {
	return s.finish(domain.MessageField{Name: fieldName, DataType: typeRecord}, func() (fields []domain.MessageField) {
		if s.open[fullName] {
			return nil
		}
		s.open[fullName] = true
		defer delete(s.open, fullName)
		for _, field := range s.messages[fullName].GetField() {
			fields = append(fields, s.field(fullName, field))
		}
		return fields
	})
}

func (s *protobufSchema) field(scope string, field *descriptorpb.FieldDescriptorProto) domain.MessageField {
	dataType := typeUnknown
	// The parser gives a named type no kind.
	if field.Type != nil {
		dataType = cmp.Or(protobufTypes[field.GetType().String()], typeUnknown)
	}
	if dataType == typeUnknown || dataType == typeRecord {
		switch target := s.resolve(scope, field.GetTypeName()); {
		case s.messages[target] != nil:
			return s.message(field.GetName(), target)
		case s.enums[target]:
			dataType = "ENUM"
		}
	}
	return s.finish(domain.MessageField{Name: field.GetName(), DataType: dataType}, nil)
}
