package viewsql

import (
	"errors"
	"strings"

	"github.com/alecthomas/participle/v2"
	"github.com/alecthomas/participle/v2/lexer"
)

const (
	nameCharacter = `[\pL\pM\pN_]`
	namePattern   = `[\pL_]` + nameCharacter + `*`
	quotedPattern = `"(?:[^"]|"")*"|` + "`[^`]*`"
	spacePattern  = `[\s\pZ\x{FEFF}]+|--[^\n]*|/\*(?s:.*?)\*/`
	// A wide name has a character beyond ASCII. It is tried before the keywords,
	// because \b knows only ASCII and would find NOT in notícia.
	wideLetter      = `[^\PL[:ascii:]]`
	wideNamePattern = `(?:` + wideLetter + `|[A-Za-z_]\w*(?:` + wideLetter + `|\pM|[^\PN[:ascii:]]))` + nameCharacter + `*`
	// Words that only other statements use are reserved too, so that such a
	// statement is refused at that word and not read as a field or an alias.
	keywordPattern = `(?i:SELECT|WHERE|AS|AND|OR|NOT|IN|BETWEEN|LIKE|ILIKE|REGEXP|RLIKE|ESCAPE|IS|NULL|TRUE|FALSE|CASE|WHEN|THEN|ELSE|END|DISTINCT)\b`
)

// Topic and header names often hold dots and dashes, so each is one token.
var sqlLexer = lexer.MustStateful(lexer.Rules{
	"Root": {
		{Name: "space", Pattern: spacePattern},
		{Name: "WideName", Pattern: wideNamePattern},
		{Name: "From", Pattern: `(?i:FROM)\b`, Action: lexer.Push("Source")},
		{Name: "Keyword", Pattern: keywordPattern},
		{Name: "Header", Pattern: `(?i:record\.headers?)\.` + nameCharacter + `+(?:[.-]` + nameCharacter + `+)*`},
		{Name: "Number", Pattern: `(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][-+]?\d+)?`},
		{Name: "Name", Pattern: namePattern},
		{Name: "Member", Pattern: `\.` + namePattern},
		{Name: "Quoted", Pattern: quotedPattern},
		{Name: "String", Pattern: `'(?:[^']|'')*'`},
		{Name: "Symbol", Pattern: `<>|!=|<=|>=|\|\||[-+*/%=<>(),.;$\[\]]`},
	},
	"Source": {
		{Name: "space", Pattern: spacePattern},
		{Name: "Quoted", Pattern: quotedPattern, Action: lexer.Pop()},
		{Name: "Topic", Pattern: `[\w.-]+`, Action: lexer.Pop()},
	},
})

var sqlParser = participle.MustBuild[selectNode](participle.Lexer(sqlLexer), participle.CaseInsensitive("Keyword", "From"))

type selectNode struct {
	Star    bool          `parser:"'SELECT':Keyword ( @'*'"`
	Columns []*columnNode `parser:"| @@ (',' @@)* )"`
	Source  sourceNode    `parser:"From @@"`
	Where   *expression   `parser:"('WHERE':Keyword @@)? ';'?"`
}

type sourceNode struct {
	Pos  lexer.Position
	Name string `parser:"@(Topic | Quoted)"`
}

type columnNode struct {
	Pos   lexer.Position
	Value *expression `parser:"@@"`
	Alias string      `parser:"('AS':Keyword @(Name | WideName | Quoted))?"`
}

type expression struct {
	Pos    lexer.Position
	Tokens []lexer.Token
	Or     []*conjunction `parser:"@@ ('OR':Keyword @@)*"`
}

type conjunction struct {
	And []*negation `parser:"@@ ('AND':Keyword @@)*"`
}

type negation struct {
	Pos  lexer.Position
	Nots []string   `parser:"@'NOT':Keyword*"`
	Test *predicate `parser:"@@"`
}

type predicate struct {
	Pos     lexer.Position
	Left    *sum        `parser:"@@"`
	Compare *comparison `parser:"( @@"`
	Is      *isTest     `parser:"| 'IS':Keyword @@"`
	Not     bool        `parser:"| @'NOT':Keyword?"`
	In      []*sum      `parser:"  ( 'IN':Keyword '(' @@ (',' @@)* ')'"`
	Between []*sum      `parser:"  | 'BETWEEN':Keyword @@ 'AND':Keyword @@"`
	Match   *matchTest  `parser:"  | @@ ) )?"`
}

type comparison struct {
	Op    string `parser:"@('=' | '<>' | '!=' | '<=' | '>=' | '<' | '>')"`
	Right *sum   `parser:"@@"`
}

