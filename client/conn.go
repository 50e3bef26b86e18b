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
	// maxIdleBuffer is the largest buffer that an idle connection keeps.
	maxIdleBuffer = 32 << 10
	// maxInlineBody is the largest body that is written with the header. A socket
	// takes that much at once, so no early response can be missed meanwhile.
	maxInlineBody = 16 << 10
	// backgroundReadDelay is about what a goroutine takes to notice input, so a
	// connection that has been idle for less is not worth watching with one.
	backgroundReadDelay = 50 * time.Microsecond
)

// headerReceived is the headerDeadline of a call whose final header has arrived.
const headerReceived = -1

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

	// headerDeadline is when ResponseHeaderTimeout expires: a monotime, 0 while the
	// client is not waiting for the server, or headerReceived.
	headerDeadline atomic.Int64

	// These belong to the call.
	in         []byte // in[start:end] is unread
	start, end int
	out        []byte
	decoder    http1.BodyDecoder
	upload     upload
	callState

	// Client.mu guards the rest.
	ctx           context.Context
	owner         *responseBody // nil while idle
	calls         uint64
	stopCallbacks func()
	polls         int
	polling       bool
	idleSince     time.Duration
	bgRead        backgroundRead // belongs to the call while there is one
	removed       bool           // from its pool, for good
	closeErr      error          // why it was removed, if the call did not cause that itself
}

// callState is how far a call has come.
type callState struct {
	stage       Stage
	reused      bool
	replayable  bool // sending the request again would do no harm
	gotResponse bool // some of a response has arrived
	closing     bool // the connection ends with this call
	untilClose  bool // and so does the response's body
	uploading   bool
}

// A backgroundRead is a read started on an idle connection, to notice when the
// server closes it.
type backgroundRead struct {
	started bool
	run     func()
	result  chan readResult
}

type readResult struct {
	n   int
	err error
}

func (cn *conn) begin(call *call, reused bool) {
	cn.callState = callState{stage: StageSend, reused: reused, replayable: true, closing: call.wantsClose}
}

// isUsable reports whether the server has neither closed an idle connection nor
// sent anything on it. For a request that is not replayable it checks the socket
// itself, and does not rely on what has been noticed so far.
func (cn *conn) isUsable(replayable bool) bool {
	if cn.socket != nil {
		if replayable {
			cn.socket.SetWaiting(engine.Fail)
		} else {
			cn.socket.SetWaiting(engine.Look)
		}
		n, err := cn.Read(cn.in)
		cn.socket.SetWaiting(engine.Wait)
		return n == 0 && err == engine.ErrNoInput
	}
	if !cn.bgRead.started && (!replayable || monotime()-cn.idleSince > backgroundReadDelay) {
		cn.startBackgroundRead()
		runtime.Gosched()
	}
	return len(cn.bgRead.result) == 0
}

// startBackgroundRead watches an idle connection that the engine does not manage,
// which can only be done by reading. If a call takes the connection first, that
// call gets the result.
func (cn *conn) startBackgroundRead() {
	bg := &cn.bgRead
	if bg.run == nil {
		bg.result = make(chan readResult, 1)
		bg.run = func() {
			n, err := cn.Read(cn.in)
			c := cn.client
			c.mu.Lock()
			bg.result <- readResult{n, err}
			idle := cn.owner == nil && !cn.removed
			c.mu.Unlock()
			if idle {
				c.closeIdle(cn.pool, func(other *conn) bool { return other == cn && len(bg.result) > 0 })
			}
		}
	}
	if !bg.started {
		bg.started = true
		go bg.run()
	}
}

// fill reads more input. It returns an error only if it got none.
func (cn *conn) fill() error {
	var got readResult
	if cn.bgRead.started {
		got, cn.bgRead.started = <-cn.bgRead.result, false
	} else {
		unread := cn.in[cn.start:cn.end]
		if len(unread) == len(cn.in) {
			cn.in = append(make([]byte, 0, 2*len(unread)), unread...)[:2*len(unread)]
		} else if cn.start > 0 {
			cn.start, cn.end = 0, copy(cn.in, unread)
		}
		got.n, got.err = cn.Read(cn.in[cn.end:])
	}
	cn.end += got.n
	if got.n > 0 {
		return nil
	}
	return got.err
}

// resetHeaderTimeout restarts ResponseHeaderTimeout if the client is now waiting
// for the server, and otherwise stops it.
func (cn *conn) resetHeaderTimeout(waiting bool) {
	timeout := cn.client.ResponseHeaderTimeout
	if timeout <= 0 {
		return
	}
	var deadline time.Duration
	if waiting {
		deadline = monotime() + min(timeout, maxDuration)
	}
	if was := cn.headerDeadline.Load(); was != headerReceived {
		cn.headerDeadline.CompareAndSwap(was, int64(deadline))
	}
}

