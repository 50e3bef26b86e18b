package workpool

import (
	"runtime"
	"sync"
	"sync/atomic"
)

// A shard counts some of a pool's free slots. It has a cache line to itself.
type shard struct {
	free atomic.Int64
	_    [120]byte
}

func (s *shard) take() bool {
	for n := s.free.Load(); n > 0; n = s.free.Load() {
		if s.free.CompareAndSwap(n, n-1) {
			return true
		}
	}
	return false
}

func (s *shard) put() { s.free.Add(1) }

// slots holds a pool's free slots, in a shard for each processor. Processors
// that contend for one counter spend several times as long on a task.
type slots struct {
	shards []shard
	last   sync.Pool // of *shard: where this processor last found a slot
}

func (s *slots) divide(size int) {
	s.shards = make([]shard, min(size, runtime.GOMAXPROCS(0)))
	for i := range s.shards {
		left := len(s.shards) - i
		s.shards[i].free.Store(int64(size / left))
		size -= size / left
	}
}

// take takes a slot and returns the shard to put it back in, or nil.
func (s *slots) take() *shard {
	found, _ := s.last.Get().(*shard)
	if found == nil || !found.take() {
		found = s.search()
		if found == nil {
			return nil
		}
	}
	s.last.Put(found)
	return found
}

// search is take with no regard for the processor.
func (s *slots) search() *shard {
	for i := range s.shards {
		if s.shards[i].take() {
			return &s.shards[i]
		}
	}
	return nil
}
