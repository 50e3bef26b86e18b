package pipeline

import (
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/http1"
	"github.com/briskhttp/brisk/internal/message"
)

const (
	// maxDiscard is the most of an unread body that is discarded to keep the connection,
	// and discardTime is how long that may take.
	maxDiscard  = 256 << 10
	discardTime = 500 * time.Millisecond
)

// body is the state of the request's body.
type body struct {
	// mu is held while the body is read. It also guards Pipeline.in while a request is
	// active.
	mu      sync.Mutex
	decoder http1.BodyDecoder
	err     error
	empty   bool // the request has no body; the one field that needs no lock

	// needsContinue is set while the client waits for 100 Continue. output.mu guards it.
	needsContinue bool
}

func (b *body) reset(r *message.Request, config *Config) {
	if r.ContentLength != 0 || !b.empty {
		b.decoder.Reset(r.ContentLength, config.MaxHead)
		b.decoder.MaxTrailers = config.MaxFields
	}
	b.err, b.empty, b.needsContinue = nil, r.ContentLength == 0, r.Continue
}

// Read implements [message.Stream].
func (p *Pipeline) Read(dst []byte) (int, error) {
	p.body.mu.Lock()
	defer p.body.mu.Unlock()
	if p.Request.Continue && !p.response.wroteHeader.Load() {
		p.sendContinue()
	}
	n, err := p.read(dst)
	p.watchForHangup()
	return n, err
}

func (p *Pipeline) sendContinue() {
	p.out.lock()
	defer p.out.mu.Unlock()
	if p.body.needsContinue {
		p.body.needsContinue = false
		p.out.buf = append(p.out.buf, "HTTP/1.1 100 Continue\r\n\r\n"...)
		p.out.write()
	}
}

// read returns some of the body, with io.EOF if that is the last of it.
func (p *Pipeline) read(dst []byte) (n int, err error) {
	b := &p.body
	if b.err == nil {
		n, b.err = b.decoder.Read(dst, (*bodySource)(p))
	}
	return n, b.err
}

// A bodySource is the pipeline's input as an [http1.Source].
type bodySource Pipeline

func (s *bodySource) Unread() []byte { return s.in.unread() }
func (s *bodySource) Skip(n int)     { s.in.skip(n) }

func (s *bodySource) Fill(dst []byte, plain int64) (int, error) {
	if direct := min(plain, int64(len(dst))); direct >= minRead {
		return s.sock.Read(dst[:direct])
	}
	return 0, s.in.fill(s.sock)
}

// arrived reports whether the rest of the body is in the read buffer.
func (p *Pipeline) arrived() bool {
	left := p.body.decoder.Remaining()
	return left >= 0 && left <= int64(len(p.in.unread()))
}

// Arrived implements [message.Stream].
func (p *Pipeline) Arrived() bool {
	if !p.body.mu.TryLock() {
		return false
	}
	defer p.body.mu.Unlock()
	return p.arrived()
}

// CloseRead implements [message.Stream].
func (p *Pipeline) CloseRead() (ended bool) {
	b := &p.body
	if !b.mu.TryLock() {
		p.SetReadDeadline(time.Now())
		return false
	}
	defer b.mu.Unlock()
	if b.err == nil {
		var used int
		used, b.err = b.decoder.Discard(p.in.unread())
		p.in.skip(used)
	}
	p.watchForHangup()
	return b.decoder.Done()
}

// watchForHangup makes the engine watch for a disconnect, if NotifyHangup has been
// called and the body no longer needs the socket.
func (p *Pipeline) watchForHangup() {
	if p.wantsHangup.Load() && p.arrived() {
		p.sock.Watch()
	}
}

// Trailer implements [message.Stream].
func (p *Pipeline) Trailer() http.Header {
	t := &p.body.decoder.Trailer
	if len(t.Fields) == 0 {
		return nil
	}
	return t.Header(t.Text(), message.Span{}, nil)
}

// discard reads and drops the rest of the body, if that is cheap, and reports whether
// the connection is then at the start of the next request. A body that is known to be
// too long is left for the handler to read.
func (p *Pipeline) discard() bool {
	b := &p.body
	if b.err != nil || b.decoder.Done() || b.decoder.Remaining() > maxDiscard {
		return b.decoder.Done()
	}
	inTime := func() bool { return true }
	if !p.arrived() {
		sock, fired := p.sock, make(chan struct{})
		timer := time.AfterFunc(discardTime, func() {
			sock.SetReadDeadline(time.Now())
			close(fired)
		})
		inTime = func() bool {
			stopped := timer.Stop()
			if stopped {
				return true
			}
			<-fired
			sock.SetReadDeadline(time.Time{})
			return false
		}
	}
	io.CopyN(io.Discard, (*bodyReader)(p), maxDiscard+1)
	done := inTime() && b.decoder.Done()
	if _, malformed := b.err.(*message.Error); !malformed {
		b.err = http.ErrBodyReadAfterClose
	}
	p.watchForHangup()
	return done
}

// A bodyReader reads the body for a caller that holds its lock.
type bodyReader Pipeline

func (r *bodyReader) Read(dst []byte) (int, error) { return (*Pipeline)(r).read(dst) }