type isTest struct {
	Not  bool   `parser:"@'NOT':Keyword?"`
	What string `parser:"@('NULL':Keyword | 'TRUE':Keyword | 'FALSE':Keyword)"`
}

type matchTest struct {
	Pos     lexer.Position
	Op      string `parser:"@('LIKE':Keyword | 'ILIKE':Keyword | 'REGEXP':Keyword | 'RLIKE':Keyword)"`
	Pattern string `parser:"@String"`
	Escape  string `parser:"('ESCAPE':Keyword @String)?"`
}

type sum struct {
	Pos   lexer.Position
	First *product   `parser:"@@"`
	Ops   []string   `parser:"( @('+' | '-' | '||')"`
	Rest  []*product `parser:"  @@ )*"`
}

type product struct {
	Pos   lexer.Position
	First *operand   `parser:"@@"`
	Ops   []string   `parser:"( @('*' | '/' | '%')"`
	Rest  []*operand `parser:"  @@ )*"`
}

type operand struct {
	Pos     lexer.Position
	Signs   []string    `parser:"@('-' | '+')*"`
	Number  string      `parser:"( @Number"`
	String  string      `parser:"| @String"`
	Keyword string      `parser:"| @('NULL':Keyword | 'TRUE':Keyword | 'FALSE':Keyword)"`
	Header  string      `parser:"| @Header"`
	Case    *caseNode   `parser:"| 'CASE':Keyword @@"`
	Group   *expression `parser:"| '(' @@ ')'"`
	Named   *namedNode  `parser:"| @@ )"`
}

type caseNode struct {
	Subject *expression   `parser:"@@?"`
	Whens   []*expression `parser:"( 'WHEN':Keyword @@"`
	Thens   []*expression `parser:"  'THEN':Keyword @@ )+"`
	Else    *expression   `parser:"('ELSE':Keyword @@)? 'END':Keyword"`
}

// namedNode is whatever starts with a name: a call, DATE '…' or a path.
type namedNode struct {
	Name    string        `parser:"@(Name | WideName | Quoted | '$')"`
	Call    bool          `parser:"( @'('"`
	Args    []*expression `parser:"  (@@ (',' @@)*)? ')'"`
	Literal string        `parser:"| @String"`
	Steps   []*stepNode   `parser:"| @@+ )?"`
}

type stepNode struct {
	Member string `parser:"  @Member"`
	Quoted string `parser:"| '.' @Quoted | '[' ( @(String | Quoted)"`
	Index  string `parser:"| @Number ) ']'"`
}

func parse(statement string) (*selectNode, error) {
	if len(statement) > MaxStatementBytes {
		return nil, errorAt(lexer.Position{Line: 1, Column: 1}, "the statement has %d bytes; the limit is %d", len(statement), MaxStatementBytes)
	}
	tokens, err := sqlParser.Lex("", strings.NewReader(statement))
	if err != nil {
		return nil, located(err)
	}
	if err := checkNesting(tokens); err != nil {
		return nil, err
	}
	tree, err := sqlParser.ParseString("", statement)
	if err != nil {
		return nil, located(err)
	}
	return tree, nil
}

// checkNesting runs before the parser, whose recursion has no limit of its own.
func checkNesting(tokens []lexer.Token) error {
	depth := 0
	for _, token := range tokens {
		switch strings.ToUpper(token.Value) {
		case "(", "CASE":
			depth++
		case ")", "END":
			depth--
		}
		if depth > MaxNesting {
			return errorAt(token.Pos, "parentheses and CASE nest more than %d deep", MaxNesting)
		}
	}
	return nil
}

// located restates a parser's error without the names of the grammar's types.
func located(err error) error {
	if unexpected, ok := errors.AsType[*participle.UnexpectedTokenError](err); ok {
		const form = "a view is SELECT columns FROM topic [WHERE condition]"
		if unexpected.Unexpected.EOF() {
			return errorAt(unexpected.Position(), "the statement ends too early; %s", form)
		}
		return errorAt(unexpected.Position(), "unexpected %.40q; %s", unexpected.Unexpected.Value, form)
	}
	if failure, ok := errors.AsType[participle.Error](err); ok {
		return errorAt(failure.Position(), "%s", strings.TrimPrefix(failure.Message(), "lexer: "))
	}
	return err
}

// unquote gives the content of a String or Quoted token, and any other as it is.
func unquote(token string) string {
	if token == "" || !strings.Contains("'\"`", token[:1]) {
		return token
	}
	quote := token[:1]
	return strings.ReplaceAll(token[1:len(token)-1], quote+quote, quote)
}
