package metrics

import (
	"maps"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

// bounds is the upper ends of the histogram's buckets, but for the last, which has none.
var bounds = [...]time.Duration{
	100 * time.Microsecond, 250 * time.Microsecond, 500 * time.Microsecond, time.Millisecond, 2500 * time.Microsecond,
	5 * time.Millisecond, 10 * time.Millisecond, 25 * time.Millisecond, 50 * time.Millisecond, 100 * time.Millisecond,
	250 * time.Millisecond, 500 * time.Millisecond, time.Second, 2500 * time.Millisecond, 5 * time.Second, 10 * time.Second,
}

var methods = [...]string{"GET", "POST", "PUT", "DELETE", "PATCH", "HEAD", "OPTIONS", "CONNECT", "TRACE", "other"}

// A table is the counts of every route. Requests read it without a lock, and
// the rare one that adds to it replaces what it changes.
type table struct {
	mu     sync.Mutex
	routes atomic.Pointer[map[string]*route]
}

type route struct {
	mu     sync.Mutex
	series atomic.Pointer[[]*series]
}

// A series is the requests of one route, method and status.
type series struct {
	method  string
	status  int
	stripes []stripe // so that processors seldom write to the same one
}

type stripe struct {
	micros  atomic.Int64
	buckets [len(bounds) + 1]atomic.Int64
	_       [48]byte // to three cache lines
}

func (t *table) all() map[string]*route {
	if routes := t.routes.Load(); routes != nil {
		return *routes
	}
	return nil
}

func (t *table) of(pattern string) *route {
	if r := t.all()[pattern]; r != nil {
		return r
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if r := t.all()[pattern]; r != nil {
		return r
	}
	r := new(route)
	r.series.Store(new([]*series))
	grown := map[string]*route{strings.Clone(pattern): r}
	maps.Copy(grown, t.all())
	t.routes.Store(&grown)
	return r
}

func (r *route) count(method string, status int, took time.Duration) {
	s := r.find(method, status)
	if s == nil {
		s = r.add(method, status)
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
	stripe.micros.Add((took + time.Microsecond/2).Microseconds())
}

func (r *route) find(method string, status int) *series {
	for _, s := range *r.series.Load() {
		if s.status == status && s.method == method {
			return s
		}
	}
	return nil
}

func (r *route) add(method string, status int) *series {
	known := slices.Index(methods[:], method)
	if known < 0 {
		known = len(methods) - 1
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.find(methods[known], status)
	if s == nil {
		s = &series{methods[known], status, make([]stripe, min(runtime.GOMAXPROCS(0), 16))}
		r.series.Store(new(append(slices.Clip(*r.series.Load()), s)))
	}
	return s
}
