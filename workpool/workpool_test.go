package workpool

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

func nothing() {}

func (p *Pool) waiting() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.queue.length
}

// fill holds every free slot until release is called, and says how many that is.
func fill(p *Pool) (held int, release func()) {
	var group sync.WaitGroup
	gate, got := make(chan struct{}), make(chan bool)
	for ; ; held++ {
		group.Go(func() {
			if p.TryDo(func() { got <- true; <-gate }) != nil {
				got <- false
			}
		})
		if !<-got {
			return held, func() { close(gate); group.Wait() }
		}
	}
}

// expectSlots checks that an idle pool has neither lost nor gained a slot.
func expectSlots(t *testing.T, p *Pool, want int) {
	t.Helper()
	held, release := fill(p)
	release()
	if held != want || p.waiting() != 0 {
		t.Errorf("%d slots and %d waiters, want %d and none", held, p.waiting(), want)
	}
}

// enqueue returns once task is in the queue of a full pool.
func enqueue(ctx context.Context, t *testing.T, p *Pool, task func()) <-chan error {
	t.Helper()
	before, result := p.waiting(), make(chan error, 1)
	go func() { result <- p.Do(ctx, task) }()
	testkit.Eventually(t, "a place in the queue", func() bool { return p.waiting() > before })
	return result
}

func TestSizes(t *testing.T) {
	expectSlots(t, new(Pool), runtime.GOMAXPROCS(0))
	expectSlots(t, &Pool{Limit: 0}, runtime.GOMAXPROCS(0))
	for _, size := range []int{1, 3, 37} {
		p := &Pool{Limit: size}
		expectSlots(t, p, size)
		if p.capacity != 64*size {
			t.Errorf("a queue of %d for %d slots", p.capacity, size)
		}
	}
	for _, bad := range [][2]int{{-1, 0}, {0, -1}} {
		func() {
			defer func() {
				if v := recover(); !strings.Contains(fmt.Sprint(v), "zero picks the default") {
					t.Errorf("New%v: %v", bad, v)
				}
			}()
			(&Pool{Limit: bad[0], Queue: bad[1]}).TryDo(func() {})
		}()
	}
}

func TestQueueKeepsOrderAndShedsAndLetsWaitersLeave(t *testing.T) {
	p := &Pool{Limit: 1, Queue: 5}
	_, release := fill(p)
	var order []int
	var results []<-chan error
	var cancels []context.CancelFunc
	add := func(i int) {
		ctx, cancel := context.WithCancel(t.Context())
		results, cancels = append(results, enqueue(ctx, t, p, func() { order = append(order, i) })), append(cancels, cancel)
	}
	for i := range 5 {
		add(i)
	}
	shed := func() { t.Error("a task ran in a full pool") }
	if err, tried := p.Do(t.Context(), shed), p.TryDo(shed); err != ErrFull || tried != ErrFull {
		t.Errorf("Do: %v; TryDo: %v", err, tried)
	}
	for _, i := range []int{2, 0, 4} {
		cancels[i]()
		if err := testkit.Receive(t, results[i], "a waiter to leave"); err != context.Canceled {
			t.Errorf("waiter %d: %v", i, err)
		}
	}
	add(5)
	add(6)
	release()
	p.Do(t.Context(), func() { order = append(order, 7) })
	for _, i := range []int{1, 3, 5, 6} {
		if err := testkit.Receive(t, results[i], "a task"); err != nil {
			t.Errorf("waiter %d: %v", i, err)
		}
	}
	if !slices.Equal(order, []int{1, 3, 5, 6, 7}) {
		t.Errorf("ran %v", order)
	}
	expectSlots(t, p, 1)
}

func TestEndedContextRunsNothing(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 0)
	defer cancel()
	if err := new(Pool).Do(ctx, func() { t.Error("it ran") }); err != context.DeadlineExceeded {
		t.Error(err)
	}
}

func explode() { panic(io.ErrUnexpectedEOF) }

func TestPanicIsReturned(t *testing.T) {
	p := &Pool{Limit: 1}
	err := p.Do(t.Context(), explode)
	e, ok := errors.AsType[*PanicError](err)
	if !ok || e.Value != io.ErrUnexpectedEOF || !errors.Is(err, io.ErrUnexpectedEOF) || !strings.Contains(string(e.Stack), "workpool.explode") {
		t.Errorf("%#v", err)
	}
	if err := p.TryDo(func() { panic(42) }); errors.Unwrap(err) != nil || !strings.Contains(fmt.Sprint(err), "panicked: 42\ngoroutine") {
		t.Error(err)
	}
	expectSlots(t, p, 1)
}

