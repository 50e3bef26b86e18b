package workpool

// A waiter is a caller's place in the queue. The caller owns it from join to
// recycle. Whoever else removes it must set slot and then signal ready.
type waiter struct {
	previous, next *waiter
	queued         bool
	slot           *shard
	ready          chan struct{}
}

// A queue is a list of waiters, any of which may leave. It keeps those that are
// done with, so it allocates only when it is longer than ever before. Its
// pool's lock guards it.
type queue struct {
	first, last *waiter
	length      int
	unused      *waiter // linked by next
}

// join adds a waiter at the back.
func (q *queue) join() *waiter {
	w := q.unused
	if w == nil {
		w = &waiter{ready: make(chan struct{}, 1)}
	}
	q.unused = w.next
	w.previous, w.next, w.queued = q.last, nil, true
	if q.last == nil {
		q.first = w
	} else {
		q.last.next = w
	}
	q.last = w
	q.length++
	return w
}

func (q *queue) remove(w *waiter) {
	if w.previous == nil {
		q.first = w.next
	} else {
		w.previous.next = w.next
	}
	if w.next == nil {
		q.last = w.previous
	} else {
		w.next.previous = w.previous
	}
	w.queued = false
	q.length--
}

// recycle keeps a removed waiter for a later join.
func (q *queue) recycle(w *waiter) { w.next, q.unused = q.unused, w }
