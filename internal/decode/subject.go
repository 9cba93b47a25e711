package decode

import (
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"tarn/internal/column"
	"tarn/internal/decode/shape"
	"tarn/internal/record"
	"tarn/internal/registry"
)

const (
	longSize = 8
	uuidSize = 16
	// A schema that is not the topic's may become so, and an unknown one may only be slow to reach a replica.
	recheckForeign = time.Minute
	recheckUnknown = time.Second
)

// claim is what a schema's subjects say of its use on one topic.
type claim struct {
	// key and value stand for <topic>-key and <topic>-value; byRecord for <record> and <topic>-<record>.
	key, value, byRecord bool
	recheck              time.Time
}

func (c claim) fitsKeys() bool { return c.key || c.byRecord }

// claims remembers them by schema id. When full it starts again.
type claims struct {
	registry *registry.Client
	topic    string
	known    map[uint32]claim
	// lastKey saves the look-up for a run of keys with one id of <topic>-key.
	lastKey uint32
}

func (c *claims) of(ctx context.Context, id uint32) (claim, error) {
	found, known := c.known[id]
	if id > math.MaxInt32 || known && (found.fitsKeys() || time.Now().Before(found.recheck)) {
		return found, nil
	}
	subjects, err := c.registry.SubjectsOf(ctx, int(id))
	if err != nil {
		return claim{}, err
	}
	found = claim{recheck: time.Now().Add(recheckUnknown)}
	for _, subject := range subjects {
		found.recheck = time.Now().Add(recheckForeign)
		switch rest := strings.TrimPrefix(subject, c.topic+"-"); {
		case subject == c.topic+"-key":
			found.key = true
		case subject == c.topic+"-value":
			found.value = true
		case !strings.Contains(rest, "-"):
			// A record's name has no hyphen, and every other topic's subject has one.
			found.byRecord = true
		}
	}
	if c.known == nil || len(c.known) >= maxParsed {
		c.known = map[uint32]claim{}
	}
	c.known[id] = found
	return found, nil
}

// ownsKey reports whether the id that a key starts with names its schema, and is not there by chance.
func (c *claims) ownsKey(ctx context.Context, id uint32, rec *record.Record, table []column.Field) (bool, error) {
	if id == c.lastKey {
		return true, nil
	}
	found, err := c.of(ctx, id)
	if found.key {
		c.lastKey = id
	}
	if found.key || !found.byRecord || len(rec.Key) != longSize && len(rec.Key) != uuidSize {
		return found.fitsKeys(), err
	}
	// A record's name does not say whose key it is, so what may be a long or a UUID needs a second sign.
	if rec.Value == nil {
		return slices.ContainsFunc(table, func(field column.Field) bool {
			return shape.Key.Feeds(&field) && !slices.Contains(field.Sources, rawKeySource)
		}), nil
	}
	var value frame
	if !value.read(rec, shape.Value) || value.ref.byGUID || value.ref.id == id {
		return false, nil
	}
	found, err = c.of(ctx, value.ref.id)
	return found.byRecord && !found.value, err
}
