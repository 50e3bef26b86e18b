// Package buffer lends large byte slices for as long as they are needed, so that
// a connection that waits holds only a small one.
package buffer

import (
	"slices"
	"sync"
)

// Small is the most that a slice holds without a loan.
const Small = 4 << 10

// classes is the sizes that are lent. Anything larger is left to the garbage collector.
var classes = [...]struct {
	size int
	pool sync.Pool // of *[]byte
}{{size: 16 << 10}, {size: 96 << 10}}

// A Loan goes with one slice, and records what has been borrowed for it. The zero
// value has borrowed nothing.
type Loan struct {
	own      []byte // the slice as it was before the loan
	borrowed *[]byte
	pool     *sync.Pool // of borrowed
}

// Grow returns b with room for n more bytes. Nothing else may refer to b's array.
func (l *Loan) Grow(b []byte, n int) []byte {
	if n <= cap(b)-len(b) {
		return b
	}
	return l.grow(b, n)
}

func (l *Loan) grow(b []byte, n int) []byte {
	for i := range classes {
		c := &classes[i]
		if size := len(b) + n; size <= Small || size > c.size {
			continue
		}
		borrowed, _ := c.pool.Get().(*[]byte)
		if borrowed == nil {
			borrowed = new(make([]byte, 0, c.size))
		}
		grown := append(*borrowed, b...)
		*l = Loan{own: l.Reset(b), borrowed: borrowed, pool: &c.pool}
		return grown
	}
	return slices.Grow(b, n)
}

// Reset gives back what has been borrowed for b, which must not be used again. It
// returns a small, empty slice to use in its place.
func (l *Loan) Reset(b []byte) []byte {
	if cap(b) <= 2*Small {
		return b[:0]
	}
	return l.Repay()
}

// Repay is Reset for a caller that no longer has the slice.
//
//go:noinline
func (l *Loan) Repay() []byte {
	own := l.own
	if l.borrowed != nil {
		l.pool.Put(l.borrowed)
	}
	*l = Loan{}
	return own
}
