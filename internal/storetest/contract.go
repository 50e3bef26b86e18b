// Package storetest holds the test that every store.Store must pass, and starts
// Redis for tests.
package storetest

import (
	"bytes"
	"context"
	"errors"
	"math"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/store"
)

// Contract tests what store.Store promises. It calls open for each subtest. The
// store must have room for a value of store.MaxValueBytes. It may be the same one
// each time, since no two subtests use the same key, but must start out empty.
func Contract(t *testing.T, open func(t *testing.T) store.Store) {
	for _, test := range []struct {
		name string
		run  func(subject)
	}{
		{"any bytes", anyBytes}, {"copies", copies}, {"counters", counters}, {"expiry", expiry}, {"limits", limits},
		{"ended context", endedContext}, {"concurrent", concurrent}, {"against a map", againstMap},
	} {
		t.Run(test.name, func(t *testing.T) { test.run(subject{t, open(t)}) })
	}
}

// A subject is a store whose unexpected answers end the test.
type subject struct {
	*testing.T
	store store.Store
}

func (s subject) is(err, want error, what string) {
	s.Helper()
	if !errors.Is(err, want) {
		s.Fatalf("%.60q: got the error %v, want %v", what, err, want)
	}
}

func (s subject) set(key, value string, ttl time.Duration) {
	s.Helper()
	s.is(s.store.Set(s.Context(), key, []byte(value), ttl), nil, "Set "+key)
}

func (s subject) get(key string) ([]byte, bool) {
	s.Helper()
	value, found, err := s.store.Get(s.Context(), key)
	s.is(err, nil, "Get "+key)
	return value, found
}

func (s subject) has(key, want string) {
	s.Helper()
	if value, found := s.get(key); !found || string(value) != want {
		s.Fatalf("Get %.60q = %.60q, %v; want %.60q", key, value, found, want)
	}
}

func (s subject) lacks(key string) {
	s.Helper()
	if value, found := s.get(key); found || len(value) > 0 {
		s.Fatalf("Get %.60q = %.60q, %v; want nothing", key, value, found)
	}
}

// add checks the sum, and that the key has what is left of a life of lasts.
func (s subject) add(key string, by int64, ttl time.Duration, want int64, lasts time.Duration) {
	s.Helper()
	n, left, err := s.store.Increment(s.Context(), key, by, ttl)
	s.is(err, nil, "Increment "+key)
	if n != want || left > lasts || left < lasts-time.Minute || (left == 0) != (lasts == 0) {
		s.Fatalf("Increment %.60q by %d = %d, %v; want %d, about %v", key, by, n, left, want, lasts)
	}
}

func (s subject) cannotAdd(key string, by int64, want error) {
	s.Helper()
	_, _, err := s.store.Increment(s.Context(), key, by, 0)
	s.is(err, want, "Increment "+key)
}

func anyBytes(s subject) {
	var all []byte
	for b := range 256 {
		all = append(all, byte(b))
	}
	keys := []string{"", "\x00", "\x00\x00", "a b\r\n", "k", "K", "k*", "{k}", string(all)}
	for _, key := range keys {
		s.lacks(key)
		s.set(key, key+string(all), 0)
	}
	for _, key := range keys {
		s.has(key, key+string(all))
		s.is(s.store.Set(s.Context(), key, nil, 0), nil, "Set nil")
		s.has(key, "")
		for range 2 {
			s.is(s.store.Delete(s.Context(), key), nil, "Delete "+key)
			s.lacks(key)
		}
	}
}

func copies(s subject) {
	given := []byte("mine")
	s.is(s.store.Set(s.Context(), "copy", given, 0), nil, "Set")
	clear(given)
	got, _ := s.get("copy")
	clear(got)
	s.has("copy", "mine")
	got, _ = s.get("copy")
	s.set("copy", "next", 0)
	if s.has("copy", "next"); string(got) != "mine" {
		s.Fatalf("a value that was kept changed to %q", got)
	}
}

func counters(s subject) {
	s.add("n", 0, 0, 0, 0)
	s.has("n", "0")
	s.add("n", -7, time.Hour, -7, 0)
	s.has("n", "-7")
	s.set("n", "41", time.Hour)
	s.add("n", 1, 0, 42, time.Hour)

	// These are past what a float64 holds exactly.
	s.add("high", math.MaxInt64-1, 0, math.MaxInt64-1, 0)
	s.add("high", 1, 0, math.MaxInt64, 0)
	s.cannotAdd("high", 1, store.ErrNotCounter)
	s.has("high", "9223372036854775807")
	s.add("low", math.MinInt64, 0, math.MinInt64, 0)
	s.cannotAdd("low", -1, store.ErrNotCounter)
	s.cannotAdd("low", math.MinInt64, store.ErrNotCounter)

	for _, text := range []string{"", "x", "1.0", " 1", "1 ", "+1", "01", "-0", "1e3", "9223372036854775808"} {
		s.set("text", text, 0)
		s.cannotAdd("text", 1, store.ErrNotCounter)
		s.has("text", text)
	}
}

