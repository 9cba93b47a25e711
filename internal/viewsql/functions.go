package viewsql

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"maps"
	"math"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/alecthomas/participle/v2/lexer"
)

// function is a built-in. Unless it sets lazy, it gives NULL if any argument is NULL.
type function struct {
	minArgs, maxArgs int
	result           kind
	apply            func(e *Evaluator, args []value) (value, error)
	lazy             func(e *Evaluator, args []expr) (value, error)
}

const anyNumber = math.MaxInt

var functions = map[string]function{
	"ABS":       {minArgs: 1, maxArgs: 1, result: kindNumber, apply: absolute},
	"COALESCE":  {minArgs: 1, maxArgs: anyNumber, lazy: coalesce},
	"CONCAT":    {minArgs: 1, maxArgs: anyNumber, result: kindText, apply: concat},
	"LENGTH":    {minArgs: 1, maxArgs: 1, result: kindNumber, apply: length},
	"LOWER":     textFunction(bytes.ToLower),
	"NULLIF":    {minArgs: 2, maxArgs: 2, lazy: nullIf},
	"SHA256":    textFunction(hexDigest),
	"SUBSTR":    {minArgs: 2, maxArgs: 3, result: kindText, apply: substring},
	"SUBSTRING": {minArgs: 2, maxArgs: 3, result: kindText, apply: substring},
	"TRIM":      textFunction(bytes.TrimSpace),
	"UPPER":     textFunction(bytes.ToUpper),
}

func (c *compiler) call(pos lexer.Position, name string, args []expr) expr {
	f, known := functions[strings.ToUpper(name)]
	switch {
	case !known:
		return c.fail(pos, "unknown function %.40s; there are %s", name, strings.Join(slices.Sorted(maps.Keys(functions)), ", "))
	case len(args) < f.minArgs:
		return c.fail(pos, "%s takes at least %d argument(s)", name, f.minArgs)
	case len(args) > f.maxArgs:
		return c.fail(pos, "%s takes at most %d argument(s)", name, f.maxArgs)
	case f.lazy != nil:
		return c.derive(pos, f.result, func(e *Evaluator) (value, error) { return f.lazy(e, args) }, args...)
	default:
		return c.strictCall(pos, f, args)
	}
}

func (c *compiler) strictCall(pos lexer.Position, f function, args []expr) expr {
	return c.derive(pos, f.result, func(e *Evaluator) (value, error) {
		base := len(e.arguments)
		defer func() { e.arguments = e.arguments[:base] }()
		for i := range args {
			v, err := args[i].eval(e)
			if err != nil || v.kind == kindNull {
				return value{}, err
			}
			e.arguments = append(e.arguments, v)
		}
		return f.apply(e, e.arguments[base:])
	}, args...)
}

func textFunction(change func([]byte) []byte) function {
	return function{minArgs: 1, maxArgs: 1, result: kindText, apply: func(e *Evaluator, args []value) (value, error) {
		changed := change(args[0].asText())
		return textValue(changed), e.spend(len(changed))
	}}
}

func hexDigest(text []byte) []byte {
	digest := sha256.Sum256(text)
	return hex.AppendEncode(nil, digest[:])
}

func concat(e *Evaluator, args []value) (value, error) {
	var joined []byte
	for i := range args {
		text := args[i].asText()
		if err := e.spend(len(text)); err != nil {
			return value{}, err
		}
		joined = append(joined, text...)
	}
	return textValue(joined), nil
}

func length(_ *Evaluator, args []value) (value, error) {
	return intValue(int64(utf8.RuneCount(args[0].asText()))), nil
}

func absolute(_ *Evaluator, args []value) (value, error) {
	n, err := args[0].asNumber()
	if err == nil && n.compare(number{}) < 0 {
		n, err = number{}.calculate('-', n)
	}
	return numberValue(n), err
}

// substring counts characters from 1, or from the end if the start is negative.
func substring(_ *Evaluator, args []value) (value, error) {
	span := [2]int64{0, math.MaxInt32}
	for i := range args[1:] {
		n, err := args[i+1].asNumber()
		if err != nil {
			return value{}, err
		}
		if span[i], err = n.decimal().Int64(); err != nil || span[i] < math.MinInt32 || span[i] > math.MaxInt32 {
			return value{}, recordErrorf("SUBSTR takes whole numbers of up to 32 bits")
		}
	}
	text, skip := args[0].asText(), span[0]-1
	if span[0] < 0 {
		skip = int64(utf8.RuneCount(text)) + span[0]
	}
	start := prefixLength(text, skip)
	return textValue(text[start:max(start, prefixLength(text, skip+span[1]))]), nil
}

// prefixLength is the size in bytes of text's first characters.
func prefixLength(text []byte, characters int64) int {
	end := 0
	for ; characters > 0 && end < len(text); characters-- {
		_, size := utf8.DecodeRune(text[end:])
		end += size
	}
	return end
}

func coalesce(e *Evaluator, args []expr) (value, error) {
	for i := range args {
		if v, err := args[i].eval(e); err != nil || v.kind != kindNull {
			return v, err
		}
	}
	return value{}, nil
}

func nullIf(e *Evaluator, args []expr) (value, error) {
	v, err := args[0].eval(e)
	if err != nil {
		return value{}, err
	}
	if same, err := e.test(&v, equal, args[1].eval); err != nil || same.isTrue() {
		return value{}, err
	}
	return v, nil
}
