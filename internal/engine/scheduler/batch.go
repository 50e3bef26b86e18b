package scheduler

import (
	"slices"
	"time"

	"github.com/briskhttp/brisk/internal/engine/clock"
)

// A send runs so much kernel code that it evicts most of a handler's code from the
// processor's caches, and the handler evicts the kernel's. A send may also have to
// wake the peer. So the writes of quick tasks wait briefly in the write batch, and
// are sent in a row: when there are maxWrites, when the first is maxDelay old, or
// when the queue is empty.
//
// A task that computes delays the batch until it ends or is preempted. So after any
// delay, the next writes bypass the batch and are sent at once: one of them for each
// microsecond of the delay. However often slow tasks come, they then add about 16 µs
// to the average write, and nothing if they come often.
//
// The garbage collector causes many short delays. After one of those, the bypass
// lasts only long enough to cover another that comes after the same interval.
const (
	maxWrites = 32
	maxDelay  = 200 * time.Microsecond

	// The write batch is bypassed for this many tasks at first, and at most.
	firstBypass, maxBypass = 256, 20_000
	// A short delay is less than longDelay, and causes a bypass of at least shortBypass.
	longDelay, shortBypass = 2500 * time.Microsecond, 64

	// Tasks that end within streakGap of each other make a streak. From minStreak
	// on, it is worth waiting for more.
	streakGap            = 20 * time.Microsecond
	minStreak, maxStreak = 3, 16
)

// A Write is output that is ready to go. A worker calls Send for several in a row,
// and then Sent for each. Neither may block.
type Write interface {
	Send()
	Sent(now clock.Instant)
}

// The scheduler's lock guards a writeBatch.
type writeBatch struct {
	writes []Write
	tasks  []Task        // writes that may block
	began  clock.Instant // when a worker first saw it not empty; Never until then

	bypass       int           // tasks left until writes may wait again
	sinceDelay   int           // tasks since the last delay, up to maxBypass
	waitingSince clock.Instant // when a task began while other work waited; or Never

	lastEnd           clock.Instant // when a task or a flush last ended
	streak            int
	flushScheduled    bool // a worker has yielded, and will flush
	testingYield      bool // a worker has yielded, only to time that
	yieldIsCheapUntil clock.Instant
}

func newWriteBatch() writeBatch {
	return writeBatch{began: clock.Never, waitingSince: clock.Never, bypass: firstBypass}
}

// Defer puts w in the write batch. Only a task may call it, as the last thing it does.
func (s *Scheduler) Defer(w Write) {
	s.mu.Lock()
	s.batch.writes = append(s.batch.writes, w)
	s.mu.Unlock()
}

// DeferTask puts a write that may block in the write batch.
func (s *Scheduler) DeferTask(t Task) {
	s.mu.Lock()
	s.batch.tasks = append(s.batch.tasks, t)
	s.unlockAndWake()
}

func (b *writeBatch) empty() bool { return len(b.writes)+len(b.tasks) == 0 }

// needsWorker reports whether the batch holds something that no worker is due to flush.
func (b *writeBatch) needsWorker() bool {
	return len(b.tasks) > 0 || len(b.writes) > 0 && !b.flushScheduled
}

// due reports whether the write batch must be flushed although tasks are queued. The
// batch's age counts from the first call that finds it not empty.
func (b *writeBatch) due(now clock.Instant) bool {
	if b.empty() {
		return false
	}
	b.began = min(b.began, now)
	return b.bypass > 0 || len(b.writes) >= maxWrites || now.Sub(b.began) > maxDelay
}

// taskStarted is called before each task. waiting says whether other work waits for it.
func (b *writeBatch) taskStarted(now clock.Instant, waiting bool) {
	b.waitingSince = clock.Never
	if waiting {
		b.waitingSince = now
	}
}

