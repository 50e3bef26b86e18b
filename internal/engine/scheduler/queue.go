package scheduler

// minQueueSize is the initial size of a queue's ring.
const minQueueSize = 64

// A queue is a double-ended ring of tasks, whose size is a power of two.
type queue struct {
	ring       []Task
	head, tail uint
	popped     uint64 // tasks taken so far
}

func (q *queue) len() int { return int(q.tail - q.head) }

func (q *queue) at(position uint) *Task { return &q.ring[position&uint(len(q.ring)-1)] }

func (q *queue) pushBack(t Task) {
	if q.len() == len(q.ring) {
		q.grow()
	}
	*q.at(q.tail) = t
	q.tail++
}

func (q *queue) pushFront(t Task) {
	if q.len() == len(q.ring) {
		q.grow()
	}
	q.head--
	*q.at(q.head) = t
}

func (q *queue) pop() Task {
	slot := q.at(q.head)
	t := *slot
	*slot = nil
	q.head++
	q.popped++
	return t
}

func (q *queue) grow() {
	bigger := make([]Task, max(minQueueSize, 2*len(q.ring)))
	for i := range uint(len(q.ring)) {
		bigger[i] = *q.at(q.head + i)
	}
	q.ring, q.head, q.tail = bigger, 0, uint(len(q.ring))
}

// shrink frees the ring of an empty queue, if a burst has grown it.
func (q *queue) shrink() {
	if q.len() == 0 && len(q.ring) > minQueueSize {
		q.ring = nil
	}
}
