package store_test

import (
	"errors"
	"runtime"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk/internal/storetest"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/store"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

func TestMemory(t *testing.T) {
	storetest.Contract(t, func(*testing.T) store.Store { return new(store.Memory) })
}

// fill sets n values of a size, or makes n counters if that is negative.
func fill(t *testing.T, m *store.Memory, prefix string, n, size int, ttl time.Duration) {
	t.Helper()
	value := make([]byte, max(size, 0))
	for i := range n {
		var err error
		if key := prefix + strconv.Itoa(i); size < 0 {
			_, _, err = m.Increment(t.Context(), key, 1, ttl)
		} else {
			err = m.Set(t.Context(), key, value, ttl)
		}
		testkit.Check(t, err)
	}
}

// kept returns how many of fill's keys are left.
func kept(t *testing.T, m *store.Memory, prefix string, n int) (count int) {
	for i := range n {
		if _, found, _ := m.Get(t.Context(), prefix+strconv.Itoa(i)); found {
			count++
		}
	}
	return count
}

func TestFloodsSpareTheOtherKind(t *testing.T) {
	m := &store.Memory{MaxBytes: 100_000}
	fill(t, m, "counter", 200, -1, time.Hour)
	fill(t, m, "flood", 2000, 1000, 0)
	if n := kept(t, m, "counter", 200); n != 200 {
		t.Errorf("a flood of values left %d of 200 counters", n)
	}
	fill(t, m, "value", 35, 1000, 0)
	fill(t, m, "swarm", 5000, -1, 0)
	if n := kept(t, m, "value", 35); n != 35 {
		t.Errorf("a flood of counters left %d of 35 values", n)
	}
	if n := kept(t, m, "swarm", 5000); n < 200 || n > 250 {
		t.Errorf("%d counters are left, which is not half of the cap", n)
	}
}

func TestLeastRecentlyUsedGoes(t *testing.T) {
	for _, size := range []int{-1, 100} {
		m := &store.Memory{MaxBytes: 10_000}
		fill(t, m, "idle", 1, size, 0)
		fill(t, m, "busy", 1, size, 0)
		for i := range 200 {
			fill(t, m, strconv.Itoa(i)+"-", 1, size, 0)
			if kept(t, m, "busy", 1) != 1 {
				t.Fatalf("size %d: the entry in use was dropped", size)
			}
		}
		if kept(t, m, "idle", 1) != 0 {
			t.Errorf("size %d: the idle entry was kept", size)
		}
	}
}

func TestExpiredGoFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		m := &store.Memory{MaxBytes: 100_000}
		fill(t, m, "old", 20, 1000, time.Hour)
		fill(t, m, "brief", 60, 1000, time.Second)
		time.Sleep(time.Second)
		fill(t, m, "new", 2, 30_000, 0)
		if n := kept(t, m, "old", 20) + kept(t, m, "new", 2); n != 22 {
			t.Errorf("%d of 22 live entries are left", n)
		}
	})
}

func TestEntryOverHalfTheCap(t *testing.T) {
	m := &store.Memory{MaxBytes: 10_000}
	fill(t, m, "a", 1, 10, 0)
	if err := m.Set(t.Context(), "a0", make([]byte, 5000), 0); !errors.Is(err, store.ErrTooLarge) || kept(t, m, "a", 1) != 1 {
		t.Errorf("got %v, want ErrTooLarge and the old value kept", err)
	}
}

func TestCapIsRealMemory(t *testing.T) {
	live := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const limit = 4 << 20
	m, before := &store.Memory{MaxBytes: limit}, live()
	// Large values come after small ones, whose slots in the map must be given back.
	for _, load := range []struct{ n, size int }{{40_000, 1}, {200, 33_000}, {20_000, -1}, {5000, 1025}} {
		fill(t, m, strconv.Itoa(load.size)+"-", load.n, load.size, time.Hour)
		if used := live() - before; used > limit*102/100 || used < limit/2 {
			t.Errorf("entries of size %d take %d bytes under a cap of %d", load.size, used, limit)
		}
	}
	runtime.KeepAlive(m)
}
