package http2

import (
	"math/bits"
	"sync"
)

// A buffer is pooled memory whose capacity is a power of two. Its owner frees it as soon
// as it is empty, so an idle connection holds no memory for past traffic, and a busy one
// allocates nothing. A nil *buffer is empty.
type buffer struct {
	data []byte
	next *buffer // in a byteQueue
}

// The smallest buffer and the largest that is pooled, as powers of two.
const (
	minBufferShift = 9
	maxBufferShift = 20
)

var bufferPools [maxBufferShift + 1]sync.Pool

// newBuffer returns an empty buffer with room for n bytes.
func newBuffer(n int) *buffer {
	shift := bits.Len(uint(max(n, 1<<minBufferShift) - 1))
	if shift <= maxBufferShift {
		if b, ok := bufferPools[shift].Get().(*buffer); ok {
			return b
		}
	}
	return &buffer{data: make([]byte, 0, 1<<shift)}
}

func (b *buffer) free() {
	if b == nil || cap(b.data) > 1<<maxBufferShift {
		return
	}
	b.data, b.next = b.data[:0], nil
	bufferPools[bits.TrailingZeros(uint(cap(b.data)))].Put(b)
}

func (b *buffer) bytes() []byte {
	if b == nil {
		return nil
	}
	return b.data
}

func (b *buffer) len() int { return len(b.bytes()) }

// grow returns a buffer with b's bytes and room for n more. If that is not b, b
// has been freed.
func (b *buffer) grow(n int) *buffer {
	if b != nil && cap(b.data)-len(b.data) >= n {
		return b
	}
	larger := newBuffer(b.len() + n)
	larger.data = append(larger.data, b.bytes()...)
	b.free()
	return larger
}

// append is like the built-in function, but only its result may be used afterwards.
func (b *buffer) append(p []byte) *buffer {
	b = b.grow(len(p))
	b.data = append(b.data, p...)
	return b
}

// maxChunk is the largest buffer in a byteQueue.
const maxChunk = 16 << 10

// A byteQueue holds bytes in a list of buffers, each freed once it has been read.
type byteQueue struct {
	head, tail *buffer
	offset     int // of the first unread byte in head
	len        int
}

func (q *byteQueue) write(p []byte) {
	for len(p) > 0 {
		if q.tail == nil || len(q.tail.data) == cap(q.tail.data) {
			q.addChunk(min(q.len+len(p), maxChunk))
		}
		n := min(len(p), cap(q.tail.data)-len(q.tail.data))
		q.tail.data = append(q.tail.data, p[:n]...)
		q.len, p = q.len+n, p[n:]
	}
}

func (q *byteQueue) addChunk(size int) {
	chunk := newBuffer(size)
	if q.tail == nil {
		q.head = chunk
	} else {
		q.tail.next = chunk
	}
	q.tail = chunk
}

func (q *byteQueue) read(p []byte) (n int) {
	for n < len(p) && q.head != nil {
		copied := copy(p[n:], q.head.data[q.offset:])
		n, q.offset, q.len = n+copied, q.offset+copied, q.len-copied
		if q.offset == len(q.head.data) {
			q.dropChunk()
		}
	}
	return n
}

func (q *byteQueue) dropChunk() {
	chunk := q.head
	q.head, q.offset = chunk.next, 0
	if q.head == nil {
		q.tail = nil
	}
	chunk.free()
}

func (q *byteQueue) clear() {
	for q.head != nil {
		q.dropChunk()
	}
	q.len = 0
}
