package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/maphash"
	"math"
	"math/bits"
	"math/rand/v2"
	"slices"
	"sync"

	"tarn/internal/column"
)

const (
	maxDictionaryEntries = math.MaxUint16
	maxDictionaryBytes   = 1 << 20
	minDictionarySlots   = 16
	largeDictionary      = 1024
	lookUpsAtOnce        = 256
	// inlineSize is the longest string that a stringKey holds whole.
	inlineSize = 16
)

// Seeds differ by process, so that no topic's values can be chosen to collide.
var (
	longSeed           = maphash.MakeSeed()
	headSeed, tailSeed = rand.Uint64(), rand.Uint64()
)

// stringKey identifies a short string outright. For a long one, head is its hash.
type stringKey struct {
	head, tail uint64
	length     int
}

// dictionary numbers a column chunk's distinct numbers or strings in order of arrival.
type dictionary struct {
	// slots is an open-addressed table of indexes plus one, at most a quarter full so that probes seldom repeat.
	slots []uint16

	numbers []int64

	keys    []stringKey
	data    []byte
	offsets []int32
}

func (d *dictionary) entries() int { return len(d.numbers) + len(d.keys) }

func (d *dictionary) valueBytes() int {
	return 8*len(d.numbers) + len(d.data) + lengthSize*len(d.keys)
}

func (d *dictionary) heldBytes() int {
	return 2*cap(d.slots) + 8*cap(d.numbers) + 24*cap(d.keys) + cap(d.data) + 4*cap(d.offsets)
}

func (d *dictionary) reset() {
	clear(d.slots)
	d.numbers, d.keys, d.data, d.offsets = d.numbers[:0], d.keys[:0], d.data[:0], d.offsets[:0]
}

// Every file tries a dictionary on each column, so those that fail pass their memory on to the next that grows large.
var spareDictionaries sync.Pool

func (d *dictionary) recycle() {
	if d.entries() > largeDictionary {
		spare := *d
		spareDictionaries.Put(&spare)
	}
	*d = dictionary{}
}

func (d *dictionary) adoptSpare() {
	if spare, found := spareDictionaries.Get().(*dictionary); found {
		*d = dictionary{
			slots: spare.slots, numbers: append(spare.numbers[:0], d.numbers...), keys: append(spare.keys[:0], d.keys...),
			data: append(spare.data[:0], d.data...), offsets: append(spare.offsets[:0], d.offsets...),
		}
	}
}

func mix(a, b uint64) int {
	high, low := bits.Mul64(a^headSeed, b^tailSeed)
	high, low = bits.Mul64(high^low, 0x9e3779b97f4a7c15)
	return int((high ^ low) >> 1)
}

func (k stringKey) hash() int { return mix(k.head, k.tail+uint64(k.length)) }

// makeRoom keeps the table sparse enough for one more entry.
func (d *dictionary) makeRoom() {
	if 4*d.entries() >= len(d.slots) {
		d.grow()
	}
}

func (d *dictionary) grow() {
	size := max(minDictionarySlots, 4*len(d.slots))
	if d.entries() == largeDictionary {
		d.adoptSpare()
	}
	d.slots = slices.Grow(d.slots[:0], size)[:size]
	clear(d.slots)
	for i, number := range d.numbers {
		d.place(mix(uint64(number), 0), i)
	}
	for i, key := range d.keys {
		d.place(key.hash(), i)
	}
}

func (d *dictionary) place(hash, index int) {
	mask := len(d.slots) - 1
	for d.slots[hash&mask] != 0 {
		hash++
	}
	d.slots[hash&mask] = uint16(index + 1)
}

// indexNumbers appends the index of each number. It stops short when the dictionary is full.
func (d *dictionary) indexNumbers(indexes []uint16, numbers []int64) []uint16 {
	if len(d.numbers) == 1 && allEqual(numbers, d.numbers[0]) {
		return column.AppendRun(indexes, 0, len(numbers))
	}
	start := len(indexes)
	indexes = slices.Grow(indexes, len(numbers))[:start+len(numbers)]
	var space [lookUpsAtOnce]uint8
	for from := 0; from < len(numbers); from += lookUpsAtOnce {
		some, out := numbers[from:min(from+lookUpsAtOnce, len(numbers))], indexes[start+from:]
		for _, i := range d.guessNumbers(out, some, &space) {
			entry := d.addNumber(some[i])
			if out[i] = entry - 1; entry == 0 {
				return indexes[:start+from+int(i)]
			}
		}
	}
	return indexes
}

