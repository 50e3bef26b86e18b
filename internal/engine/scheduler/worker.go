package scheduler

import (
	"context"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/briskhttp/brisk/internal/ablation"
	"github.com/briskhttp/brisk/internal/engine/clock"
)

// idleTimeout is how long a worker stays idle before it ends, so that the stacks
// that a burst needed are freed.
const idleTimeout = 2 * time.Second

// A worker is a goroutine that runs tasks. It is idle, a spare, or running.
// The methods in this file need the scheduler's lock, except wake and work.
type worker struct {
	resume   chan bool // false tells an idle worker to end; nil until it has started
	parkedAt clock.Instant

	spare *worker // of a running worker: its spare, until that starts
	owner *worker // of a spare: the worker whose spare it is, if any
	sliceState
}

// addSpare makes an idle or new worker a spare. The caller passes it to wake.
func (s *Scheduler) addSpare() *worker {
	s.spares++
	n := len(s.idle)
	if n == 0 {
		return new(worker)
	}
	w := s.idle[n-1]
	s.idle[n-1], s.idle = nil, s.idle[:n-1]
	return w
}

// wake makes w, which may be nil, the next goroutine to run on this processor.
func (s *Scheduler) wake(w *worker) {
	switch {
	case w == nil:
	case w.resume == nil:
		w.resume = make(chan bool, 1)
		go s.work(w)
	default:
		w.resume <- true
	}
}

// work is a worker's goroutine. It starts as a spare.
func (s *Scheduler) work(w *worker) {
	for {
		s.mu.Lock()
		now, toWake := s.runTasks(w)
		parked := s.park(w, now)
		s.mu.Unlock()
		s.wake(toWake)
		if !parked {
			return
		}
		resumed := <-w.resume
		if !resumed {
			return
		}
	}
}

// runTasks runs one time slice of w, which was a spare. It returns the time, and the
// worker to wake to take over, if any.
func (s *Scheduler) runTasks(w *worker) (now clock.Instant, toWake *worker) {
	now = clock.Now()
	s.startRunning(w)
	s.batch.checkDelay(now)
	now, ok := s.beginSlice(w, now)
	if !ok {
		return now, nil
	}
	ranTask := false
	var took time.Duration // by the last task
	for {
		flushed := s.batch.due(now)
		if flushed {
			now = s.flush(w, now)
		}
		if s.queue.len() == 0 && ranTask && now < s.pollUntil {
			s.pollForTasks(now)
		}
		if s.queue.len() == 0 {
			now = s.flushBeforeIdle(w, now, took > minSlice)
		}
		if s.queue.len() == 0 && s.batch.needsWorker() {
			continue // a task that the flush ran has added to the batch
		}
		if s.queue.len() == 0 {
			return now, nil
		}
		if ranTask && w.spareStarted {
			s.restartSlice(w, now)
		}
		if ranTask && w.sliceIsOver(now) {
			now = s.flush(w, now)
			return now, s.handoff(w, now)
		}
		began := now
		// While the batch is bypassed, time the task even if nothing waits for it,
		// to learn whether tasks are still slow.
		now = s.runNext(w, now, flushed && s.batch.bypass > 0)
		ranTask, took = true, now.Sub(began)
	}
}

// startRunning turns a spare into a running worker.
func (s *Scheduler) startRunning(w *worker) {
	s.spares--
	if s.unassigned == w {
		s.unassigned = nil
	}
	if owner := w.owner; owner != nil && owner.spare == w {
		owner.spare, owner.spareStarted = nil, true
	}
	w.owner = nil
}

// runNext runs the first task of the queue, with the lock released. It is given
// the time, and returns it. With measure, it acts as if other work were waiting.
func (s *Scheduler) runNext(w *worker, began clock.Instant, measure bool) clock.Instant {
	task := s.queue.pop()
	s.lastStart = began
	waiting := measure || s.queue.len() > 0 || s.batch.needsWorker()
	s.batch.taskStarted(began, waiting)
	var toWake *worker
	if waiting && w.spare == nil {
		toWake = s.assignSpare(w, s.spares == 0)
	}
	hasSpare := w.spare != nil
	s.mu.Unlock()
	s.wake(toWake)

	task.Run()
	pprof.SetGoroutineLabels(context.Background()) // the next task serves another client

	now := clock.Now()
	s.mu.Lock()
	s.batch.taskEnded(now)
	if !hasSpare && now.Sub(began) > minSlice {
		// It may have blocked, and if not, Go would have been free to preempt it.
		s.beginRound(w, now)
	}
	return now
}

// assignSpare gives w the unassigned spare, or else a new one if add is set. It
// returns the worker to wake, if any.
func (s *Scheduler) assignSpare(w *worker, add bool) (toWake *worker) {
	switch {
	case s.unassigned != nil:
		w.spare, s.unassigned = s.unassigned, nil
	case add:
		toWake = s.addSpare()
		w.spare = toWake
	default:
		return nil
	}
	w.spare.owner, w.spare.round = w, w.round
	return toWake
}

// park makes w idle, and reports whether it should wait rather than end.
func (s *Scheduler) park(w *worker, now clock.Instant) bool {
	w.spare, w.sliceState = nil, sliceState{}
	if s.stopped || ablation.NoWorkerReuse {
		return false
	}
	w.parkedAt = now
	s.idle = append(s.idle, w)
	if !s.idleTimerSet {
		s.setIdleTimer(idleTimeout)
	}
	return true
}

func (s *Scheduler) setIdleTimer(d time.Duration) {
	s.idleTimerSet = true
	s.idleTimer = time.AfterFunc(d, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		now := clock.Now()
		s.stopIdleWorkers(now.Add(-idleTimeout))
		s.idleTimerSet = false
		if len(s.idle) > 0 {
			// The lower bound ends workers in groups, not with one timer each.
			s.setIdleTimer(max(s.idle[0].parkedAt.Add(idleTimeout).Sub(now), idleTimeout/20))
		}
	})
}

// stopIdleWorkers ends the workers that have been idle since t or longer.
func (s *Scheduler) stopIdleWorkers(t clock.Instant) {
	n := 0
	for ; n < len(s.idle) && s.idle[n].parkedAt <= t; n++ {
		s.idle[n].resume <- false
	}
	if n > 0 {
		s.idle = slices.Clone(s.idle[n:])
		s.queue.shrink()
	}
}
