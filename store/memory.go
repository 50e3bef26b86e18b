package store

import (
	"bytes"
	"container/heap"
	"context"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const defaultMaxBytes = 64 << 20

// Memory is a [Store] in this process. The zero value is ready to use, and must
// not be copied afterwards. It starts no goroutine and needs no closing.
//
// When it is full, expired entries go first and then the least recently used.
// Counters, the entries last written by Increment, may fill half of the cap and
// are never dropped to make room for values. Values have all the rest.
type Memory struct {
	// MaxBytes caps the memory of keys, values and their bookkeeping, which is about
	// 200 bytes an entry. It is 64 MiB if zero, and no cap if negative. An entry
	// that needs over half of it is refused with [ErrTooLarge]. Set it before the
	// first use.
	MaxBytes int64

	mu               sync.Mutex
	entries          map[string]*entry
	peak             int // the most entries that this map has had
	values, counters lruList
	expiring         expiryHeap
}

// Get implements [Store].
func (m *Memory) Get(ctx context.Context, key string) (value []byte, found bool, err error) {
	if err := check(ctx, key, nil); err != nil {
		return nil, false, err
	}
	m.mu.Lock()
	e := m.find(key, time.Now())
	if e == nil {
		m.mu.Unlock()
		return nil, false, nil
	}
	counter, count, value := e.counter, e.count, e.value
	m.mu.Unlock()
	if counter {
		return strconv.AppendInt(nil, count, 10), true, nil
	}
	return bytes.Clone(value), true, nil
}

// Set implements [Store].
func (m *Memory) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	if err := check(ctx, key, value); err != nil {
		return err
	}
	// The key is copied too: it may be a small part of a long string.
	e := &entry{key: strings.Clone(key), value: append([]byte{}, value...)}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	e.expires = expiry(now, ttl)
	return m.put(e, now)
}

// Delete implements [Store].
func (m *Memory) Delete(ctx context.Context, key string) error {
	if err := check(ctx, key, nil); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if e := m.entries[key]; e != nil {
		m.remove(e)
	}
	return nil
}

// Increment implements [Store].
func (m *Memory) Increment(ctx context.Context, key string, by int64, ttl time.Duration) (n int64, left time.Duration, err error) {
	if err := check(ctx, key, nil); err != nil {
		return 0, 0, err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	now := time.Now()
	e, expires := m.find(key, now), expiry(now, ttl)
	n = by
	if e != nil {
		old, ok := e.number()
		n, expires = old+by, e.expires
		if !ok || (n > old) != (by > 0) {
			return 0, 0, ErrNotCounter
		}
	}
	if e != nil && e.counter {
		e.count = n
	} else if err := m.put(&entry{key: strings.Clone(key), counter: true, count: n, expires: expires}, now); err != nil {
		return 0, 0, err
	}
	if !expires.IsZero() {
		left = expires.Sub(now)
	}
	return n, left, nil
}

func check(ctx context.Context, key string, value []byte) error {
	if len(key) > MaxKeyBytes || len(value) > MaxValueBytes {
		return ErrTooLarge
	}
	return ctx.Err()
}

func expiry(now time.Time, ttl time.Duration) time.Time {
	if ttl <= 0 {
		return time.Time{}
	}
	return now.Add(ttl)
}

// The methods below need m.mu.

// find returns the key's live entry, if it has one, and counts that as a use.
func (m *Memory) find(key string, now time.Time) *entry {
	e := m.entries[key]
	if e == nil {
		return nil
	}
	if e.expired(now) {
		m.remove(e)
		return nil
	}
	list := m.listOf(e)
	list.remove(e)
	list.add(e)
	return e
}

// put makes e its key's entry.
func (m *Memory) put(e *entry, now time.Time) error {
	limit := m.MaxBytes
	if limit == 0 {
		limit = defaultMaxBytes
	} else if limit < 0 {
		limit = math.MaxInt64 / 2
	}
	size := e.size()
	if size > limit/2 {
		return ErrTooLarge
	}
	if old := m.entries[e.key]; old != nil {
		m.remove(old)
	}
	// Each insertion removes up to two expired entries, so that they do not pile up
	// until the cap is reached.
	m.dropExpired(now)
	m.dropExpired(now)
	for e.counter && m.counters.bytes+size > limit/2 {
		dropped := m.dropExpired(now)
		if !dropped {
			m.remove(m.counters.oldest)
		}
	}
	// Neither e nor the counters are over half, so there is a value to drop.
	for m.counters.bytes+m.values.bytes+size > limit {
		dropped := m.dropExpired(now)
		if !dropped {
			m.remove(m.values.oldest)
		}
	}

	if m.entries == nil {
		m.entries = make(map[string]*entry)
	}
	m.entries[e.key] = e
	m.peak = max(m.peak, len(m.entries))
	m.listOf(e).add(e)
	if !e.expires.IsZero() {
		heap.Push(&m.expiring, e)
	}
	return nil
}

// dropExpired removes one expired entry, and reports whether there was one.
func (m *Memory) dropExpired(now time.Time) bool {
	if len(m.expiring) == 0 || !m.expiring[0].expired(now) {
		return false
	}
	m.remove(m.expiring[0])
	return true
}

func (m *Memory) remove(e *entry) {
	delete(m.entries, e.key)
	m.listOf(e).remove(e)
	if !e.expires.IsZero() {
		heap.Remove(&m.expiring, e.heapIndex)
	}
	// A map never shrinks, and no entry's size counts its empty slots. The cost of
	// this copy is amortised over the removals since the peak.
	if m.peak > 256 && len(m.entries) < m.peak/4 {
		smaller := make(map[string]*entry, len(m.entries))
		maps.Copy(smaller, m.entries)
		m.entries, m.peak, m.expiring = smaller, len(smaller), slices.Clone(m.expiring)
	}
}

func (m *Memory) listOf(e *entry) *lruList {
	if e.counter {
		return &m.counters
	}
	return &m.values
}
