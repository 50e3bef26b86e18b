package store

import (
	"strconv"
	"time"
)

// An entry of a Memory is in its map, in one LRU list and, if it expires,
// in its heap.
type entry struct {
	key     string
	value   []byte // never changed, so it can be copied without the lock
	count   int64  // in place of value, if counter
	counter bool
	expires time.Time // zero for never

	older, newer *entry
	heapIndex    int // in the heap
}

// entryOverhead is an entry's 112 bytes, and its slots in a map and a heap that
// have just grown.
const entryOverhead = 200

// size is the memory that e takes. The allocator rounds sizes up: a value's
// capacity shows by how much, and a key is allowed an eighth.
func (e *entry) size() int64 {
	return int64(entryOverhead + len(e.key) + len(e.key)/8 + cap(e.value))
}

func (e *entry) expired(now time.Time) bool {
	return !e.expires.IsZero() && !now.Before(e.expires)
}

// number returns e as a counter. As in Redis, "+1" and "01" are not numbers.
func (e *entry) number() (n int64, ok bool) {
	if e.counter {
		return e.count, true
	}
	if len(e.value) > len("-9223372036854775808") {
		return 0, false
	}
	n, err := strconv.ParseInt(string(e.value), 10, 64)
	return n, err == nil && strconv.FormatInt(n, 10) == string(e.value)
}

// A lruList lists entries in the order of their last use, and sums their sizes.
type lruList struct {
	oldest, newest *entry
	bytes          int64
}

func (l *lruList) add(e *entry) {
	e.older, e.newer = l.newest, nil
	if e.older == nil {
		l.oldest = e
	} else {
		e.older.newer = e
	}
	l.newest = e
	l.bytes += e.size()
}

func (l *lruList) remove(e *entry) {
	if e.older == nil {
		l.oldest = e.newer
	} else {
		e.older.newer = e.newer
	}
	if e.newer == nil {
		l.newest = e.older
	} else {
		e.newer.older = e.older
	}
	l.bytes -= e.size()
}

// An expiryHeap is a heap.Interface whose first entry expires soonest.
type expiryHeap []*entry

func (h expiryHeap) Len() int           { return len(h) }
func (h expiryHeap) Less(i, j int) bool { return h[i].expires.Before(h[j].expires) }

func (h expiryHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *expiryHeap) Push(x any) {
	e := x.(*entry)
	e.heapIndex = len(*h)
	*h = append(*h, e)
}

func (h *expiryHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return e
}
