package workpool

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A share counts some of a pool's free slots. It has a cache line to itself.
type share struct {
	free atomic.Int64
	_    [120]byte
}

func (s *share) take() bool {
	for n := s.free.Load(); n > 0; n = s.free.Load() {
		if s.free.CompareAndSwap(n, n-1) {
			return true
		}
	}
	return false
}

func (s *share) put() { s.free.Add(1) }

// slots holds a pool's free slots, in a share for each processor. Processors
// that fight over one counter spend several times as long on a task.
type slots struct {
	shares []share
	last   sync.Pool // of *share: where this processor last found a slot
}

func (s *slots) divide(size int) {
	s.shares = make([]share, min(size, runtime.GOMAXPROCS(0)))
	for i := range s.shares {
		left := len(s.shares) - i
		s.shares[i].free.Store(int64(size / left))
		size -= size / left
	}
}

// take takes a slot and returns the share to put it back in, or nil.
func (s *slots) take() *share {
	found, _ := s.last.Get().(*share)
	if found == nil || !found.take() {
		if found = s.search(); found == nil {
			return nil
		}
	}
	s.last.Put(found)
	return found
}

// search is take with no regard for the processor.
func (s *slots) search() *share {
	for i := range s.shares {
		if s.shares[i].take() {
			return &s.shares[i]
		}
	}
	return nil
}
