package cli

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

func asUTF8(file io.ReadSeeker) (io.Reader, error) {
	_, err := file.Seek(0, io.SeekStart)
	return transform.NewReader(file, unicode.BOMOverride(transform.Nop)), err
}

// readRecords passes each JSON value of a file to each, without its spacing.
// The values may be spread over lines, or be the elements of one array.
func readRecords(file io.ReadSeeker, each func([]byte) error) error {
	text, err := asUTF8(file)
	if err != nil {
		return err
	}
	buffered := bufio.NewReader(text)
	start, _ := buffered.Peek(buffered.Size())
	isArray := bytes.HasPrefix(bytes.TrimSpace(start), []byte("["))
	decoder := json.NewDecoder(buffered)
	if isArray {
		_, _ = decoder.Token()
	}
	for decoder.More() {
		begins := decoder.InputOffset()
		if err := readRecord(decoder, each); err != nil {
			return atLine(file, begins, err)
		}
	}
	if isArray {
		if _, err := decoder.Token(); err != nil {
			return atLine(file, decoder.InputOffset(), errors.New("the array is not closed"))
		}
	}
	ends := decoder.InputOffset()
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return atLine(file, ends, errors.New("give one JSON object a line, or one array of them"))
	}
	return nil
}

func readRecord(decoder *json.Decoder, each func([]byte) error) error {
	var value json.RawMessage
	if err := decoder.Decode(&value); err != nil {
		return fmt.Errorf("not JSON: %w", err)
	}
	if !utf8.Valid(value) {
		return errors.New("not UTF-8")
	}
	var compact bytes.Buffer
	if err := json.Compact(&compact, value); err != nil {
		return err
	}
	return each(compact.Bytes())
}

// atLine reads the file again to name the line, which spares the usual case from counting.
func atLine(file io.ReadSeeker, offset int64, cause error) error {
	text, err := asUTF8(file)
	if err != nil {
		return cause
	}
	line := 1
	for reader := bufio.NewReader(text); ; offset-- {
		c, err := reader.ReadByte()
		if err != nil || offset <= 0 && !bytes.ContainsRune([]byte(", \t\r\n"), rune(c)) {
			return fmt.Errorf("line %d: %w", line, cause)
		}
		if c == '\n' {
			line++
		}
	}
}
