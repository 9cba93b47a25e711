package domain_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"tarn/domain"
)

func TestKindsListsEveryKindThatIsDeclared(t *testing.T) {
	files, _ := filepath.Glob("*.go")
	var declared []domain.Kind
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`\sKind = "([a-z-]+)"`).FindAllSubmatch(source, -1) {
			declared = append(declared, domain.Kind(match[1]))
		}
	}
	if slices.Sort(declared); !slices.Equal(declared, domain.Kinds()) {
		t.Errorf("declared: %v\nlisted: %v", declared, domain.Kinds())
	}
}