// checkDelay records how long work has waited. It is called whenever a worker looks
// at the queue. A task that blocks causes no delay, because a spare starts at once.
func (b *writeBatch) checkDelay(now clock.Instant) {
	b.recordDelay(now.Sub(b.waitingSince))
	b.waitingSince = clock.Never
}

// recordDelay starts or extends the bypass if delay is over maxDelay.
func (b *writeBatch) recordDelay(delay time.Duration) {
	if delay <= maxDelay {
		return
	}
	tasks := int(min(delay.Microseconds(), maxBypass))
	switch {
	case delay >= longDelay:
	case b.sinceDelay > tasks/2:
		tasks = shortBypass // too rare to matter
	default:
		tasks = max(2*b.sinceDelay, shortBypass)
	}
	b.bypass, b.sinceDelay = max(b.bypass, tasks), 0
}

func (b *writeBatch) taskEnded(now clock.Instant) {
	b.bypass, b.sinceDelay = max(b.bypass-1, 0), min(b.sinceDelay+1, maxBypass)
	if b.flushScheduled {
		b.waitingSince = b.lastEnd // the task may have computed since it was woken
	}
	b.checkDelay(now)
	if now.Sub(b.lastEnd) <= streakGap {
		b.streak = min(b.streak+1, maxStreak)
	} else {
		b.streak /= 2 // a busy program has pauses too
	}
	b.lastEnd = now
}

// The methods below need the lock, and release it while they work. They are given the
// time, and return it.

// flush empties the write batch.
func (s *Scheduler) flush(w *worker, now clock.Instant) clock.Instant {
	b := &s.batch
	b.began = clock.Never
	now = s.sendWrites(now)
	// The tasks go through the queue, so that if one blocks, a spare finds the rest.
	n := len(b.tasks)
	for _, t := range slices.Backward(b.tasks) {
		s.queue.pushFront(t)
	}
	clear(b.tasks)
	b.tasks = b.tasks[:0]
	for ; n > 0 && s.queue.len() > 0; n-- {
		now = s.runNext(w, now, false)
	}
	return now
}

func (s *Scheduler) sendWrites(now clock.Instant) clock.Instant {
	b := &s.batch
	if len(b.writes) == 0 {
		return now
	}
	writes := append(make([]Write, 0, maxWrites), b.writes...)
	clear(b.writes)
	b.writes, b.waitingSince = b.writes[:0], clock.Never
	s.mu.Unlock()
	for _, w := range writes {
		w.Send()
	}
	now = clock.Now()
	for _, w := range writes {
		w.Sent(now)
	}
	s.mu.Lock()
	b.lastEnd = now // time spent sending does not break a streak
	return now
}

// flushBeforeIdle is flush for a worker that has found the queue empty. Tasks that
// blocked tend to be woken together, and each then ends on a worker of its own. In
// a streak, the first worker to finish yields once, and then flushes the batch for all.
// blocked says that w's last task took so long that, in a streak, it must have blocked.
func (s *Scheduler) flushBeforeIdle(w *worker, now clock.Instant, blocked bool) clock.Instant {
	b := &s.batch
	switch {
	case len(b.tasks) > 0:
	case b.flushScheduled:
		return now
	case !blocked || len(b.writes) == 0 || b.streak < minStreak || b.testingYield:
	case now < b.yieldIsCheapUntil:
		b.flushScheduled = true
		now = s.timedYield(now)
		b.flushScheduled = false
		b.recordDelay(now.Sub(b.lastEnd))
	default:
		// A yield waits for every goroutine that computes. No write is held
		// through one until a yield has shown that there is none.
		b.testingYield = true
		now = s.timedYield(s.sendWrites(now))
		b.testingYield = false
	}
	return s.flush(w, now)
}

// timedYield yields, and records whether that was quick.
func (s *Scheduler) timedYield(began clock.Instant) clock.Instant {
	now := s.yield(began)
	s.batch.yieldIsCheapUntil = now
	if now.Sub(began) < longDelay {
		s.batch.yieldIsCheapUntil = now.Add(maxSlice)
	}
	return now
}
