package scheduler

import (
	"context"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/briskhttp/brisk/internal/ablation"
	"github.com/briskhttp/brisk/internal/engine/clock"
)

// retireAfter is how long a worker stays idle before it ends, so that the stacks
// of a burst are given back.
const retireAfter = 2 * time.Second

// A worker is a goroutine that runs tasks. It is idle, a spare, or running.
// The methods in this file need the scheduler's lock, but for wake and work.
type worker struct {
	resume   chan bool // false tells an idle worker to end; nil until it has started
	parkedAt clock.Instant

	spare  *worker // of a running worker: the spare that it has called, until that starts
	caller *worker // of a spare: the worker that called it, if any
	shift
}

// callSpare picks a worker to be a spare. The caller passes it to wake.
func (s *Scheduler) callSpare() *worker {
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
	for stays := true; stays; stays = <-w.resume {
		s.mu.Lock()
		now, successor := s.runTasks(w)
		parked := s.park(w, now)
		s.mu.Unlock()
		s.wake(successor)
		if !parked {
			return
		}
	}
}

// runTasks is a spare's turn. It returns the time, and any worker that it has
// called to take over.
func (s *Scheduler) runTasks(w *worker) (now clock.Instant, successor *worker) {
	now = clock.Now()
	s.takeOver(w)
	s.batch.checkDelay(now)
	now, admitted := s.beginTurn(w, now)
	if !admitted {
		return now, nil
	}
	for ranTask, took := false, time.Duration(0); ; {
		flushed := s.batch.due(now)
		if flushed {
			now = s.flush(w, now)
		}
		if s.queue.len() == 0 && ranTask && now < s.pollUntil {
			s.refill(now)
		}
		if s.queue.len() == 0 {
			now = s.flushLast(w, now, took > minTurn)
		}
		if s.queue.len() == 0 && s.batch.unattended() {
			continue // a task of the flush has added to it
		}
		if s.queue.len() == 0 {
			return now, nil
		}
		if ranTask && s.turnIsOver(w, now) {
			now = s.flush(w, now)
			return now, s.handOver(w, now)
		}
		began := now
		// Whether tasks are still slow must be seen even while nothing waits for them.
		now = s.runNext(w, now, flushed && s.batch.bypass > 0)
		ranTask, took = true, now.Sub(began)
	}
}

// takeOver turns a spare into a running worker.
func (s *Scheduler) takeOver(w *worker) {
	s.spares--
	if s.unclaimed == w {
		s.unclaimed = nil
	}
	if c := w.caller; c != nil && c.spare == w {
		c.spare, c.interrupted = nil, true
	}
	w.caller = nil
}

// runNext runs the first task of the queue, with the lock released. It is given
// the time, and returns it. With watch, it acts as if other work were waiting.
func (s *Scheduler) runNext(w *worker, began clock.Instant, watch bool) clock.Instant {
	task := s.queue.pop()
	s.lastStart = began
	waiting := watch || s.queue.len() > 0 || s.batch.unattended()
	s.batch.watchDelay(began, waiting)
	var called *worker
	if waiting && w.spare == nil {
		called = s.findSpare(w, s.spares == 0)
	}
	covered := w.spare != nil
	s.mu.Unlock()
	s.wake(called)

	task.Run()
	pprof.SetGoroutineLabels(context.Background()) // the next task is another client's

	now := clock.Now()
	s.mu.Lock()
	s.batch.taskEnded(now)
	if !covered && now.Sub(began) > minTurn {
		// It may have blocked, and if not, Go would have been free to preempt it.
		s.beginRound(w, now)
	}
	return now
}

// findSpare gives w the unclaimed spare, or else a new one if call is set. It
// returns the worker to wake, if any.
func (s *Scheduler) findSpare(w *worker, call bool) (called *worker) {
	switch {
	case s.unclaimed != nil:
		w.spare, s.unclaimed = s.unclaimed, nil
	case call:
		called = s.callSpare()
		w.spare = called
	default:
		return nil
	}
	w.spare.caller, w.spare.round = w, w.round
	return called
}

// park makes w idle, and reports whether it should wait rather than end.
func (s *Scheduler) park(w *worker, now clock.Instant) bool {
	w.spare, w.shift = nil, shift{}
	if s.stopped || ablation.NoWorkerReuse {
		return false
	}
	w.parkedAt = now
	s.idle = append(s.idle, w)
	if !s.retiring {
		s.retireIn(retireAfter)
	}
	return true
}

func (s *Scheduler) retireIn(d time.Duration) {
	s.retiring = true
	s.retirer = time.AfterFunc(d, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		now := clock.Now()
		s.retire(now.Add(-retireAfter))
		s.retiring = false
		if len(s.idle) > 0 {
			// Not for each worker as it falls due: they go in groups.
			s.retireIn(max(s.idle[0].parkedAt.Add(retireAfter).Sub(now), retireAfter/20))
		}
	})
}

// retire ends the workers that have been idle since t or longer.
func (s *Scheduler) retire(t clock.Instant) {
	n := 0
	for ; n < len(s.idle) && s.idle[n].parkedAt <= t; n++ {
		s.idle[n].resume <- false
	}
	if n > 0 {
		s.idle = slices.Clone(s.idle[n:])
		s.queue.shrink()
	}
}
