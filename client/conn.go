package client

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/briskhttp/brisk/internal/engine"
	"github.com/briskhttp/brisk/internal/http1"
	"github.com/briskhttp/brisk/internal/message"
)

const (
	bufferSize = 4 << 10
	// maxKeptBuffer is the largest buffer that an idle connection keeps.
	maxKeptBuffer = 32 << 10
	// maxInline is the largest body that is written with its head. A socket
	// takes that much at once, so no early response can be missed meanwhile.
	maxInline = 16 << 10
	// briefIdle is about what a goroutine takes to notice input, so a connection
	// that has been idle for less is not worth watching with one.
	briefIdle = 50 * time.Microsecond
)

// answered is the due time of a call that has its response's head.
const answered = -1

var errNoResponse = fmt.Errorf("the server closed the connection without a reply: %w", io.EOF)

// A conn is a connection to a server.
type conn struct {
	net.Conn
	raw    net.Conn        // below any TLS; closing it never blocks
	socket engine.Outbound // raw, if the engine has it
	tls    *tls.ConnectionState
	route  route
	client *Client
	pool   *pool

	// due is when ResponseHeaderTimeout runs out: a clock reading, 0 while the server is
	// not the one to act, or answered.
	due atomic.Int64

	// These belong to the call.
	in         []byte // in[start:end] is unread
	start, end int
	out        []byte
	decoder    http1.BodyDecoder
	upload     upload
	progress

	// Client.mu guards the rest.
	ctx       context.Context
	owner     *responseBody // nil while idle
	calls     uint64
	unwatch   func()
	rounds    int
	listed    bool
	idleSince time.Duration
	ahead     lookout // the call's, once lent
	gone      bool
	why       error // it went, if the call did not cause that itself
}

// progress is how far a call has come.
type progress struct {
	stage      Stage
	reused     bool
	repeatable bool // sending the request again would do no harm
	heard      bool // some of a response has come
	closing    bool // the connection ends with this call
	untilClose bool // and so does the response's body
	uploading  bool
}

// A lookout is a read that was begun before there was a request.
type lookout struct {
	begun  bool
	run    func()
	result chan readResult
}

type readResult struct {
	n   int
	err error
}

func (cn *conn) begin(call *call, reused bool) {
	cn.progress = progress{stage: StageSend, reused: reused, repeatable: true, closing: call.closes}
}

// quiet reports whether the server has neither closed an idle connection nor
// sent anything on it. Unless the request is repeatable, it looks harder.
func (cn *conn) quiet(repeatable bool) bool {
	if cn.socket != nil {
		if repeatable {
			cn.socket.SetWaiting(engine.Fail)
		} else {
			cn.socket.SetWaiting(engine.Look)
		}
		n, err := cn.Read(cn.in)
		cn.socket.SetWaiting(engine.Wait)
		return n == 0 && err == engine.ErrNoInput
	}
	if !cn.ahead.begun && (!repeatable || clock()-cn.idleSince > briefIdle) {
		cn.readAhead()
		runtime.Gosched()
	}
	return len(cn.ahead.result) == 0
}

// readAhead watches an idle connection that the engine does not have, the only
// way that there is: by reading. If a call comes first, it gets the result.
func (cn *conn) readAhead() {
	a := &cn.ahead
	if a.run == nil {
		a.result = make(chan readResult, 1)
		a.run = func() {
			n, err := cn.Read(cn.in)
			c := cn.client
			c.mu.Lock()
			a.result <- readResult{n, err}
			idle := cn.owner == nil && !cn.gone
			if c.mu.Unlock(); idle {
				c.dropIdle(cn.pool, func(other *conn) bool { return other == cn && len(a.result) > 0 })
			}
		}
	}
	if !a.begun {
		a.begun = true
		go a.run()
	}
}

// fill reads more input. It returns an error only if it got none.
func (cn *conn) fill() error {
	var got readResult
	if cn.ahead.begun {
		got, cn.ahead.begun = <-cn.ahead.result, false
	} else {
		unread := cn.in[cn.start:cn.end]
		if len(unread) == len(cn.in) {
			cn.in = append(make([]byte, 0, 2*len(unread)), unread...)[:2*len(unread)]
		} else if cn.start > 0 {
			cn.start, cn.end = 0, copy(cn.in, unread)
		}
		got.n, got.err = cn.Read(cn.in[cn.end:])
	}
	if cn.end += got.n; got.n > 0 {
		return nil
	}
	return got.err
}

// expect starts ResponseHeaderTimeout afresh, or stops it if the server is not to act.
func (cn *conn) expect(server bool) {
	timeout := cn.client.ResponseHeaderTimeout
	if timeout <= 0 {
		return
	}
	var due time.Duration
	if server {
		due = clock() + min(timeout, forever)
	}
	if was := cn.due.Load(); was != answered {
		cn.due.CompareAndSwap(was, int64(due))
	}
}

