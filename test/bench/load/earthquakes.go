package main

import (
	"bytes"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
)

var (
	// jsonNumber matches a number that is a member's value or a coordinate, with what stands before it.
	jsonNumber = regexp.MustCompile(`("(\w+)":\[?|,)(-?\d+(?:\.\d+)?(?:e-?\d+)?)\b|"(?:[^"\\]|\\.)*"`)
	eventCode  = regexp.MustCompile(`"code":"([^"]+)"`)
	eventURL   = regexp.MustCompile(`"url":"([^"]+)"`)

	wholeNumbers = []string{"tz", "felt", "tsunami", "sig", "nst"}
)

// piece appends one part of an event.
type piece func(dst []byte, r *rand.Rand, e *event) []byte

// event holds what differs between repeats of a line and stands in several places.
type event struct {
	code string
	time int64
}

// jsonEarthquakes repeats the lines of a file. Each repeat has a new code (in
// its id and URLs too), new times, and measurements moved a little. Those always
// have a fraction, because the peer types a column by its first value.
func jsonEarthquakes(file []byte) generator {
	var templates [][]piece
	var urlLengths []int
	for text := range bytes.Lines(file) {
		code := eventCode.FindSubmatch(text)[1]
		templates = append(templates, template(bytes.TrimSpace(text), code))
		urlLengths = append(urlLengths, len(eventURL.FindSubmatch(text)[1])-len(code))
	}
	return func(dst []byte, r *rand.Rand, n int64) ([]byte, sample) {
		e := event{code: strconv.FormatInt(10_000_000+n*7+r.Int64N(7), 10), time: firstMillis + 40*n + r.Int64N(5000)}
		chosen := r.IntN(len(templates))
		for _, write := range templates[chosen] {
			dst = write(dst, r, &e)
		}
		return dst, sample{number: e.time, text: urlLengths[chosen] + len(e.code)}
	}
}

func template(text, code []byte) []piece {
	var pieces []piece
	done := 0
	for _, at := range jsonNumber.FindAllSubmatchIndex(text, -1) {
		if at[6] < 0 { // a string
			continue
		}
		name := string(text[max(at[4], 0):max(at[5], 0)])
		if slices.Contains(wholeNumbers, name) {
			continue
		}
		pieces = append(pieces, literal(text[done:at[6]], code), number(name, text[at[6]:at[7]]))
		done = at[7]
	}
	return append(pieces, literal(text[done:], code))
}

func literal(text, code []byte) piece {
	parts := bytes.Split(text, code)
	return func(dst []byte, _ *rand.Rand, e *event) []byte {
		dst = append(dst, parts[0]...)
		for _, part := range parts[1:] {
			dst = append(append(dst, e.code...), part...)
		}
		return dst
	}
}

func number(name string, text []byte) piece {
	switch name {
	case "time":
		return func(dst []byte, _ *rand.Rand, e *event) []byte { return strconv.AppendInt(dst, e.time, 10) }
	case "updated":
		return func(dst []byte, r *rand.Rand, e *event) []byte {
			return strconv.AppendInt(dst, e.time+r.Int64N(1e6), 10)
		}
	}
	value := must(strconv.ParseFloat(string(text), 64))
	_, fraction, _ := bytes.Cut(text, []byte("."))
	return func(dst []byte, r *rand.Rand, _ *event) []byte {
		return strconv.AppendFloat(dst, value*(0.95+r.Float64()/10), 'f', max(len(fraction), 1), 64)
	}
}
