package scheduler

import (
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk/internal/testkit"
)

// These tests count events rather than time them, so a busy machine changes little.

// background starts a goroutine that computes until the test ends, and returns
// the count of its steps.
func background(t *testing.T) *atomic.Int64 {
	var steps atomic.Int64
	var stop atomic.Bool
	done := make(chan bool)
	go func() {
		for !stop.Load() {
			steps.Add(1)
		}
		close(done)
	}()
	t.Cleanup(func() { stop.Store(true); <-done })
	return &steps
}

func TestABurstIsNotSpreadOverAnotherGoroutinesTimeSlices(t *testing.T) {
	for name, also := range map[string]func(){
		"plain":             func() {},
		"starts goroutines": func() { go func() {}() },
		"sets timers":       func() { time.AfterFunc(100*time.Microsecond, func() {}) },
	} {
		t.Run(name, func(t *testing.T) {
			s, steps := start(t, 1), background(t)
			const tasks = 200 // and as many slices
			seen := make([]int64, tasks)
			runAll(t, s, tasks, func(i int) {
				seen[i] = steps.Load()
				also()
				testkit.Compute(minSlice)
			})
			if n := len(slices.Compact(seen)); n > tasks/8 {
				t.Errorf("the tasks waited for %d time slices", n)
			}
		})
	}
}

func TestTimersFireDuringALongQueue(t *testing.T) {
	s := start(t, 1)
	const tasks, timers = 1000, 20
	var begun atomic.Int64
	lateness := make(chan int64, timers) // in tasks
	runAll(t, s, tasks, func(i int) {
		at := begun.Add(1)
		if i%(tasks/timers) == 0 {
			time.AfterFunc(time.Microsecond, func() { lateness <- begun.Load() - at })
		}
		testkit.Compute(minSlice / 2)
	})
	var late []int64
	for range timers {
		late = append(late, testkit.Receive(t, lateness, "a timer"))
	}
	if testkit.Race {
		// The bound rests on Go running a goroutine that has just been woken first. The
		// race detector randomizes that (randomizeScheduler in runtime/proc.go).
		return
	}
	// When the system suspends the process, the scheduler takes that for a goroutine
	// that computes, and lengthens the slices that follow. So only a third must be prompt.
	slices.Sort(late)
	if late[timers/3] > 6 {
		t.Errorf("timers were late by so many tasks: %v", late)
	}
}

func TestEndlessTasksStarveNoGoroutine(t *testing.T) {
	for name, test := range map[string]struct {
		chains int
		work   time.Duration
	}{"one quick": {1, 0}, "many quick": {50, 0}, "one slow": {1, 30 * time.Millisecond}, "many slow": {4, 15 * time.Millisecond}} {
		t.Run(name, func(t *testing.T) {
			s, steps := start(t, 1), background(t)
			var seen, changes atomic.Int64
			done := make(chan bool, test.chains)
			giveUp := time.Now().Add(testkit.Timeout / 2)
			var again taskFunc
			again = func() {
				testkit.Compute(test.work)
				now := steps.Load()
				before := seen.Swap(now)
				if before != now {
					changes.Add(1)
				}
				if changes.Load() >= 5 || time.Now().After(giveUp) {
					done <- true
					return
				}
				s.Submit(again)
			}
			for range test.chains {
				s.Submit(again)
			}
			for range test.chains {
				testkit.Receive(t, done, "the tasks")
			}
			if changes.Load() < 5 {
				t.Errorf("the other goroutine ran %d times", changes.Load())
			}
		})
	}
}

// Had each task waited for a time slice of all those before it, this would take
// half a minute.
func TestAQueueOfEndlessComputationsIsStartedInLinearTime(t *testing.T) {
	const tasks = 60
	var begun atomic.Int64
	giveUp := time.Now().Add(2 * testkit.Timeout)
	runAll(t, start(t, 1), tasks, func(int) {
		begun.Add(1)
		for begun.Load() < tasks && time.Now().Before(giveUp) {
		}
	})
}

// The worker looks for more after a batch, but a poll that always finds some does
// not keep it from the goroutines that wait for the network.
func TestAWorkerPollsAfterABatchButNotForEver(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const taskTime = time.Millisecond
		var s *Scheduler
		var polled atomic.Int64
		task := taskFunc(func() { time.Sleep(taskTime) })
		s = New(func() {
			polled.Add(1)
			s.Enqueue(task)
		})
		defer s.Stop()
		time.Sleep(time.Second)

		s.Enqueue(task)
		s.Dispatch()
		time.Sleep(time.Second)
		if n := polled.Load(); n > 0 {
			t.Errorf("%d polls followed a lone task", n)
		}

		s.Enqueue(task)
		s.Enqueue(task)
		s.Dispatch()
		time.Sleep(time.Second)
		if n, most := polled.Load(), int64(2*maxSlice/taskTime); n == 0 || n > most {
			t.Errorf("%d polls followed two tasks, want 1 to %d", n, most)
		}
	})
}
