package viewsql

import (
	"context"
	"errors"
	"fmt"

	"tarn/internal/record"
)

// RecordError says why one record cannot be decoded or evaluated. Trying again
// gives the same result. It never quotes the record, which a view may be hiding.
type RecordError struct{ Reason string }

func (e *RecordError) Error() string { return e.Reason }

func recordErrorf(format string, args ...any) error {
	return &RecordError{Reason: fmt.Sprintf(format, args...)}
}

// IsRecordError tells a bad record from a passing fault, such as a registry
// that is down.
func IsRecordError(err error) bool {
	_, ok := errors.AsType[*RecordError](err)
	return ok
}

// Decoder appends a record's value, or its key, to dst as JSON. It reports false
// for a payload that names no schema, which is then read as it is. An error that
// is no *RecordError counts as a passing fault.
type Decoder func(ctx context.Context, dst []byte, r *record.Record, key bool) ([]byte, bool, error)

// Evaluator applies one statement to one record at a time, reusing its buffers.
// It belongs to a single goroutine.
type Evaluator struct {
	statement  *Statement
	decode     Decoder
	ctx        context.Context //nolint:containedctx // held during Apply only, for lazy decoding
	record     *record.Record
	value, key document
	fault      error   // a passing fault met on this record
	spent      int     // bytes of text computed for this record
	arguments  []value // a stack, for calls
	output     []byte
	headers    []record.Header
}

// NewEvaluator returns an evaluator. With a nil decoder, values are plain JSON.
func (s *Statement) NewEvaluator(decode Decoder) *Evaluator {
	return &Evaluator{
		statement: s,
		decode:    decode,
		value:     document{scanner: newScanner(&s.value)},
		key:       document{scanner: newScanner(&s.key), isKey: true},
	}
}

// Apply tells whether the view holds r. If so, and the statement chooses columns,
// it replaces r's key, value and headers with slices that are valid until the next call.
func (e *Evaluator) Apply(ctx context.Context, r *record.Record) (bool, error) {
	e.ctx, e.record, e.fault, e.spent = ctx, r, nil, 0
	e.value.reset()
	e.key.reset()
	keep, err := e.apply()
	if err != nil && e.fault != nil {
		// Once the fault has passed, the record's own error may no longer matter.
		return false, e.fault
	}
	return keep, err
}

func (e *Evaluator) apply() (bool, error) {
	if where := e.statement.where; where != nil {
		if holds, err := where(e); err != nil || !holds.isTrue() {
			return false, err
		}
	}
	if p := e.statement.projection; p != nil {
		if err := p.apply(e); err != nil {
			return false, err
		}
	}
	return true, nil
}

var errTooLong = recordErrorf("the statement computes more than %d bytes of text", MaxOutputBytes)

// spend counts computed text against the record's limit.
func (e *Evaluator) spend(size int) error {
	if e.spent += size; e.spent > MaxOutputBytes {
		return errTooLong
	}
	return nil
}

// document is a record's key or value. It is decoded and scanned on first use.
type document struct {
	scanner
	isKey            bool
	decoded, scanned bool
	framed           bool // the payload named a schema
	json, buffer     []byte
	decodeErr        error
	scanErr          error
}

func (d *document) reset() { d.decoded, d.scanned = false, false }

func (d *document) load(e *Evaluator) error {
	if d.decoded {
		return d.decodeErr
	}
	d.decoded, d.framed, d.decodeErr, d.json = true, false, nil, e.record.Value
	if d.isKey {
		d.json = e.record.Key
	}
	if e.decode == nil || d.json == nil {
		return nil
	}
	json, framed, err := e.decode(e.ctx, d.buffer[:0], e.record, d.isKey)
	switch {
	case err != nil:
		d.decodeErr = err
		if !IsRecordError(err) {
			e.fault = err
		}
	case framed:
		d.framed, d.json, d.buffer = true, json, json
	}
	return d.decodeErr
}

// field returns the value at a path of the document, and NULL where there is none.
func (d *document) field(e *Evaluator, slot int) (value, error) {
	if err := d.load(e); err != nil || d.json == nil {
		return value{}, err
	}
	if !d.scanned {
		d.scanned, d.scanErr = true, nil
		if !d.scan(d.json) {
			d.scanErr = d.explain()
		}
	}
	if d.scanErr != nil {
		return value{}, d.scanErr
	}
	return jsonValue(d.found[slot]), nil
}

func (d *document) explain() error {
	part := "value"
	if d.isKey {
		part = "key"
	}
	switch {
	case d.tooDeep:
		return recordErrorf("the %s nests more than %d deep", part, MaxJSONNesting)
	case len(d.json) >= 5 && d.json[0] == 0:
		return recordErrorf("the %s is not JSON but may start with a schema id: set schemaRegistryConnectionName", part)
	default:
		return recordErrorf("the %s is not valid JSON", part)
	}
}
