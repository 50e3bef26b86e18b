package pipeline

import (
	"io"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/engine"
	"github.com/briskhttp/brisk/internal/http1"
)

const (
	// maxHeld is how many bytes of replies are gathered for one write.
	maxHeld = 64 << 10
	// maxCopied is the largest body that is cheaper to copy behind its head
	// than to hand to the kernel as a part of its own.
	maxCopied = 8 << 10
	// holdLimit is how long finished replies wait for a later handler.
	holdLimit = 10 * time.Millisecond
)

// output is the write buffer. It only ever holds bytes that are ready to go,
// so any goroutine may flush it: the handler's, one that reads the body and
// must send 100 Continue, or the timer's.
type output struct {
	mu    sync.Mutex // held while writing
	sock  engine.Conn
	buf   []byte
	heads http1.ReplyEncoder
	parts [4][]byte
	err   error // the first failure; nothing is written after it

	timer   *time.Timer
	holding bool
}

// hold bounds how long the replies in the buffer wait for later handlers. It
// needs o.mu.
func (o *output) hold() {
	o.holding = true
	if o.timer != nil {
		o.timer.Reset(holdLimit)
		return
	}
	// The timer is never stopped, so a busy server sets it once in holdLimit. It
	// may find another connection's replies, but those are ready too.
	o.timer = time.AfterFunc(holdLimit, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		o.holding = false
		o.write()
	})
}

func (o *output) flush() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.write()
}

// end flushes and forgets the connection's failure, if any.
func (o *output) end() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	err := o.err
	if len(o.buf) > 0 && err == nil {
		err = o.sock.Post(o.buf)
	}
	o.buf, o.err = o.buf[:0], nil
	if cap(o.buf) > 2*maxHeld {
		o.buf = nil
	}
	return err
}

// write sends the buffer. Like the methods below, it needs o.mu.
func (o *output) write() error {
	if len(o.buf) > 0 && o.err == nil {
		_, o.err = o.sock.Write(o.buf)
	}
	o.buf = o.buf[:0]
	return o.err
}

// writeWith sends the buffer and then the three parts.
func (o *output) writeWith(first, second, third []byte) error {
	if len(first)+len(second) <= maxCopied {
		o.buf = append(append(append(o.buf, first...), second...), third...)
		return o.write()
	}
	if o.err == nil {
		o.parts = [...][]byte{o.buf, first, second, third}
		o.err = o.sock.WriteParts(o.parts[:])
		clear(o.parts[:])
	}
	o.buf = o.buf[:0]
	return o.err
}

// writeFile sends the buffer and then src.
func (o *output) writeFile(src *io.LimitedReader) (n int64, err error) {
	if o.err == nil {
		n, o.err = o.sock.SendFile(o.buf, src)
	}
	o.buf = o.buf[:0]
	return n, o.err
}