// roundTrip sends the request and reads the final response's header.
func (cn *conn) roundTrip(call *call, res *Response) error {
	returned := false
	defer func() {
		if !returned { // Interim has panicked
			cn.close(nil)
		}
	}()
	err := cn.writeRequest(call)
	if err == nil {
		err = cn.readResponse(call, res)
	}
	returned = true
	return err
}

// writeRequest writes the request's header. It writes a small body with it, and
// starts an upload for any other.
func (cn *conn) writeRequest(call *call) error {
	size := call.bodySize()
	inline := size == 0 || call.stream == nil && size <= maxInlineBody && !call.expectsContinue
	cn.out = call.appendHeader(cn.out[:0], &cn.route)
	if inline {
		cn.out = append(cn.out, call.Body...)
	}
	cn.resetHeaderTimeout(true)
	n, err := cn.Write(cn.out)
	// TLS may have sent part of a record that it does not count.
	cn.replayable = message.Idempotent(call.method) || n == 0 && cn.tls == nil
	if err != nil {
		return err
	}
	if !inline {
		call.streamUsed = call.stream != nil
		cn.replayable = cn.replayable && !call.streamUsed
		cn.startUpload(call)
	}
	return nil
}

// readResponse reads response headers into res, up to the final one.
func (cn *conn) readResponse(call *call, res *Response) error {
	cn.stage = StageHead
	for limit, left := cn.client.maxHeaderBytes(), cn.client.maxHeaderBytes(); ; {
		size, err := cn.readHeader(res, limit)
		if err != nil {
			return err
		}
		if cn.uploading {
			cn.upload.handleResponse(res)
		}
		left -= size
		switch {
		case !res.interim():
			if cn.client.ResponseHeaderTimeout > 0 {
				cn.headerDeadline.Store(headerReceived)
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

func (cn *conn) readHeader(res *Response, limit int) (size int, err error) {
	var parser http1.ResponseParser
	parsed := &res.parsed
	parsed.Block = res.Header.block
	for size == 0 {
		size, err = parser.Parse(parsed, cn.in[cn.start:cn.end], limit)
		if size == 0 && err == nil {
			err = cn.fill()
			cn.gotResponse = cn.gotResponse || cn.end > 0
		}
		switch {
		case err == io.EOF && cn.gotResponse:
			return 0, io.ErrUnexpectedEOF
		case err == io.EOF:
			return 0, errNoResponse
		case err != nil:
			return 0, err
		}
	}
	cn.start += size
	res.Status, res.ContentLength, res.TLS, res.Header = parsed.Status, parsed.ContentLength, cn.tls, Header{block: parsed.Block}
	return size, nil
}

// openBody returns the stream of what follows the final header.
func (cn *conn) openBody(call *call, res *Response, body *responseBody) io.ReadCloser {
	parsed, length := &res.parsed, res.ContentLength
	cn.stage, cn.closing = StageBody, cn.closing || parsed.Close || call.method == http.MethodConnect
	switch {
	case res.Status == http.StatusSwitchingProtocols && res.Header.Peek("Upgrade") != nil,
		res.Status/100 == 2 && call.method == http.MethodConnect:
		return cn.hijack()
	case !message.BodyAllowed(res.Status) || call.method == http.MethodHead:
		length, cn.closing = 0, cn.closing || res.Status == http.StatusSwitchingProtocols
	case length < 0 && !parsed.Chunked:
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
	uploaded := !cn.uploading || cn.upload.wait()
	if !uploaded || cn.closing || cn.start != cn.end {
		cn.close(nil)
		return
	}
	cn.start, cn.end = 0, 0
	if len(cn.in) > maxIdleBuffer {
		cn.in = make([]byte, bufferSize)
	}
	if cap(cn.out) > maxIdleBuffer {
		cn.out = nil
	}
	cn.client.release(cn)
}

// close ends the call and the connection. It returns the original cause: err, or
// the reason for which the connection had already been closed.
func (cn *conn) close(err error) error {
	c := cn.client
	c.mu.Lock()
	c.removeConn(cn, err)
	cause := cn.closeErr
	c.mu.Unlock()
	cn.raw.Close()
	if cn.uploading {
		cn.upload.stop()
	}
	return cause
}

// fail is close for a call that cannot go on.
func (cn *conn) fail(err error) *Error {
	e := &Error{Stage: cn.stage, Host: cn.pool.origin.String(), Retryable: cn.replayable, Err: cn.close(err)}
	if source, ok := errors.AsType[*requestBodyError](e.Err); ok {
		e.Stage, e.Err = StageRequest, source.error
	}
	return e
}