func TestGoexitEndsTheCallerAndFreesTheSlot(t *testing.T) {
	p := &Pool{Limit: 1}
	var group sync.WaitGroup
	group.Go(func() { t.Error("Do returned", p.Do(t.Context(), runtime.Goexit)) })
	group.Wait()
	expectSlots(t, p, 1)
}

// Contexts end at any moment here, also while a slot is being handed over.
func TestBoundHoldsUnderChurn(t *testing.T) {
	const size = 3
	p := &Pool{Limit: size, Queue: 8}
	var inside, ran, succeeded atomic.Int64
	task := func() {
		if n := inside.Add(1); n > size {
			t.Errorf("%d tasks at once", n)
		}
		runtime.Gosched()
		inside.Add(-1)
		ran.Add(1)
	}
	var group sync.WaitGroup
	for range 16 {
		group.Go(func() {
			for i := range 1000 {
				ctx, cancel := context.WithCancel(t.Context())
				var err error
				switch i % 3 {
				case 0:
					err = p.TryDo(task)
				case 1:
					go cancel()
					fallthrough
				default:
					err = p.Do(ctx, task)
				}
				cancel()
				if err == nil {
					succeeded.Add(1)
				}
			}
		})
	}
	group.Wait()
	if ran.Load() != succeeded.Load() || ran.Load() == 0 {
		t.Errorf("%d tasks ran and %d were said to", ran.Load(), succeeded.Load())
	}
	expectSlots(t, p, size)
}

func TestTryDoFindsEverySlot(t *testing.T) {
	const size = 4
	p := &Pool{Limit: size}
	var group sync.WaitGroup
	for range size {
		group.Go(func() {
			for range 5000 {
				if err := p.TryDo(runtime.Gosched); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	group.Wait()
}

func TestNothingIsAllocated(t *testing.T) {
	if testkit.Race {
		t.Skip("the race detector allocates")
	}
	p, sum := &Pool{Limit: 1}, 0
	expectNone := func(what string, f func()) {
		if n := testing.AllocsPerRun(200, f); n != 0 {
			t.Errorf("%s: %v allocations", what, n)
		}
	}
	expectNone("Do", func() { p.Do(t.Context(), func() { sum++ }) })
	expectNone("TryDo", func() { p.TryDo(func() { sum++ }) })
	expectNone("shedding", func() { p.TryDo(func() { p.TryDo(nothing) }) })
	expectNone("giving way", yield)

	start, done := make(chan struct{}), make(chan error)
	defer close(start)
	go func() {
		for range start {
			done <- p.Do(t.Context(), nothing)
		}
	}()
	expectNone("queueing", func() {
		p.Do(t.Context(), func() {
			for start <- struct{}{}; p.waiting() == 0; {
				runtime.Gosched()
			}
		})
		<-done
	})
}

func TestBusyPoolLetsThePollerRun(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	r, w, err := os.Pipe()
	testkit.Check(t, err)
	defer r.Close()
	defer w.Close()
	if r.SetReadDeadline(time.Time{}) != nil {
		t.Skip("Go does not poll pipes here")
	}
	var heard atomic.Int64
	go func() {
		for buf := make([]byte, 1); ; heard.Add(1) {
			if _, err := r.Read(buf); err != nil {
				return
			}
		}
	}()
	p := new(Pool)
	work := func() {
		for began := now(); now()-began < timeSlice; {
		}
	}
	// Go's own poll, every 10 ms, would come after 50 tasks.
	const most = int(maxCredit/timeSlice) + 5
	for sent := range int64(20) {
		w.Write([]byte{0})
		for tasks := 0; heard.Load() == sent; tasks++ {
			if tasks > most {
				t.Fatalf("message %d is unread after %d tasks", sent, tasks)
			}
			p.TryDo(work)
		}
	}
}

func TestLongTasksAreNoticedAfterBriefOnes(t *testing.T) {
	var p pacer
	p.brief.Store(true)
	timed := p.begin()
	for timed.weight == 0 {
		timed = p.begin()
	}
	timed.began -= timeSlice / sampling
	p.end(timed)
	if p.brief.Load() || time.Duration(p.worked.Load()) < timeSlice {
		t.Errorf("brief: %v; worked: %d", p.brief.Load(), p.worked.Load())
	}
}
