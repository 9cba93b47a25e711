package decode

import (
	"context"
	"errors"
	"fmt"

	"tarn/internal/decode/shape"
	"tarn/internal/registry"
)

const (
	// maxParsed bounds each cache of parsed schemas, which starts again when full.
	maxParsed = 1000
	// maxLikelyID is past the ids of any registry that counts from where it was installed.
	maxLikelyID = 1<<24 - 1
)

// resolver finds the writers of keys and values that name a registered schema.
type resolver struct {
	registry *registry.Client
	parsed   map[schemaRef]*writers
	// last saves the map look-up for a run of records with one schema.
	last [2]struct {
		ref     schemaRef
		writers *writers
	}
}

func sideIndex(side shape.Side) int {
	if side == shape.Key {
		return 0
	}
	return 1
}

// resolve returns a frame's writer and payload. Its error is a *BadRecordError or a passing fault.
func (r *resolver) resolve(ctx context.Context, f *frame, side shape.Side) (*writer, []byte, error) {
	last := &r.last[sideIndex(side)]
	if last.writers == nil || last.ref != f.ref {
		found, err := r.lookUp(ctx, f.ref, side)
		if err != nil {
			return nil, nil, err
		}
		last.ref, last.writers = f.ref, found
	}
	w, payload, err := last.writers.only, f.rest, last.writers.err
	if err == nil && last.writers.message != nil && (len(payload) > 0 || !f.inHeader) {
		w, payload, err = last.writers.message(payload)
	}
	if err != nil {
		return nil, nil, badRecord(side, err)
	}
	if f.inHeader {
		payload = f.data
	}
	return w, payload, nil
}

func (r *resolver) lookUp(ctx context.Context, ref schemaRef, side shape.Side) (*writers, error) {
	if found := r.parsed[ref]; found != nil {
		return found, nil
	}
	var source *registry.Schema
	var err error
	switch {
	case r.registry == nil:
		return nil, badRecord(side, errNoRegistry)
	case ref.byGUID:
		source, err = r.registry.ByGUID(ctx, ref.guid)
	case ref.id == 0 || int32(ref.id) < 0:
		err = fmt.Errorf("look up schema id %d: %w", int32(ref.id), registry.ErrNotFound)
	default:
		source, err = r.registry.ByID(ctx, int(ref.id))
	}
	if errors.Is(err, registry.ErrNotFound) {
		if ref.byGUID {
			// Sixteen bytes of something else may be the record's data.
			err = fmt.Errorf("look up its schema GUID: %w", registry.ErrNotFound)
		}
		return nil, badRecord(side, err)
	}
	if err != nil {
		return nil, err
	}
	if r.parsed == nil || len(r.parsed) >= maxParsed {
		r.parsed = map[schemaRef]*writers{}
	}
	r.parsed[ref] = parse(source)
	return r.parsed[ref], nil
}

// isLikely reports whether bytes that may well be something else are worth a look-up. Binary keys, such as
// longs and UUIDs, often start with a zero, and each would cost a request. So a large id needs the topic's subject.
func (r *resolver) isLikely(ctx context.Context, f *frame, topic string, side shape.Side) (bool, error) {
	switch {
	case f.inHeader:
		return true, nil
	case r.registry == nil || (!f.ref.byGUID && f.ref.id == 0):
		return false, nil
	case (!f.ref.byGUID && f.ref.id <= maxLikelyID) || r.parsed[f.ref] != nil:
		return true, nil
	}
	_, err := r.registry.Latest(ctx, topic+"-"+string(side))
	if errors.Is(err, registry.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}
