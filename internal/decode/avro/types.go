package avro

import (
	"tarn/internal/column"
	"tarn/internal/decode/shape"
)

const (
	uuidSize     = 16
	durationSize = 12
)

type annotation struct {
	wire    wire
	logical string
}

var logicalTypes = map[annotation]shape.Type{
	{wireInt, "date"}:                    {Kind: column.Date},
	{wireInt, "time-millis"}:             {Kind: column.String, Logical: shape.TimeMillis},
	{wireLong, "time-micros"}:            {Kind: column.String, Logical: shape.TimeMicros},
	{wireLong, "timestamp-millis"}:       {Kind: column.TimestampTZ, Logical: shape.Millis},
	{wireLong, "timestamp-micros"}:       {Kind: column.TimestampTZ},
	{wireLong, "timestamp-nanos"}:        {Kind: column.TimestampTZ, Logical: shape.Nanos},
	{wireLong, "local-timestamp-millis"}: {Kind: column.Timestamp, Logical: shape.Millis},
	{wireLong, "local-timestamp-micros"}: {Kind: column.Timestamp},
	{wireLong, "local-timestamp-nanos"}:  {Kind: column.Timestamp, Logical: shape.Nanos},
	{wireBytes, "big-decimal"}:           {Kind: column.String, Logical: shape.VariableDecimal},
}

// leafType applies a logical type. As the specification says, one that is unknown or misplaced is ignored.
func (n *node) leafType(plain column.Kind) shape.Type {
	name, _ := n.Props["connect.name"].(string)
	parameters, _ := n.Props["connect.parameters"].(map[string]any)
	if name == "" && n.wire == wireRecord {
		name = n.fullName()
	}
	if named, ok := shape.Named(name, plain, parameters); ok && n.wire != wireEnum && (plain != column.Struct || n.isScaleAndValue()) {
		return named
	}
	if logical, ok := logicalTypes[annotation{n.wire, n.LogicalType}]; ok {
		return logical
	}
	switch {
	case plain == column.Binary && n.LogicalType == "decimal" && n.Precision > 0:
		return shape.Decimal(n.Precision, n.Scale)
	case n.wire == wireFixed && n.LogicalType == "uuid" && n.Size == uuidSize:
		return shape.Type{Kind: column.String}
	case n.wire == wireFixed && n.LogicalType == "duration" && n.Size == durationSize:
		long := shape.Type{Kind: column.Long}
		return shape.Type{Kind: column.Struct, Members: []shape.Member{
			{Name: "months", Type: long}, {Name: "days", Type: long}, {Name: "milliseconds", Type: long},
		}}
	default:
		return shape.Type{Kind: plain}
	}
}

func (n *node) isScaleAndValue() bool {
	return n.wire == wireRecord && len(n.Fields) == 2 && n.Fields[0].Type.Type == "int" && n.Fields[1].Type.Type == "bytes"
}

func (n *node) typeOf(expansion *shape.Expansion[*node]) shape.Type {
	if n.wire < wireRecord || n.leaf.Logical == shape.VariableDecimal {
		return n.leaf
	}
	if n.wire == wireUnion {
		switch branches := n.valueBranches(); len(branches) {
		case 0:
			return shape.Type{}
		case 1:
			return n.children[branches[0]].typeOf(expansion)
		}
	}
	return expansion.Nested(n, len(n.children), func() shape.Type {
		switch n.wire {
		case wireArray:
			return shape.ListOf(n.children[0].typeOf(expansion))
		case wireMap:
			return shape.MapOf(shape.Type{Kind: column.String}, n.children[0].typeOf(expansion))
		case wireUnion:
			return n.unionType(expansion)
		default:
			t := shape.Type{Kind: column.Struct}
			for i := range n.Fields {
				field := &n.Fields[i]
				t.Members = append(t.Members, shape.Member{
					Name: field.Name, Doc: field.Doc, Aliases: field.Aliases, Type: n.children[i].typeOf(expansion),
				})
			}
			return t
		}
	})
}

func (n *node) unionType(expansion *shape.Expansion[*node]) shape.Type {
	t := shape.Type{Kind: column.Struct}
	uses := map[string]int{}
	for _, branch := range n.children {
		uses[branch.branchName()]++
	}
	for _, i := range n.valueBranches() {
		branch := n.children[i]
		member := shape.Member{Name: branch.branchName(), Type: branch.typeOf(expansion)}
		if branch.isNamed() {
			// The full name keeps a branch on its column when another namespace brings the same short name.
			if member.Number = branch.fullName(); uses[member.Name] > 1 {
				member.Name = member.Number
			}
		}
		for _, alias := range branch.Aliases {
			member.Aliases = append(member.Aliases, shortName(alias))
		}
		t.Members = append(t.Members, member)
	}
	return t
}
