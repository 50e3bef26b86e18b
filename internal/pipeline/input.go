package pipeline

import "github.com/briskhttp/brisk/internal/engine"

const (
	// minRead is the least room that is worth a read, and the first size of the buffer.
	minRead = 4 << 10
	// maxKeptInput is how far the buffer grows for a client that keeps filling
	// it, and the most that is kept for another connection. A head that needs
	// more gets it.
	maxKeptInput = 64 << 10
)

// input is the read buffer:
//
//	| pinned head | used | unread | free |
//	0           pinned   start    end
type input struct {
	buf                []byte
	pinned, start, end int
	filled             bool // the last read left no room
}

func (in *input) unread() []byte { return in.buf[in.start:in.end] }

func (in *input) skip(n int) { in.start += n }

// pin skips a head of n bytes, and keeps it in place until unpin.
func (in *input) pin(n int) {
	in.start += n
	in.pinned = in.start
}

func (in *input) unpin() { in.pinned = 0 }

// room returns the free part of the buffer, after making it worth a read.
func (in *input) room() []byte {
	unread := in.unread()
	if len(unread) == 0 {
		in.start, in.end = in.pinned, in.pinned
	}
	wanted := in.filled && len(in.buf) < maxKeptInput
	switch {
	case len(in.buf)-in.end >= minRead/2 && !wanted:
	case in.pinned == 0 && len(unread) <= len(in.buf)/2 && len(in.buf) > 0 && !wanted:
		in.start, in.end = 0, copy(in.buf, unread)
	default:
		// A pinned head stays behind in the old buffer.
		in.buf = make([]byte, max(minRead, min(2*len(in.buf), maxKeptInput), 2*len(unread)))
		in.pinned, in.start, in.end = 0, 0, copy(in.buf, unread)
	}
	return in.buf[in.end:]
}

func (in *input) got(n int) {
	in.end += n
	in.filled = in.end == len(in.buf)
}

// poll reads what has arrived.
func (in *input) poll(sock engine.Conn) error {
	n, err := sock.Poll(in.room())
	in.got(n)
	return err
}

// fill waits for more input.
func (in *input) fill(sock engine.Conn) error {
	n, err := sock.Read(in.room())
	if in.got(n); n > 0 {
		return nil
	}
	return err
}

// release forgets the connection.
func (in *input) release() {
	in.pinned, in.start, in.end = 0, 0, 0
	if len(in.buf) > maxKeptInput {
		in.buf = nil
	}
}
