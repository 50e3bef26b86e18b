package scheduler

import (
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/engine/clock"
	"github.com/briskhttp/brisk/internal/testkit"
)

type writeFunc func()

func (f writeFunc) Send()            { f() }
func (writeFunc) Sent(clock.Instant) {}

func TestWritesWaitOnlyWhileTasksAreQuick(t *testing.T) {
	b, now := newWriteBatch(), clock.Instant(time.Hour)
	b.writes = []Write{writeFunc(nil)}
	// run reports whether a write that a task has just made is due.
	run := func(took time.Duration, othersWait bool) bool {
		b.taskStarted(now, othersWait)
		now = now.Add(took)
		b.taskEnded(now)
		b.began = clock.Never
		return b.due(now)
	}
	sentAtOnce := func() (n int) {
		for {
			n++
			due := run(time.Microsecond, true)
			if !due {
				return n
			}
		}
	}
	if n := sentAtOnce(); n != firstBypass {
		t.Errorf("at first, %d writes are sent at once", n)
	}
	afterShortTask := run(maxDelay, true)
	afterLoneTask := run(time.Second, false)
	if afterShortTask || afterLoneTask {
		t.Error("a task that held nothing up for long made a write due")
	}
	for _, step := range []struct {
		took time.Duration
		want int
	}{
		{3 * time.Millisecond, 3000}, {time.Minute, maxBypass},
		{time.Millisecond, shortBypass}, // it comes alone
		{time.Millisecond, 2 * (shortBypass + 1)},
	} {
		took, want := step.took, step.want
		due := run(took, true)
		if !due {
			t.Errorf("a write waits after a task of %v", took)
		}
		if n := sentAtOnce(); n != want {
			t.Errorf("after a task of %v, %d writes are sent at once, want %d", took, n, want)
		}
	}
	if !b.due(now.Add(maxDelay + 1)) {
		t.Error("an old write is not due")
	}
	b.writes = make([]Write, maxWrites)
	if !b.due(now) {
		t.Error("a full batch is not due")
	}
}

var kindsOfWrite = map[string]func(*Scheduler, func()){
	"write": func(s *Scheduler, f func()) { s.Defer(writeFunc(f)) },
	"task":  func(s *Scheduler, f func()) { s.DeferTask(taskFunc(f)) },
}

// allowWaiting puts the write batch in the state that many quick tasks leave it in.
func allowWaiting(s *Scheduler) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batch.bypass = 0
}

func TestWritesOfQuickTasksGoTogether(t *testing.T) {
	for name, write := range kindsOfWrite {
		s := start(t, 1)
		// A pause of the whole process may split a batch, but not every one.
		testkit.Eventually(t, "a batch of "+name+"s", func() bool {
			const tasks = 8
			var ran atomic.Int64
			before := make(chan int64, tasks)
			allowWaiting(s)
			runAll(t, s, tasks, func(int) {
				ran.Add(1)
				write(s, func() { before <- ran.Load() })
			})
			return testkit.Receive(t, before, "the first write") == tasks
		})
	}
}

func TestAWriteDoesNotWaitForTheEndOfASlowTask(t *testing.T) {
	for name, write := range kindsOfWrite {
		for how, pause := range map[string]func(){"computes": func() {}, "blocks": func() { time.Sleep(time.Millisecond) }} {
			t.Run(name+" before a task that "+how, func(t *testing.T) {
				s := start(t, 1)
				allowWaiting(s)
				var sent atomic.Bool
				giveUp := time.Now().Add(2 * testkit.Timeout)
				runAll(t, s, 2, func(i int) {
					if i == 0 {
						write(s, func() { sent.Store(true) })
					}
					for i == 1 && !sent.Load() && time.Now().Before(giveUp) {
						pause()
					}
				})
			})
		}
	}
}

func TestWritesGoAtOnceWhileTasksStaySlow(t *testing.T) {
	for name, write := range kindsOfWrite {
		s := start(t, 1)
		allowWaiting(s)
		const pairs = 8 * shortBypass / 2
		var waited atomic.Int64
		for range pairs {
			var sent atomic.Bool
			runAll(t, s, 2, func(i int) {
				if i == 0 {
					write(s, func() { sent.Store(true) })
					return
				}
				if !sent.Load() {
					waited.Add(1)
				}
				testkit.Compute(time.Millisecond)
			})
		}
		// The first may, and one whose own task happens to be preempted.
		if n := waited.Load(); n > 4 {
			t.Errorf("%d %ss of %d waited for the slow task", n, name, pairs)
		}
	}
}

func TestTheLastWriteOfAStreakDoesNotWaitForGoroutinesThatCompute(t *testing.T) {
	const others, tries = 4, 5
	start(t, 1)
	var steps [others]*atomic.Int64
	for i := range steps {
		steps[i] = background(t)
	}
	total := func() (n int64) {
		for _, s := range steps {
			n += s.Load()
		}
		return n
	}
	late, passed := 0, make(chan int64, 1)
	for range tries {
		s := start(t, 1)
		for range firstBypass + 2*maxStreak {
			s.Enqueue(taskFunc(func() {}))
		}
		s.Enqueue(taskFunc(func() {
			testkit.Compute(minSlice * 3 / 2)
			before := total()
			s.Defer(writeFunc(func() { passed <- total() - before }))
		}))
		s.Dispatch()
		if testkit.Receive(t, passed, "the write") > 0 {
			late++
		}
	}
	// Go may happen to preempt the worker between the task and the write.
	if late > tries/2 {
		t.Errorf("%d writes of %d waited for the other goroutines", late, tries)
	}
}
