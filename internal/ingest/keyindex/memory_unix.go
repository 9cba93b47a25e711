//go:build unix

package keyindex

import (
	"syscall"
	"unsafe"
)

// mappedSlots is the size from which a segment is kept off the heap. The garbage collector lets
// the heap grow to twice what is live, which would double the cost of a large index for nothing.
const mappedSlots = 2048

func allocate(slots int) ([]entry, error) {
	if slots < mappedSlots {
		return make([]entry, slots), nil
	}
	memory, err := syscall.Mmap(-1, 0, slots*entryBytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		return nil, err
	}
	return unsafe.Slice((*entry)(unsafe.Pointer(unsafe.SliceData(memory))), slots), nil
}

func release(entries []entry) error {
	if len(entries) < mappedSlots {
		return nil
	}
	return syscall.Munmap(unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(entries))), len(entries)*entryBytes))
}
