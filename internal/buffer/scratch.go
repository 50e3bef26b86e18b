package buffer

import "sync"

// A Scratch is a pooled buffer for copying or discarding bytes.
type Scratch [32 << 10]byte

var scratches = sync.Pool{New: func() any { return new(Scratch) }}

// GetScratch returns a buffer, which the caller must free.
func GetScratch() *Scratch { return scratches.Get().(*Scratch) }

// Free returns s to the pool.
func (s *Scratch) Free() { scratches.Put(s) }