// ask sends the request and reads the final head.
func (cn *conn) ask(call *call, res *Response) error {
	returned := false
	defer func() {
		if !returned { // Interim has panicked
			cn.close(nil)
		}
	}()
	err := cn.send(call)
	if err == nil {
		err = cn.receive(call, res)
	}
	returned = true
	return err
}

// send writes the request's head, and its body or else starts an upload of that.
func (cn *conn) send(call *call) error {
	size := call.size()
	inline := size == 0 || call.stream == nil && size <= maxInline && !call.expects
	if cn.out = call.appendHead(cn.out[:0], &cn.route); inline {
		cn.out = append(cn.out, call.Body...)
	}
	cn.expect(true)
	n, err := cn.Write(cn.out)
	// TLS may have sent part of a record that it does not count.
	cn.repeatable = message.Idempotent(call.method) || n == 0 && cn.tls == nil
	if err != nil {
		return err
	}
	if !inline {
		call.streamed = call.stream != nil
		cn.repeatable = cn.repeatable && !call.streamed
		cn.startUpload(call)
	}
	return nil
}

// receive reads heads into res up to the final one.
func (cn *conn) receive(call *call, res *Response) error {
	cn.stage = StageHead
	for limit, left := cn.client.maxHeaderBytes(), cn.client.maxHeaderBytes(); ; {
		size, err := cn.readHead(res, limit)
		if err != nil {
			return err
		}
		if cn.uploading {
			cn.upload.hear(res)
		}
		switch left -= size; {
		case !res.interim():
			if cn.client.ResponseHeaderTimeout > 0 {
				cn.due.Store(answered)
			}
			return nil
		case call.Interim != nil:
			if err := call.Interim(res); err != nil {
				return err
			}
		case left < 0:
			return fmt.Errorf("the 1xx replies are over the limit of %d bytes", limit)
		}
	}
}

func (cn *conn) readHead(res *Response, limit int) (size int, err error) {
	var parser http1.ResponseParser
	head := &res.head
	head.Block = res.Header.block
	for size == 0 {
		if size, err = parser.Parse(head, cn.in[cn.start:cn.end], limit); size == 0 && err == nil {
			err = cn.fill()
			cn.heard = cn.heard || cn.end > 0
		}
		switch {
		case err == io.EOF && cn.heard:
			return 0, io.ErrUnexpectedEOF
		case err == io.EOF:
			return 0, errNoResponse
		case err != nil:
			return 0, err
		}
	}
	cn.start += size
	res.Status, res.ContentLength, res.TLS, res.Header = head.Status, head.ContentLength, cn.tls, Header{block: head.Block}
	return size, nil
}

// openBody returns the stream of what follows the final head.
func (cn *conn) openBody(call *call, res *Response, body *responseBody) io.ReadCloser {
	head, length := &res.head, res.ContentLength
	cn.stage, cn.closing = StageBody, cn.closing || head.Close || call.method == http.MethodConnect
	switch {
	case res.Status == http.StatusSwitchingProtocols && res.Header.Peek("Upgrade") != nil,
		res.Status/100 == 2 && call.method == http.MethodConnect:
		return cn.handOver()
	case !message.BodyAllowed(res.Status) || call.method == http.MethodHead:
		length, cn.closing = 0, cn.closing || res.Status == http.StatusSwitchingProtocols
	case length < 0 && !head.Chunked:
		cn.untilClose, cn.closing = true, true
	}
	if length == 0 {
		cn.finish()
		return http.NoBody
	}
	cn.decoder.Reset(length, cn.client.maxHeaderBytes())
	body.conn, body.err = cn, nil
	return body
}

// finish ends a call whose response has been read to its end.
func (cn *conn) finish() {
	if cn.uploading && !cn.upload.succeeds() || cn.closing || cn.start != cn.end {
		cn.close(nil)
		return
	}
	cn.start, cn.end = 0, 0
	if len(cn.in) > maxKeptBuffer {
		cn.in = make([]byte, bufferSize)
	}
	if cap(cn.out) > maxKeptBuffer {
		cn.out = nil
	}
	cn.client.release(cn)
}

// close ends the call and the connection. It returns the first reason for that:
// err, unless the failure came from being closed for another.
func (cn *conn) close(err error) error {
	c := cn.client
	c.mu.Lock()
	c.forget(cn, err)
	why := cn.why
	c.mu.Unlock()
	cn.raw.Close()
	if cn.uploading {
		cn.upload.stop()
	}
	return why
}

// fail is close for a call that cannot go on.
func (cn *conn) fail(err error) *Error {
	e := &Error{Stage: cn.stage, Host: cn.pool.origin.String(), Retryable: cn.repeatable, Err: cn.close(err)}
	if source, ok := errors.AsType[*sourceError](e.Err); ok {
		e.Stage, e.Err = StageRequest, source.error
	}
	return e
}
