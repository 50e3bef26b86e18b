package proxy

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/message"
)

const (
	pieceSize = 32 << 10
	// flushDelay is how long a response of known length is held for the rest of it.
	// One that is whole by then goes in one write, can still be replaced if its
	// upstream fails, and does not look like a stream to middleware.
	flushDelay = 10 * time.Millisecond
)

type piece [pieceSize]byte

var pieces = sync.Pool{New: func() any { return new(piece) }}

// A relay is the state of a response's way back.
type relay struct {
	buf       *piece
	held      int  // bytes of buf that the client has not been given
	begun     bool // the Ctx has the status and the headers
	unflushed bool

	timer   *time.Timer
	flushed chan any // with what the timer's goroutine panicked, if it did
}

// hopsOf returns the names that a response's Connection fields hold.
func hopsOf(h *client.Header) (hops hopNames) {
	for name, value := range h.All() {
		if message.EqualFold(name, "Connection") {
			hops.note(value)
		}
	}
	return hops
}

// rewriteResponse calls the hook. What it sets cannot be dropped by the upstream's
// Connection field, so for its sake the fields that that names go first.
func (f *flight) rewriteResponse() error {
	rewrite, res := f.proxy.RewriteResponse, &f.res
	f.hops = hopsOf(&res.Header)
	if f.trailerHops = f.hops; rewrite == nil {
		return nil
	}
	if f.hops != nil {
		var kept client.Header
		for name, value := range res.Header.All() {
			if !f.hops.has(name) {
				kept.Add(name, value)
			}
		}
		res.Header, f.hops = kept, nil
	}
	hadBody := res.Stream != http.NoBody
	res.Body = nil
	err := rewrite(f.c, res)
	switch {
	case res.Body != nil && message.BodyAllowed(res.Status):
		res.Stream, res.ContentLength, res.Body = io.NopCloser(bytes.NewReader(res.Body)), int64(len(res.Body)), nil
	case res.Stream == nil || hadBody && (res.Stream == http.NoBody || !message.BodyAllowed(res.Status)):
		res.Stream, res.ContentLength, res.Body = http.NoBody, 0, nil
	}
	return err
}

// passResponse passes on a final response whose head has come.
func (f *flight) passResponse() error {
	r := &f.relay
	if err := f.rewriteResponse(); err != nil {
		return err
	}
	if f.proxy.RewriteResponse != nil {
		defer f.res.Stream.Close() // it may be another
	}
	r.buf, r.held, r.begun, r.unflushed = pieces.Get().(*piece), 0, false, true
	defer func() { pieces.Put(r.buf); r.buf = nil }()
	for {
		n, err := f.read()
		r.held, r.unflushed = r.held+n, r.unflushed || n > 0
		switch {
		case err == io.EOF:
			for name, value := range f.res.Trailer.All() {
				if !f.trailerHops.has(name) {
					f.c.AddTrailer(name, value)
				}
			}
			return f.write()
		case err != nil:
			err = f.blame(err, client.StageBody, f.repeatable())
			if failure, ok := err.(*upstreamError); ok && r.begun {
				failure.Retryable = false
			}
			return err
		case r.held == pieceSize || r.begun || f.res.ContentLength < 0:
			if err := f.write(); err != nil {
				return err
			}
		}
	}
}

// read reads behind what is held. Nothing stays unsent for long while it waits.
func (f *flight) read() (n int, err error) {
	r, stream := &f.relay, f.res.Stream
	if ready, ok := stream.(interface{ Ready() bool }); !r.unflushed || stream == http.NoBody || ok && ready.Ready() {
		return stream.Read(r.buf[r.held:])
	}
	if f.res.ContentLength < 0 {
		f.flush()
		return stream.Read(r.buf[r.held:])
	}
	buf, start := r.buf, r.held
	if r.timer == nil {
		r.flushed = make(chan any)
		r.timer = time.AfterFunc(time.Hour, func() {
			defer func() { r.flushed <- recover() }()
			f.flush()
		})
	}
	r.timer.Reset(flushDelay)
	defer func() {
		if !r.timer.Stop() {
			if v := <-r.flushed; v != nil {
				panic(v)
			}
			copy(r.buf[r.held:], r.buf[start:start+n])
		}
	}()
	n, err = stream.Read(buf[start:])
	return n, err
}

// flush leaves a failure for the next write to report.
func (f *flight) flush() {
	f.write()
	f.c.Flush()
	f.relay.unflushed = false
}

// write gives the Ctx the head, if it has not had that, and what is held.
func (f *flight) write() (err error) {
	r := &f.relay
	if !r.begun {
		r.begun = true
		f.passHead()
	}
	if r.held > 0 {
		_, err = f.c.Write(r.buf[:r.held])
		r.held = 0
	}
	return err
}

func (f *flight) passHead() {
	c, res := f.c, &f.res
	c.SetStatus(res.Status)
	var typed, trailers bool
	length := ""
	for name, value := range res.Header.All() {
		if message.EqualFold(name, "Content-Length") {
			length = value
			continue
		}
		if f.hops.has(name) {
			continue
		}
		typed = typed || message.EqualFold(name, "Content-Type")
		trailers = trailers || message.EqualFold(name, "Trailer")
		c.AddHeader(name, value)
	}
	// HTTP/1 can send trailers only after chunks.
	if res.ContentLength >= 0 && (!trailers || res.Stream == http.NoBody) {
		if n, ok := message.ParseLength(length); !ok || n != res.ContentLength {
			length = strconv.FormatInt(res.ContentLength, 10)
		}
		c.SetHeader("Content-Length", length)
	}
	if !typed && res.Stream != http.NoBody {
		if w, _ := c.HTTP(); w != nil && w.Header()["Content-Type"] == nil {
			w.Header()["Content-Type"] = nil // what the upstream left untyped is not guessed at
		}
	}
}

// passInterim passes on a 1xx response, without the headers meant for the final
// one. The server sends 100 Continue itself, when the body is first read.
func passInterim(c brisk.Ctx, status int, fields *client.Header) {
	w, _ := c.HTTP()
	if status == http.StatusContinue || w == nil {
		return
	}
	header, hops := w.Header(), hopsOf(fields)
	final := maps.Clone(header)
	clear(header)
	for name, value := range fields.All() {
		if !hops.has(name) {
			header.Add(name, value)
		}
	}
	w.WriteHeader(status)
	clear(header)
	maps.Copy(header, final)
}
