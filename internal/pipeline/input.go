package pipeline

import (
	"github.com/briskhttp/brisk/internal/buffer"
	"github.com/briskhttp/brisk/internal/engine"
)

const (
	// minRead is the default size of the buffer. Half of it is the least room that is
	// worth a read. Most of a long body bypasses the buffer, so only a long header makes
	// it grow.
	minRead = buffer.Small
	// largeRead is its size for a client that pipelines more than would fit.
	largeRead = 64 << 10
)

// input is the read buffer:
//
//	| pinned header | used | unread | free |
//	0             pinned   start    end
type input struct {
	buf                []byte
	pinned, start, end int

	small *[minRead]byte // buf, unless that has had to grow or move
	loan  buffer.Loan    // of the large buffer
	large bool           // buf is the large buffer
}

func (in *input) init() {
	in.small = new([minRead]byte)
	in.buf = in.small[:]
}

func (in *input) unread() []byte { return in.buf[in.start:in.end] }

func (in *input) skip(n int) { in.start += n }

// pin skips a header of n bytes, and keeps it in place until unpin.
func (in *input) pin(n int) {
	in.start += n
	in.pinned = in.start
}

func (in *input) unpin() { in.pinned = 0 }

// moveTo makes buf the buffer. A pinned header stays behind in the old one.
func (in *input) moveTo(buf []byte) {
	in.pinned, in.start, in.end = 0, 0, copy(buf, in.unread())
	in.buf, in.large = buf, in.large && &buf[0] == &in.buf[0]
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

// useLarge borrows a large buffer, until shrink.
func (in *input) useLarge() {
	if len(in.buf) == minRead {
		in.moveTo(in.loan.Grow(nil, largeRead)[:largeRead])
		in.large = true
	}
}

// releaseLarge returns the large buffer if the default one is enough.
func (in *input) releaseLarge() {
	if in.large && in.end-in.start <= minRead/2 {
		in.shrink()
	}
}

// poll reads what has arrived, and returns how much that was.
func (in *input) poll(sock engine.Conn) (int, error) {
	n, err := sock.Poll(in.room())
	in.end += n
	return n, err
}

// fill waits for more of a body, whose header must not be pinned in the large buffer.
func (in *input) fill(sock engine.Conn) error {
	in.releaseLarge()
	n, err := sock.Read(in.room())
	in.end += n
	if n > 0 {
		return nil
	}
	return err
}

// shrink goes back to the default buffer, or to one that fits what is unread. No header
// may be in use in the present buffer or the default one.
func (in *input) shrink() {
	switch unread := in.end - in.start; {
	case (*[minRead]byte)(in.buf) == in.small: // taking &in.small[0] would load from it
		return
	case unread <= minRead/2:
		in.moveTo(in.small[:])
	case unread <= len(in.buf)/4:
		in.moveTo(make([]byte, 2*unread))
	default:
		return
	}
	in.loan.Repay()
}

// release drops the connection's input.
func (in *input) release() {
	in.pinned, in.start, in.end = 0, 0, 0
	in.shrink()
}
