package describe

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"unicode"

	"tarn/domain"
	"tarn/projections"
)

// MaxSearchWords is how many words one search may have.
const MaxSearchWords = 16

// places are where words are looked for, each with its weight in the score.
var places = [...]struct {
	name   string
	weight int
}{{"name", 8}, {"tags", 4}, {"fields", 2}, {"description", 1}}

const (
	inName = iota
	inTags
	inFields
	inDescription
)

// Search finds entries by their words. It is safe for concurrent use.
//
// It scans one short text per entry and place, which takes far less memory than an index of words.
type Search struct {
	mu        sync.Mutex
	sequence  uint64
	documents []*document // ordered by cluster and name
}

type document struct {
	entry *domain.Entity
	// texts are in lower case, with a space around each word.
	texts [len(places)]string
}

// Hit is an entry that has every word of a search.
type Hit struct {
	Entry   *domain.Entity
	Score   int
	matched [len(places)]bool
}

// Matched names the places that had a word: name, tags, fields or description.
func (h Hit) Matched() []string {
	names := []string{}
	for i, place := range places {
		if h.matched[i] {
			names = append(names, place.name)
		}
	}
	return names
}

// Words splits a text at all but letters and digits, and lowers its case.
func Words(text string) []string { return splitWords(strings.ToLower(text)) }

func splitWords(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) })
}

// Find returns, best first, the live entries that pass the filter and in which each of the words starts a word.
func (s *Search) Find(state *projections.State, words []string, filter func(*domain.Entity) bool) []Hit {
	terms := make([]term, len(words))
	for i, word := range words {
		terms[i] = term{start: " " + word, whole: " " + word + " "}
		// These scripts put no spaces between words.
		if unicode.In([]rune(word)[0], unicode.Han, unicode.Hiragana, unicode.Katakana, unicode.Thai) {
			terms[i].start = word
		}
	}
	var hits []Hit
	for _, document := range s.current(state) {
		if !filter(document.entry) {
			continue
		}
		if hit, found := document.match(terms); found {
			hits = append(hits, hit)
		}
	}
	slices.SortStableFunc(hits, func(a, b Hit) int { return b.Score - a.Score })
	return hits
}

type term struct{ start, whole string }

func (d *document) match(terms []term) (Hit, bool) {
	hit := Hit{Entry: d.entry}
	for _, term := range terms {
		best := 0
		for i, text := range d.texts {
			if !strings.Contains(text, term.start) {
				continue
			}
			score := places[i].weight
			if strings.Contains(text, term.whole) {
				score *= 2
			}
			hit.matched[i], best = true, max(best, score)
		}
		if best == 0 {
			return hit, false
		}
		hit.Score += best
	}
	return hit, true
}

// current returns the documents of this state or a later one, and makes only those that have changed.
func (s *Search) current(state *projections.State) []*document {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state.Sequence() <= s.sequence {
		return s.documents
	}
	old, documents := s.documents, make([]*document, 0, len(s.documents))
	for entry := range projections.List[domain.Entity](state, domain.KindEntry, "") {
		if !domain.IncludeLive.Admits(entry) {
			continue
		}
		for len(old) > 0 && old[0].entry != entry && CompareRefs(old[0].entry.Ref(), entry.Ref()) <= 0 {
			old = old[1:]
		}
		if len(old) > 0 && old[0].entry == entry {
			documents, old = append(documents, old[0]), old[1:]
		} else {
			documents = append(documents, newDocument(entry))
		}
	}
	s.sequence, s.documents = state.Sequence(), documents
	return documents
}

// CompareRefs is the order of one kind's resources in a state.
func CompareRefs(a, b domain.Ref) int {
	return cmp.Or(strings.Compare(a.Cluster, b.Cluster), strings.Compare(a.Name, b.Name))
}

func newDocument(entry *domain.Entity) *document {
	content := &entry.Content
	var texts [len(places)][]string
	texts[inName] = []string{entry.Name, content.DisplayName}
	texts[inDescription] = []string{content.Description}
	for tag := range content.AllTags() {
		texts[inTags] = append(texts[inTags], tag.TagFQN)
	}
	for field := range content.MessageSchema.AllFields() {
		texts[inFields] = append(texts[inFields], field.Name, field.DisplayName)
		texts[inDescription] = append(texts[inDescription], field.Description)
	}
	d := &document{entry: entry}
	for i, parts := range texts {
		var words []string
		for _, word := range splitWords(strings.Join(parts, " ")) {
			words = append(append(words, strings.ToLower(word)), camelParts(word)...)
		}
		slices.Sort(words)
		d.texts[i] = " " + strings.Join(slices.Compact(words), " ") + " "
	}
	return d
}

// camelParts returns customer, http and id for customerHTTPId.
func camelParts(word string) []string {
	var parts []string
	runes, start := []rune(word), 0
	for i := 1; i <= len(runes); i++ {
		if i == len(runes) || unicode.IsUpper(runes[i]) && (!unicode.IsUpper(runes[i-1]) || i+1 < len(runes) && unicode.IsLower(runes[i+1])) {
			parts, start = append(parts, strings.ToLower(string(runes[start:i]))), i
		}
	}
	return parts
}
