package laketest_test

import (
	"testing"

	"tarn/internal/lake/laketest"
	"tarn/internal/storage"
	"tarn/internal/storage/storagetest"
)

func TestMemoryFolderIsAStore(t *testing.T) {
	storagetest.Run(t, func(*testing.T) storage.Store { return laketest.NewMemoryFolder() })
}
