// Package scheduler runs tasks on a pool of workers. It knows no sockets.
//
// A worker takes a task from the queue, runs it to the end and takes the next,
// with no goroutine switch in between. While anything is waiting, one more worker
// is runnable: the spare. If the task blocks or is preempted, Go runs the spare,
// which calls up a spare of its own. So tasks may block and compute freely,
// nothing has to notice that they do, and while they don't, about one worker runs
// on each processor.
//
// worker.go is that loop, fairness.go is how it shares a processor with other
// goroutines, and batch.go is how the writes of quick tasks are sent together.
package scheduler

import (
	"runtime"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/engine/clock"
)

// A Task is a piece of work. Run may block, and may end its goroutine.
type Task interface{ Run() }

// A Scheduler is safe for concurrent use.
type Scheduler struct {
	procs int
	poll  func()

	// mu guards the rest, and the fields of every worker.
	mu    sync.Mutex
	queue queue
	batch writeBatch

	spares    int           // workers that are runnable and will look at the queue
	unclaimed *worker       // a spare that no worker has called or claimed
	doubtedAt clock.Instant // when Dispatch last called a spare although there was one
	yielding  int           // workers in runtime.Gosched
	yieldCost time.Duration // how long that has kept the queue waiting of late
	lastStart clock.Instant // of a task
	pollUntil clock.Instant // until when a worker that runs out of tasks calls poll

	idle     []*worker // most recently parked last
	retirer  *time.Timer
	retiring bool // retirer is set
	stopped  bool
}

// New returns a scheduler. It has no goroutines until it has tasks. A worker that
// has run out of them may call poll, which may Enqueue more and must not block.
func New(poll func()) *Scheduler {
	return &Scheduler{procs: runtime.GOMAXPROCS(0), poll: poll, pollUntil: clock.Now(), batch: newWriteBatch()}
}

// Submit has t run after the tasks that are queued.
func (s *Scheduler) Submit(t Task) {
	s.mu.Lock()
	s.queue.pushBack(t)
	s.unlockAndWake()
}

// Enqueue is Submit for a caller that has several tasks. Dispatch must follow,
// unless the caller is poll.
func (s *Scheduler) Enqueue(t Task) {
	s.mu.Lock()
	s.queue.pushBack(t)
	s.mu.Unlock()
}

// Dispatch starts the tasks of Enqueue. Its caller should be about to park, so
// that they take over its place on the processor.
func (s *Scheduler) Dispatch() {
	s.mu.Lock()
	if s.queue.len() > 1 {
		s.allowPolling(clock.Now())
	}
	var spare *worker
	if s.queue.len() > 0 && (s.spares == 0 || s.doubtSpares()) {
		spare = s.callSpare()
		s.unclaimed = spare
	}
	s.mu.Unlock()
	s.wake(spare)
}

// doubtSpares reports whether to call a spare although there is one, which may be
// waiting behind goroutines that compute. It allows that once in a millisecond.
func (s *Scheduler) doubtSpares() bool {
	now := clock.Now()
	if now.Sub(s.doubtedAt) < time.Millisecond {
		return false
	}
	s.doubtedAt = now
	return true
}

// unlockAndWake makes sure that there is a spare.
func (s *Scheduler) unlockAndWake() {
	var spare *worker
	if s.spares == 0 {
		spare = s.callSpare()
		s.unclaimed = spare
	}
	s.mu.Unlock()
	s.wake(spare)
}

// Stop ends the idle workers, and each of the others when it runs out of work.
// Tasks that are submitted later still run.
func (s *Scheduler) Stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.stopped = true
	s.retire(clock.Never)
	if s.retirer != nil {
		s.retirer.Stop()
	}
}
