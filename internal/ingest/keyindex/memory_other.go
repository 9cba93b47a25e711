//go:build !unix

package keyindex

func allocate(slots int) ([]entry, error) { return make([]entry, slots), nil }

func release([]entry) error { return nil }
