package pipeline

import (
	"github.com/briskhttp/brisk/internal/buffer"
	"github.com/briskhttp/brisk/internal/engine"
)

const (
	// minRead is the usual size of the buffer. Half of it is the least room that is
	// worth a read. Most of a long body bypasses the buffer, so only a long head
	// makes it grow.
	minRead = buffer.Small
	// deepRead is its size for a client that pipelines more than would fit.
	deepRead = 64 << 10
)

// input is the read buffer:
//
//	| pinned head | used | unread | free |
//	0           pinned   start    end
type input struct {
	buf                []byte
	pinned, start, end int

	usual *[minRead]byte // buf, unless that has had to grow or move
	loan  buffer.Loan    // of the deep buffer
	deep  bool           // buf is the deep buffer
}

func (in *input) init() {
	in.usual = new([minRead]byte)
	in.buf = in.usual[:]
}

func (in *input) unread() []byte { return in.buf[in.start:in.end] }

func (in *input) skip(n int) { in.start += n }

// pin skips a head of n bytes, and keeps it in place until unpin.
func (in *input) pin(n int) {
	in.start += n
	in.pinned = in.start
}

func (in *input) unpin() { in.pinned = 0 }

// moveTo makes buf the buffer. A pinned head stays behind in the old one.
func (in *input) moveTo(buf []byte) {
	in.pinned, in.start, in.end = 0, 0, copy(buf, in.unread())
	in.buf, in.deep = buf, in.deep && &buf[0] == &in.buf[0]
}

// room returns the free part of the buffer, after making it worth a read.
func (in *input) room() []byte {
	unread := in.end - in.start
	if unread == 0 {
		in.start, in.end = in.pinned, in.pinned
	}
	switch {
	case len(in.buf)-in.end >= minRead/2:
	case in.pinned == 0 && unread <= len(in.buf)/2:
		in.moveTo(in.buf)
	default:
		in.moveTo(make([]byte, max(minRead, 2*unread)))
	}
	return in.buf[in.end:]
}

// deepen borrows a large buffer, until shrink.
func (in *input) deepen() {
	if len(in.buf) == minRead {
		in.moveTo(in.loan.Grow(nil, deepRead)[:deepRead])
		in.deep = true
	}
}

// leaveDeep gives the deep buffer back if the usual one will do.
func (in *input) leaveDeep() {
	if in.deep && in.end-in.start <= minRead/2 {
		in.shrink()
	}
}

// poll reads what has arrived, and returns how much that was.
func (in *input) poll(sock engine.Conn) (int, error) {
	n, err := sock.Poll(in.room())
	in.end += n
	return n, err
}

// fill waits for more of a body, whose head must not be pinned in the deep buffer.
func (in *input) fill(sock engine.Conn) error {
	in.leaveDeep()
	n, err := sock.Read(in.room())
	in.end += n
	if n > 0 {
		return nil
	}
	return err
}

// shrink goes back to the usual buffer, or to one that fits what is unread. No
// head may be in use in the present buffer or the usual one.
func (in *input) shrink() {
	switch unread := in.end - in.start; {
	case (*[minRead]byte)(in.buf) == in.usual: // taking &in.usual[0] would load from it
		return
	case unread <= minRead/2:
		in.moveTo(in.usual[:])
	case unread <= len(in.buf)/4:
		in.moveTo(make([]byte, 2*unread))
	default:
		return
	}
	in.loan.Repay()
}

// release forgets the connection.
func (in *input) release() {
	in.pinned, in.start, in.end = 0, 0, 0
	in.shrink()
}
