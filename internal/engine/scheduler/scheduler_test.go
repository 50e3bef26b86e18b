package scheduler

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk/internal/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

type taskFunc func()

func (f taskFunc) Run() { f() }

// start returns a scheduler, with the program on procs processors.
func start(t *testing.T, procs int) *Scheduler {
	before := runtime.GOMAXPROCS(procs)
	s := New(func() {})
	t.Cleanup(func() { s.Stop(); runtime.GOMAXPROCS(before) })
	return s
}

// runAll queues n calls of f as the poller does, and waits for them.
func runAll(t *testing.T, s *Scheduler, n int, f func(i int)) {
	t.Helper()
	var left atomic.Int64
	left.Store(int64(n))
	done := make(chan bool)
	for i := range n {
		s.Enqueue(taskFunc(func() {
			defer func() {
				if left.Add(-1) == 0 {
					close(done)
				}
			}()
			f(i)
		}))
	}
	s.Dispatch()
	testkit.Receive(t, done, "the tasks")
}

func TestTasksMayWaitForEachOther(t *testing.T) {
	for _, procs := range []int{1, 4} {
		const tasks = 300
		var arrived sync.WaitGroup
		arrived.Add(tasks)
		runAll(t, start(t, procs), tasks, func(int) { arrived.Done(); arrived.Wait() })
	}
}

// Whatever the tasks do, each runs once, and each write is sent once.
func TestNothingIsLost(t *testing.T) {
	for seed := range uint64(12) {
		s, rng := start(t, 1+int(seed%3)), rand.New(rand.NewPCG(seed, 0))
		const tasks = 2000
		kinds, counts := make([]int, tasks), make([]atomic.Int32, tasks)
		for i := range kinds {
			kinds[i] = rng.IntN(5 + 40*int(seed%2))
		}
		runAll(t, s, tasks, func(i int) {
			count := func() { counts[i].Add(1) }
			switch kinds[i] {
			case 0:
				s.Submit(taskFunc(count))
			case 1:
				s.DeferTask(taskFunc(count))
				time.Sleep(time.Millisecond)
			case 2:
				count()
				runtime.Goexit()
			case 3:
				testkit.Compute(time.Duration(i%7) * 50 * time.Microsecond)
				runtime.Gosched()
				fallthrough
			default:
				s.Defer(writeFunc(count))
			}
		})
		for i := range counts {
			testkit.Eventually(t, "each to be done once", func() bool { return counts[i].Load() == 1 })
		}
	}
}

func TestIdleWorkersEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := New(func() {})
		runAll(t, s, 500, func(int) { time.Sleep(time.Second) })
		idle := func(after time.Duration) (workers, ring int) {
			time.Sleep(after)
			synctest.Wait()
			s.mu.Lock()
			defer s.mu.Unlock()
			return len(s.idle), len(s.queue.ring)
		}
		if workers, _ := idle(idleTimeout / 2); workers < 500 {
			t.Errorf("only %d workers are kept for the next burst", workers)
		}
		if workers, ring := idle(idleTimeout); workers+ring > 0 {
			t.Errorf("%d workers and a ring of %d are left", workers, ring)
		}
	})
}

func TestTasksRunAfterStop(t *testing.T) {
	s := start(t, 1)
	s.Stop()
	runAll(t, s, 3, func(int) {})
	testkit.Eventually(t, "the workers to end", func() bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		return s.spares == 0 && len(s.idle) == 0
	})
}

type numbered int

func (numbered) Run() {}

func TestQueueAgreesWithASlice(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 0))
	var q queue
	var want []Task
	for i := range 20_000 {
		switch choice := rng.IntN(5 + i/2000%2*4); {
		case choice == 0:
			q.pushFront(numbered(i))
			want = slices.Insert(want, 0, Task(numbered(i)))
		case choice < 3:
			q.pushBack(numbered(i))
			want = append(want, numbered(i))
		case len(want) > 0:
			if got := q.pop(); got != want[0] {
				t.Fatalf("step %d: got %v, want %v", i, got, want[0])
			}
			want = want[1:]
		}
		q.shrink()
		if q.len() != len(want) {
			t.Fatalf("step %d: %d tasks, want %d", i, q.len(), len(want))
		}
	}
}
