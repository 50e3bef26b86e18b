package scheduler

import (
	"runtime"
	"time"

	"github.com/briskhttp/brisk/internal/ablation"
	"github.com/briskhttp/brisk/internal/engine/clock"
)

// Go runs a goroutine that has just been woken before those that were already
// runnable. So a worker and its spares can keep a processor for as long as there
// are tasks. They let other goroutines run in two steps.
//
// A time slice is short. At its end the worker parks, and its spare goes on. That takes
// the processor through Go's scheduler, where timers fire, but runs none of the
// goroutines that were waiting.
//
// A round is a series of slices. At its end the spare yields, and everything else
// runs. Beside a goroutine that computes, that takes 10 to 20 ms. So a round lasts
// until the tasks that were queued at its start have begun, as they would have if
// each were a goroutine. While yielding is cheap, a round ends sooner than that
// if the queue is long.
const (
	// A slice is as long as the wait for it, within these bounds. The upper one is
	// Go's time slice.
	minSlice, maxSlice = 200 * time.Microsecond, 10 * time.Millisecond

	minRound = 2 * time.Millisecond
	// A round may last for baseRound plus roundFactor times the cost of a yield.
	// Go counts a round as one time slice, so after 10 ms it preempts whichever task
	// is running, however short.
	baseRound   = 4 * time.Millisecond
	roundFactor = 4
)

// A sliceState says how long a worker may keep its processor.
type sliceState struct {
	round     round
	sliceEnds clock.Instant
	// handoffAt is when a spare's owner parked for it; zero if it did not.
	handoffAt clock.Instant
	// spareStarted says that the worker's spare has started. So the worker has
	// blocked or been preempted, or there was an idle processor.
	spareStarted bool
}

// A round passes from each worker to its spare. The zero round has not begun.
type round struct {
	began clock.Instant
	last  uint64 // what queue.popped will be once the tasks queued at began have started
}

func (s *Scheduler) beginRound(w *worker, now clock.Instant) {
	w.round = round{now, s.queue.popped + uint64(s.queue.len())}
}

func (s *Scheduler) roundIsOver(r round, now clock.Instant) bool {
	length := now.Sub(r.began)
	return length > minRound && (s.queue.popped >= r.last || length > baseRound+roundFactor*s.yieldCost)
}

// beginSlice yields if the round is over. It returns the time, and reports whether
// w may run tasks.
func (s *Scheduler) beginSlice(w *worker, now clock.Instant) (_ clock.Instant, ok bool) {
	var waited time.Duration
	if w.handoffAt != 0 {
		waited = now.Sub(w.handoffAt)
	}
	switch {
	case w.round == round{} || waited > minRound:
		s.beginRound(w, now)
	case s.queue.len() > 0 && s.roundIsOver(w.round, now):
		now = s.flush(w, now)
		if s.yielding >= s.procs {
			return now, false // enough workers will return to the queue from a yield
		}
		s.yielding++
		began := now
		now = s.yield(now)
		s.yielding--
		waited = now.Sub(began)
		s.beginRound(w, now)
	}
	waited = min(waited, now.Sub(s.lastStart)) // the queue has not waited while other workers ran it
	w.sliceEnds = now.Add(min(max(waited, minSlice), maxSlice))
	return now, true
}

// yield lets every other goroutine run, with the lock released. It is given the
// time, and returns it.
func (s *Scheduler) yield(began clock.Instant) clock.Instant {
	s.mu.Unlock()
	runtime.Gosched()
	now := clock.Now()
	s.mu.Lock()
	// Time in which other workers went on with the queue is no cost.
	s.yieldCost = max(now.Sub(max(began, s.lastStart)), s.yieldCost/2)
	return now
}

// restartSlice gives a new slice and round to a worker whose spare has started.
func (s *Scheduler) restartSlice(w *worker, now clock.Instant) {
	w.spareStarted, w.sliceEnds = false, now.Add(minSlice)
	s.beginRound(w, now)
}

func (w *worker) sliceIsOver(now clock.Instant) bool {
	return now >= w.sliceEnds || ablation.NoWorkerReuse
}

// handoff leaves the queue to w's spare. It returns the worker to wake, if any.
func (s *Scheduler) handoff(w *worker, now clock.Instant) (toWake *worker) {
	if w.spare == nil {
		// Another worker's spare may be on another processor.
		toWake = s.assignSpare(w, true)
	}
	w.spare.handoffAt = now
	return toWake
}

// allowPolling sets how long workers may poll for more tasks.
//
// Go polls the network when a processor has nothing to run, and otherwise every
// 10 ms. So a worker that has finished a batch of tasks polls for more itself, before
// it leaves the processor to code that may compute. Handlers' own sockets wait
// meanwhile, so it does that only for as long as the batch may have waited.
func (s *Scheduler) allowPolling(now clock.Instant) {
	s.pollUntil = now.Add(min(max(now.Sub(s.lastStart), minSlice), maxSlice))
}

// pollForTasks calls poll, with the lock released. If that finds nothing, polling ends.
func (s *Scheduler) pollForTasks(now clock.Instant) {
	s.mu.Unlock()
	s.poll()
	s.mu.Lock()
	if s.queue.len() == 0 {
		s.pollUntil = now
	}
}