func expiry(s subject) {
	const brief = 30 * time.Millisecond
	s.set("negative", "v", -1)
	s.add("negative counter", 1, -1, 1, 0)
	s.set("longest", "v", math.MaxInt64)
	if _, left, err := s.store.Increment(s.Context(), "longest counter", 1, math.MaxInt64); err != nil || left < time.Hour {
		s.Fatalf("Increment with the longest ttl: %v left, %v", left, err)
	}
	s.set("made lasting", "v", brief)
	s.set("made lasting", "v", 0)
	s.add("window", 1, time.Hour, 1, time.Hour)
	s.add("window", 1, brief, 2, time.Hour)
	s.set("made brief", "v", time.Hour)
	s.set("made brief", "v", brief)
	s.set("instant", "v", time.Nanosecond)
	s.add("brief counter", 5, brief, 5, brief)

	start := time.Now()
	s.set("brief", "v", brief)
	testkit.Eventually(s, "a value to expire", func() bool { _, found := s.get("brief"); return !found })
	if lasted := time.Since(start); lasted < brief-time.Millisecond {
		s.Fatalf("a value with a ttl of %v lasted %v", brief, lasted)
	}
	s.lacks("made brief")
	s.lacks("instant")
	s.add("brief counter", 1, time.Hour, 1, time.Hour)
	s.add("window", 1, 0, 3, time.Hour)
	for _, key := range []string{"negative", "longest", "made lasting"} {
		s.has(key, "v")
	}
}

func limits(s subject) {
	ctx, key := s.Context(), strings.Repeat("k", store.MaxKeyBytes)
	value := bytes.Repeat([]byte("0123456"), store.MaxValueBytes/7+1)
	s.add(key, 1, 0, 1, 0)
	s.is(s.store.Set(ctx, key, value[:store.MaxValueBytes], 0), nil, "Set of the longest value")
	s.is(s.store.Set(ctx, key, value[:store.MaxValueBytes+1], 0), store.ErrTooLarge, "Set of a longer value")
	if got, _ := s.get(key); !bytes.Equal(got, value[:store.MaxValueBytes]) {
		s.Fatalf("the longest value came back changed, with %d bytes", len(got))
	}
	s.is(s.store.Delete(ctx, key), nil, "Delete")

	key += "k"
	_, _, err := s.store.Get(ctx, key)
	s.is(err, store.ErrTooLarge, "Get of a long key")
	s.is(s.store.Set(ctx, key, nil, 0), store.ErrTooLarge, "Set of a long key")
	s.is(s.store.Delete(ctx, key), store.ErrTooLarge, "Delete of a long key")
	s.cannotAdd(key, 1, store.ErrTooLarge)
}

func endedContext(s subject) {
	s.set("untouched", "1", 0)
	ctx, cancel := context.WithCancel(s.Context())
	cancel()
	_, _, err := s.store.Get(ctx, "untouched")
	s.is(err, context.Canceled, "Get")
	s.is(s.store.Set(ctx, "untouched", nil, 0), context.Canceled, "Set")
	s.is(s.store.Delete(ctx, "untouched"), context.Canceled, "Delete")
	_, _, err = s.store.Increment(ctx, "untouched", 1, 0)
	s.is(err, context.Canceled, "Increment")
	s.has("untouched", "1")
}

// concurrent checks that each sum is given out once, and that no value is torn.
func concurrent(s subject) {
	const callers, each = 8, 100
	var seen [callers*each + 1]atomic.Bool
	var group sync.WaitGroup
	for caller := range callers {
		group.Go(func() {
			mine := bytes.Repeat([]byte{byte(caller)}, 500)
			for i := range each {
				n, left, err := s.store.Increment(s.Context(), "contended", 1, time.Hour)
				if err != nil || left <= 0 || n < 1 || n > callers*each || seen[n].Swap(true) {
					s.Errorf("Increment = %d, %v, %v; want a new sum that expires", n, left, err)
					return
				}
				if i%5 != 0 {
					continue
				}
				setErr := s.store.Set(s.Context(), "overwritten", mine, 0)
				got, _, err := s.store.Get(s.Context(), "overwritten")
				if err = errors.Join(setErr, err); err != nil || len(got) != len(mine) || bytes.Count(got, got[:1]) != len(got) {
					s.Errorf("Get = %v, %v; want one caller's value", got, err)
					return
				}
			}
		})
	}
	group.Wait()
	s.has("contended", strconv.Itoa(callers*each))
}

func againstMap(s subject) {
	type entry struct {
		value string
		ttl   time.Duration
	}
	model, random := map[string]entry{}, rand.New(rand.NewPCG(9, 111))
	for range 1000 {
		key := "model " + strconv.Itoa(random.IntN(10))
		ttl, number := time.Duration(random.IntN(3))*time.Hour, random.Int64N(200)-100
		old, found := model[key]
		switch random.IntN(6) {
		case 0:
			model[key] = entry{strings.Repeat("x", random.IntN(100)), ttl}
			s.set(key, model[key].value, ttl)
		case 1:
			model[key] = entry{strconv.FormatInt(number, 10), ttl}
			s.set(key, model[key].value, ttl)
		case 2:
			delete(model, key)
			s.is(s.store.Delete(s.Context(), key), nil, "Delete "+key)
		case 3:
			if !found {
				old = entry{"0", ttl}
			}
			if n, err := strconv.ParseInt(old.value, 10, 64); err != nil {
				s.cannotAdd(key, number, store.ErrNotCounter)
			} else {
				model[key] = entry{strconv.FormatInt(n+number, 10), old.ttl}
				s.add(key, number, ttl, n+number, old.ttl)
			}
		default:
			if found {
				s.has(key, old.value)
			} else {
				s.lacks(key)
			}
		}
	}
}
