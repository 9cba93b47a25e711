package zstdframe

// Repeats in text mostly start at the edge of a word, so the search looks only there.

// edge is where the search looks for a repeat.
type edge uint8

const (
	wordStart edge = iota
	wordEnd
)

// inWord has 1 for digits, letters and a few signs. It has 0 for the bytes that continue
// a UTF-8 character, so that each character is a word in scripts that have no spaces.
var inWord = func() (table [256]uint8) {
	for b := range table {
		if b&0x40 != 0 && b != '@' || '0' <= b && b <= '9' {
			table[b] = 1
		}
	}
	return table
}()

// markWords notes the edges in data after from, and counts them.
func (m *matcher) markWords(data []byte, from, to int, which edge) (count int) {
	if accelerated {
		count = markWordsAVX2(m, data, from, to, which)
		for count > 0 && int(m.marks[count-1]) >= to {
			count--
		}
		return count
	}
	previous := uint8(1)
	for i, b := range data[from:to] {
		current := inWord[b] ^ uint8(which)
		m.marks[count] = uint32(from + i)
		count += int(current &^ previous)
		previous = current
	}
	return count
}

// markNumbers is markWords for numbers of eight bytes.
func (m *matcher) markNumbers(from, to int) (count int) {
	for at := (from + wordSize - 1) &^ (wordSize - 1); at < to; at += wordSize {
		m.marks[count] = uint32(at)
		count++
	}
	return count
}
