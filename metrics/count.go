package metrics

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
)

// bounds holds the upper bounds of the histogram's buckets. The last bucket has none.
var bounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond,
	5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond,
	250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second,
}

var methods = [...]string{"GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "CONNECT", "TRACE", "other"}

// A key names the requests that are counted together.
type key struct {
	pattern, method string
	status          int
}

// A seriesTable is a chained hash table with a series for each key. Lookups take
// no lock; only the rare insertion does.
type seriesTable struct {
	mu     sync.Mutex
	chains [1024]atomic.Pointer[series]
}

type series struct {
	key
	next    *series
	stripes []stripe // so that processors seldom write to the same one
}

type stripe struct {
	micros  atomic.Int64
	buckets [len(bounds) + 1]atomic.Int64
	_       [48]byte // pads it to three cache lines
}

// chain hashes a few bytes only. The program chooses the patterns, not its clients.
func (t *seriesTable) chain(k key) *atomic.Pointer[series] {
	hash := uint(k.status)*31 + uint(len(k.method))
	if n := len(k.pattern); n > 0 {
		hash = ((hash*31+uint(n))*31+uint(k.pattern[n/2]))*31 + uint(k.pattern[n*3/4]) + uint(k.pattern[n-1])<<3
	}
	return &t.chains[hash%uint(len(t.chains))]
}

func (t *seriesTable) find(k key) *series {
	s := t.chain(k).Load()
	for s != nil && s.key != k {
		s = s.next
	}
	return s
}

func (t *seriesTable) add(k key) *series {
	known := slices.Index(methods[:], k.method)
	if known < 0 {
		known = len(methods) - 1
	}
	k.method = methods[known]
	t.mu.Lock()
	defer t.mu.Unlock()
	s := t.find(k)
	if s == nil {
		s = &series{k, t.chain(k).Load(), make([]stripe, min(runtime.GOMAXPROCS(0), 16))}
		t.chain(k).Store(s)
	}
	return s
}

func (t *seriesTable) all(yield func(*series) bool) {
	for i := range t.chains {
		for s := t.chains[i].Load(); s != nil; s = s.next {
			if !yield(s) {
				return
			}
		}
	}
}

func (t *seriesTable) count(k key, took time.Duration) {
	s := t.find(k)
	if s == nil {
		s = t.add(k)
	}
	stripe, bucket := &s.stripes[0], 0
	if len(s.stripes) > 1 {
		stripe = &s.stripes[rand.Uint32N(uint32(len(s.stripes)))]
	}
	for bucket < len(bounds) && took > bounds[bucket] {
		bucket++
	}
	stripe.buckets[bucket].Add(1)
	// Nanoseconds would overflow within days under many long streams.
	if micros := (took + time.Microsecond/2).Microseconds(); micros > 0 {
		stripe.micros.Add(micros)
	}
}
