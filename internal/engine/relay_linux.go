package engine

import (
	"context"
	"runtime"
	"runtime/pprof"
	"time"
)

// The relay: a worker takes a job from the shard's queue, runs it to the end,
// and takes the next, with no goroutine switch in between. Whenever the queue
// is not empty, one more worker is runnable: the spare. If the job blocks, Go's
// scheduler runs the spare, which calls up a spare of its own. So jobs may block
// freely, nothing has to notice that they do, and while they don't, about one
// worker runs on each processor.

// turnLength is how long a worker keeps its processor while jobs are queued.
// Timers fire only between goroutines.
const turnLength = instant(200 * time.Microsecond)

// A job is a connection to serve or a task to run.
type job struct {
	conn *pollConn
	task Task
}

type worker struct {
	resume   chan bool // false tells a parked worker to end
	parkedAt instant
	serving  *pollConn
}

// schedule has c served, after its present turn if it is having one.
func (s *shard) schedule(c *pollConn) {
	switch c.state {
	case idle:
		c.state = queued
		s.queue.push(job{conn: c})
	case running:
		c.again = true
	}
}

// unlockAndRelay unlocks the shard and sees to it that queued jobs and letters
// have a spare.
func (s *shard) unlockAndRelay() {
	if s.spares > 0 || s.queue.len() == 0 && (len(s.outbox.items) == 0 || s.outbox.collecting) {
		s.mu.Unlock()
		return
	}
	s.spares++
	n := len(s.parked)
	if n == 0 {
		s.mu.Unlock()
		go s.work()
		return
	}
	w := s.parked[n-1]
	s.parked[n-1], s.parked = nil, s.parked[:n-1]
	s.mu.Unlock()
	w.resume <- true
}

// work is a worker's life. It starts as a spare.
func (s *shard) work() {
	w := &worker{resume: make(chan bool, 1)}
	defer func() {
		// A job that ends the goroutine is like one that blocks for ever,
		// except that its connection must be closed.
		if w.serving != nil {
			w.serving.sendNow()
			w.serving.destroy()
		}
	}()
	for {
		t := now()
		turnEnds := t + turnLength
		s.mu.Lock()
		s.spares--
		if !s.outbox.collecting && (s.queue.len() == 0 || s.outbox.due(t)) {
			t = s.emptyOutbox(t)
		}
		for s.queue.len() > 0 && t < turnEnds {
			if t = s.run(w, s.queue.pop(), t); s.outbox.due(t) {
				t = s.emptyOutbox(t)
			}
		}
		if len(s.outbox.items) > 0 && s.queue.len() == 0 {
			t = s.settleOutbox(t)
		}
		switch {
		case s.queue.len() > 0:
			// Counting as a spare keeps the next worker from calling up
			// another, which would run before every other goroutine.
			s.spares++
			s.mu.Unlock()
			runtime.Gosched()
		case s.finished():
			s.mu.Unlock()
			return
		default:
			w.parkedAt = t
			s.parked = append(s.parked, w)
			s.sweepBy(t + retireAfter)
			s.mu.Unlock()
			if !<-w.resume {
				return
			}
		}
	}
}

// run does one job with the lock released. It is given the time, and returns it.
func (s *shard) run(w *worker, j job, t instant) instant {
	c := j.conn
	if c == nil {
		s.unlockAndRelay()
		j.task.Run()
	} else {
		c.state, c.again, c.drained = running, false, false
		expired := !c.idleSet && t >= c.idleUntil
		s.unlockAndRelay()
		w.serving = c
		open := !c.closed.Load() && c.sendNow() && c.session.Serve(expired)
		w.serving = nil
		if !open {
			c.sendNow()
			c.destroy()
		}
	}
	// The next job is another client's.
	pprof.SetGoroutineLabels(context.Background())
	t = now()
	s.mu.Lock()
	switch s.outbox.note(t, jobGap); {
	case c == nil || c.state != running:
	case c.letter != nil:
		s.outbox.add(c.letter, t)
		c.letter = nil
	default:
		s.rest(c, t)
	}
	return t
}

// rest ends a connection's turn. If it has more to do, it goes to the back of
// the queue.
func (s *shard) rest(c *pollConn, t instant) {
	if c.idleSet && c.letter == nil { // the wait begins when the reply has gone
		c.idleSet, c.idleUntil = false, t.add(c.idle)
	}
	c.state = idle
	if c.again || !c.drained {
		s.schedule(c)
	} else {
		s.sweepBy(c.idleUntil)
	}
}

// A jobQueue is a ring whose size is a power of two.
type jobQueue struct {
	ring       []job
	head, tail uint
}

func (q *jobQueue) len() int { return int(q.tail - q.head) }

func (q *jobQueue) push(j job) {
	if q.len() == len(q.ring) {
		bigger := make([]job, max(64, 2*len(q.ring)))
		for i := range q.ring {
			bigger[i] = q.pop()
		}
		q.ring, q.head, q.tail = bigger, 0, uint(len(q.ring))
	}
	q.ring[q.tail&uint(len(q.ring)-1)] = j
	q.tail++
}

func (q *jobQueue) pop() job {
	slot := &q.ring[q.head&uint(len(q.ring)-1)]
	j := *slot
	*slot = job{}
	q.head++
	return j
}
