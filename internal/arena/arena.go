// Package arena makes strings that may be kept for ever at less than one
// allocation each, and holds the conversions between strings and bytes that
// avoid a copy.
package arena

import "unsafe"

const (
	chunkSize = 1024
	// Anything longer gets its own allocation, so that little of a chunk is wasted.
	maxSharedSize = chunkSize / 4
)

// An Arena hands out pieces of a small chunk. A piece is never handed out
// twice: a full chunk is left to the garbage collector. The zero value works.
type Arena struct {
	free []byte
}

// Alloc returns n zeroed bytes that belong to the caller.
func (a *Arena) Alloc(n int) []byte {
	if n > maxSharedSize {
		return make([]byte, n)
	}
	if n > len(a.free) {
		a.free = make([]byte, chunkSize)
	}
	piece := a.free[:n:n]
	a.free = a.free[n:]
	return piece
}

// String returns a copy of b.
func (a *Arena) String(b []byte) string {
	if len(b) == 0 {
		return ""
	}
	piece := a.Alloc(len(b))
	copy(piece, b)
	return Freeze(piece)
}

// Freeze returns b as a string without a copy. b must not change while the
// string is in use.
func Freeze(b []byte) string {
	return unsafe.String(unsafe.SliceData(b), len(b))
}

// View returns the bytes of s without a copy. They must not be written to.
func View(s string) []byte {
	return unsafe.Slice(unsafe.StringData(s), len(s))
}
