// Package scheduler runs tasks on a pool of workers. It knows no sockets.
//
// A worker takes a task from the queue, runs it to the end and takes the next,
// with no goroutine switch in between. While anything is waiting, one more worker
// is runnable: the spare. If the task blocks or is preempted, Go runs the spare,
// which wakes a spare of its own. So tasks may block and compute freely, and
// nothing has to detect that. While they do neither, about one worker runs on
// each processor.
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

	spares         int           // workers that are runnable and will look at the queue
	unassigned     *worker       // a spare that belongs to no running worker
	lastExtraSpare clock.Instant // when Dispatch last added a spare although there was one
	yielding       int           // workers in runtime.Gosched
	yieldCost      time.Duration // how long recent yields have kept the queue waiting
	lastStart      clock.Instant // when a task last started
	pollUntil      clock.Instant // until when a worker that runs out of tasks calls poll

	idle         []*worker   // most recently parked last
	idleTimer    *time.Timer // ends the workers that have been idle for idleTimeout
	idleTimerSet bool
	stopped      bool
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

// Dispatch starts the tasks that Enqueue has queued. Its caller should be about to
// park, so that they run next on its processor.
func (s *Scheduler) Dispatch() {
	s.mu.Lock()
	if s.queue.len() > 1 {
		s.allowPolling(clock.Now())
	}
	needSpare := s.queue.len() > 0
	if needSpare && s.spares > 0 {
		needSpare = s.allowExtraSpare()
	}
	var spare *worker
	if needSpare {
		spare = s.addSpare()
		s.unassigned = spare
	}
	s.mu.Unlock()
	s.wake(spare)
}

// allowExtraSpare reports whether to add a spare although there is one, which may be
// waiting behind goroutines that compute. It allows that once in a millisecond.
func (s *Scheduler) allowExtraSpare() bool {
	now := clock.Now()
	if now.Sub(s.lastExtraSpare) < time.Millisecond {
		return false
	}
	s.lastExtraSpare = now
	return true
}

// unlockAndWake releases the lock, and wakes a spare if there is none.
func (s *Scheduler) unlockAndWake() {
	var spare *worker
	if s.spares == 0 {
		spare = s.addSpare()
		s.unassigned = spare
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
	s.stopIdleWorkers(clock.Never)
	if s.idleTimer != nil {
		s.idleTimer.Stop()
	}
}
