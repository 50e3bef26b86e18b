// Package exchange is one request and its response: headers, body, buffering,
// context, and the bridge to net/http. It knows its connection only as a [Conn]
// and a [message.Stream].
//
//	exchange.go               runs the handler and finishes the response
//	handle.go                 how a handler reaches the exchange, and its locking
//	request.go, raw.go        what a native handler reads of the request
//	body.go, body_read.go     the request's body
//	write.go, json.go         what a native handler writes
//	header.go, response.go    the response's state, up to the Stream
//	bridge_*.go               the http.Request and ResponseWriter of an http.Handler
//	hosted.go                 a native handler on a foreign server
package exchange

import (
	"context"
	"crypto/tls"
	"log"
	"mime/multipart"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/ablation"
	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/errlog"
	"github.com/briskhttp/brisk/internal/message"
	"github.com/briskhttp/brisk/internal/route"
)

// A Conn is what an exchange needs to know of its connection. The bytes of the
// request's body and of the response go through a [message.Stream]. HTTP/1, HTTP/2
// and a foreign server each supply the two.
type Conn interface {
	// BaseContext is the parent of the request's context.
	BaseContext() context.Context
	RemoteAddr() string
	LocalAddr() net.Addr
	TLS() *tls.ConnectionState
	// Date returns the value for a response's Date header, or "" to leave it out.
	Date() string
	// Hijacked is called after the stream's Hijack has succeeded.
	Hijacked()
}

// A Handler is a native handler.
type Handler interface {
	Serve(Handle)
	// ServePanic answers in place of a Serve that has panicked.
	ServePanic(Handle)
}

// An Exchange is one request and its response, whatever protocol carries them and
// whichever kind of handler answers. It is reused, so a handler holds only a Handle.
//
// mu guards every field, but is not held during I/O or while users' code runs.
// A goroutine that does I/O sets reading or writing first, and finish waits for
// both to clear before the buffers pass to another request.
type Exchange struct {
	mu               sync.Mutex
	ioDone           sync.Cond
	generation       uint64
	reading, writing bool

	errorLog *log.Logger
	strings  arena.Arena
	conn     Conn
	stream   message.Stream
	parsed   *message.Request // nil on a foreign server

	// The router's storage. values holds the wildcards of in.route.
	search route.Search
	values []string

	in  requestState
	out responseState
}

// requestState is what is known of the request. It starts out zero.
type requestState struct {
	// request is nil until someone needs one. From then on it is used in place of
	// the parsed bytes, because its holder may change it.
	request *http.Request
	bridge  *bridge

	ctx    context.Context    // nil until asked for
	cancel context.CancelFunc // nil until someone watches ctx
	gone   bool               // I/O has shown that the client has left
	path   string             // decoded, once asked for

	route    *route.Info // nil until a router has chosen
	settings Settings

	body bodyState

	// On a foreign server, these were there before the handler was called.
	foreignForm     *multipart.Form
	foreignEncoding string
}

// pastDeadline interrupts whatever is waiting.
var pastDeadline = time.Unix(1, 0)

// Init prepares a zero Exchange. A nil errorLog is the standard logger.
func (x *Exchange) Init(errorLog *log.Logger) {
	x.errorLog, x.ioDone.L = errorLog, &x.mu
}

// hosted reports whether the request came from a foreign server; see hosted.go.
func (x *Exchange) hosted() bool { return x.parsed == nil }

// Serve answers one request with native, or with plain if that is nil. When it
// returns, x is ready for another.
func (x *Exchange) Serve(conn Conn, stream message.Stream, parsed *message.Request, native Handler, plain http.Handler) {
	// A stale Handle looks at nothing but the generation, so this needs no lock.
	x.conn, x.stream, x.parsed = conn, stream, parsed
	if ablation.CopyRequests {
		x.bridged()
	}
	x.run(native, plain)
}

// run calls one of the two handlers and finishes the response. It reports whether
// the response is complete.
func (x *Exchange) run(native Handler, plain http.Handler) (complete bool) {
	returned := false
	defer func() {
		if !returned {
			returned = x.recoverPanic(recover(), native)
		}
		complete = x.finish(returned)
	}()
	if native != nil {
		native.Serve(x.handle())
	} else {
		b := x.bridged()
		plain.ServeHTTP(&b.writer, &b.request)
	}
	returned = true
	return
}

// recoverPanic deals with a handler that panicked with v, or that is ending its
// goroutine if v is nil. It reports whether there is a response to finish: a
// native handler's client gets a 500, where net/http's gets a broken connection.
func (x *Exchange) recoverPanic(v any, native Handler) bool {
	h := x.handle()
	switch v {
	case http.ErrAbortHandler:
		return false
	case nil:
		errlog.Panic(x.errorLog, h.RemoteAddr(), "the handler called runtime.Goexit")
		return false
	}
	errlog.Panic(x.errorLog, h.RemoteAddr(), v)
	if native == nil {
		return false
	}
	native.ServePanic(h)
	return true
}

// finish makes every Handle of this request stale, ends the response, and leaves the
// exchange ready for another request. It reports whether the response is complete.
func (x *Exchange) finish(returned bool) (complete bool) {
	x.mu.Lock()
	x.generation++
	if x.in.cancel != nil {
		x.in.cancel()
	}
	if x.reading || x.writing || x.in.body.buffering {
		x.interruptIO()
	}
	x.mu.Unlock()

	complete = x.endResponse(returned)
	if x.in.bridge != nil {
		x.in.removeUploads()
	}
	if !x.hosted() {
		x.in = requestState{}
		x.out.reset()
		x.conn, x.stream, x.parsed = nil, nil, nil
	}
	return complete
}

// clientGone cancels the request's context, now or when it comes to exist.
func (x *Exchange) clientGone() {
	x.in.gone = true
	if x.in.cancel != nil {
		x.in.cancel()
	}
}