// guessNumbers takes each number's first slot for its own, and lists those where that is wrong.
// With no branch to guess, the look-ups in a table too large for the cache overlap.
func (d *dictionary) guessNumbers(out []uint16, numbers []int64, wrong *[lookUpsAtOnce]uint8) []uint8 {
	if len(d.numbers) == 0 {
		d.addNumber(numbers[0])
	}
	slots, known, count := d.slots, d.numbers, 0
	out = out[:len(numbers)]
	for i, number := range numbers {
		index := slots[mix(uint64(number), 0)&(len(slots)-1)]
		// An empty slot stands for the first number.
		index -= uint16((uint32(index) + math.MaxUint16) >> 16)
		out[i], wrong[uint8(count)] = index, uint8(i)
		difference := uint64(known[index] ^ number)
		count += int((difference | -difference) >> 63)
	}
	return wrong[:count]
}

// addNumber returns a number's index plus one, or 0 if it is new and there is no room.
func (d *dictionary) addNumber(number int64) uint16 {
	d.makeRoom()
	for probe := mix(uint64(number), 0); ; probe++ {
		slot := &d.slots[probe&(len(d.slots)-1)]
		if *slot == 0 && len(d.numbers) < maxDictionaryEntries {
			d.numbers = append(d.numbers, number)
			*slot = uint16(len(d.numbers))
			return *slot
		}
		if *slot == 0 || d.numbers[*slot-1] == number {
			return *slot
		}
	}
}

func allEqual(numbers []int64, value int64) bool {
	var difference int64
	for _, number := range numbers {
		difference |= number ^ value
	}
	return difference == 0
}

// indexStrings is indexNumbers for the values of data that offsets bound.
func (d *dictionary) indexStrings(indexes []uint16, data []byte, offsets []int32) []uint16 {
	count := len(offsets) - 1
	if len(d.keys) == 1 && uniformLength(offsets) == len(d.data) && repeats(data[offsets[0]:offsets[count]], d.data) {
		return column.AppendRun(indexes, 0, count)
	}
	d.makeRoom()
	start := len(indexes)
	indexes = slices.Grow(indexes, count)
	out := indexes[start : start+count]
	for i := range out {
		from, to := int(offsets[i]), int(offsets[i+1])
		key := stringKey{length: to - from}
		if key.length <= inlineSize && from+inlineSize <= len(data) {
			// Masking instead of branching, since lengths are hard to predict.
			words, mask := data[from:from+inlineSize], &inlineMasks[key.length]
			key.head, key.tail = binary.LittleEndian.Uint64(words)&mask[0], binary.LittleEndian.Uint64(words[8:])&mask[1]
		} else {
			key = keyOf(data[from:to])
		}
		var entry uint16
		for probe := key.hash(); ; probe++ {
			entry = d.slots[probe&(len(d.slots)-1)]
			if entry == 0 || d.keys[entry-1] == key && (key.length <= inlineSize || bytes.Equal(d.stringAt(entry-1), data[from:to])) {
				break
			}
		}
		if entry == 0 {
			if entry = d.addString(key, data[from:to]); entry == 0 {
				return indexes[:start+i]
			}
		}
		out[i] = entry - 1
	}
	return indexes[:start+count]
}

// inlineMasks keeps, for each length, that many bytes of two little-endian words.
var inlineMasks = func() (masks [inlineSize + 1][2]uint64) {
	for length := range masks {
		masks[length] = [2]uint64{1<<(8*min(length, 8)) - 1, 1<<(8*max(length-8, 0)) - 1}
	}
	return masks
}()

func keyOf(value []byte) stringKey {
	if len(value) > inlineSize {
		return stringKey{head: maphash.Bytes(longSeed, value), length: len(value)}
	}
	var words [inlineSize]byte
	copy(words[:], value)
	return stringKey{head: binary.LittleEndian.Uint64(words[:]), tail: binary.LittleEndian.Uint64(words[8:]), length: len(value)}
}

// repeats reports whether data, a whole number of values long, is value over and over.
func repeats(data, value []byte) bool {
	return bytes.HasPrefix(data, value) && bytes.HasPrefix(data, data[len(value):])
}

func (d *dictionary) stringAt(index uint16) []byte {
	return d.data[d.offsets[index]:d.offsets[index+1]]
}

// addString returns the new entry's index plus one, or 0 if there is no room.
func (d *dictionary) addString(key stringKey, value []byte) uint16 {
	if len(d.keys) == maxDictionaryEntries || d.valueBytes()+len(value) > maxDictionaryBytes {
		return 0
	}
	if len(d.keys) == 0 {
		d.offsets = append(d.offsets, 0)
	}
	d.makeRoom()
	d.place(key.hash(), len(d.keys))
	d.keys = append(d.keys, key)
	d.data = append(d.data, value...)
	d.offsets = append(d.offsets, int32(len(d.data)))
	return uint16(len(d.keys))
}

// indexWidth is the bits of an index. Zero would be legal for one entry, but not all readers expect it.
func (d *dictionary) indexWidth() int { return max(1, bits.Len(uint(d.entries()-1))) }
