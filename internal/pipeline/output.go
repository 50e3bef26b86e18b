package pipeline

import (
	"io"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/buffer"
	"github.com/briskhttp/brisk/internal/engine"
	"github.com/briskhttp/brisk/internal/http1"
)

const (
	// maxHeld is how many bytes of responses are gathered for one write.
	maxHeld = 64 << 10
	// maxCopied is the largest body that is cheaper to copy behind its header
	// than to hand to the kernel as a part of its own.
	maxCopied = 8 << 10
	// holdLimit is how long finished responses wait for a later handler.
	holdLimit = 10 * time.Millisecond
)

// output is the write buffer. It only ever holds bytes that are ready to go,
// so any goroutine may flush it: the handler's, one that reads the body and
// must send 100 Continue, or the timer's.
type output struct {
	mu      sync.Mutex // held while writing
	sock    engine.Conn
	buf     []byte
	loan    buffer.Loan
	encoder http1.ResponseEncoder
	parts   [4][]byte
	err     error // the first failure; nothing is written after it

	deadlines writeDeadlines

	timer    *time.Timer
	timerSet bool
}

// lock is called before writing bytes of the current request. It first writes the held
// responses, which have a deadline of their own.
func (o *output) lock() {
	o.mu.Lock()
	o.write()
}

func (o *output) flush() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.write()
}

// end flushes, and clears the connection's deadline and write error.
func (o *output) end() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	err := o.err
	if len(o.buf) > 0 && err == nil {
		o.deadlines.applyHeld(o.sock)
		err = o.sock.WriteDeferred(o.buf)
	}
	o.buf, o.err = o.loan.Reset(o.buf), nil
	o.deadlines.clear(o.sock)
	return err
}

// The methods below need o.mu.

// limitHold bounds how long the responses in the buffer wait for later handlers.
func (o *output) limitHold() {
	if o.timerSet {
		return
	}
	o.timerSet = true
	if o.timer != nil {
		o.timer.Reset(holdLimit)
		return
	}
	// The timer is never stopped, so a busy server sets it once in each holdLimit. When
	// it fires, the buffer may hold another connection's responses, but those are ready
	// to send too.
	o.timer = time.AfterFunc(holdLimit, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.timerSet = false
		o.write()
	})
}

func (o *output) append(p []byte) { o.buf = append(o.loan.Grow(o.buf, len(p)), p...) }

// write sends the buffer.
func (o *output) write() error {
	if len(o.buf) == 0 {
		return o.err
	}
	if o.err == nil {
		o.deadlines.applyLate(o.sock)
		_, o.err = o.sock.Write(o.buf)
	}
	return o.written()
}

// written empties the buffer after a write, and returns the error.
func (o *output) written() error {
	o.buf = o.loan.Reset(o.buf)
	o.deadlines.release(o.sock)
	return o.err
}

// writeWith sends the buffer and then the three parts.
func (o *output) writeWith(first, second, third []byte) error {
	if len(first)+len(second) <= maxCopied {
		o.append(first)
		o.append(second)
		o.append(third)
		return o.write()
	}
	if o.err == nil {
		o.deadlines.applyLate(o.sock)
		o.parts = [...][]byte{o.buf, first, second, third}
		o.err = o.sock.WriteParts(o.parts[:])
		clear(o.parts[:])
	}
	return o.written()
}

// writeFile sends the buffer and then src.
func (o *output) writeFile(src *io.LimitedReader) (n int64, err error) {
	if o.err == nil {
		n, o.err = o.sock.SendFile(o.buf, src)
	}
	return n, o.written()
}
