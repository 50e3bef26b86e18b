package brisk

import (
	"context"
	"fmt"
	"log"
	"mime/multipart"
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/message"
	"github.com/briskhttp/brisk/internal/route"
)

// An exchange is one request and its reply, whatever protocol carries them and
// whichever kind of handler answers. It is reused, so all that a handler holds
// is a Ctx: a pointer to it and the generation for which that is good.
//
// mu guards every field, but is not held during I/O or while users' code runs.
// A goroutine that does I/O sets reading or writing first, and finish waits for
// both to clear before the buffers pass to another request.
type exchange struct {
	mu               sync.Mutex
	ioDone           sync.Cond
	generation       uint64
	reading, writing bool

	errorLog *log.Logger
	strings  arena.Arena
	stream   message.Stream
	conn     *conn            // nil on another server
	head     *message.Request // nil on another server

	// The router's storage. values holds the wildcards of in.route.
	search route.Search
	values []string

	in  requestState
	out replyState
}

// requestState is what is known of the request. It starts out zero.
type requestState struct {
	// request is nil until someone needs one. From then on it is the truth
	// about the request, because its holder may change it.
	request *http.Request
	bridge  *bridge

	ctx    context.Context    // nil until asked for
	cancel context.CancelFunc // nil until someone watches ctx
	gone   bool               // I/O has shown that the client has left
	path   string             // decoded, once asked for

	route    *route.Route[*endpoint] // nil until a router has chosen
	settings settings

	body bodyState

	// On another server, these were there before the handler was called.
	hostForm     *multipart.Form
	hostEncoding string
}

// longAgo is a deadline that interrupts whatever is waiting.
var longAgo = time.Unix(1, 0)

func (x *exchange) init(errorLog *log.Logger) {
	x.errorLog, x.ioDone.L = errorLog, &x.mu
}

// serve answers a request that came in on one of Brisk's connections. A stale
// Ctx looks at nothing but the generation, so this needs no lock.
func (x *exchange) serve(c *conn, stream message.Stream, head *message.Request) {
	x.conn, x.stream, x.head = c, stream, head
	s := c.server
	switch {
	case head.URL != nil && head.Is(http.MethodOptions) && head.Peek(head.Target) == "*" && !s.DisableGeneralOptionsHandler:
		x.run(func(Ctx) error { return nil }, nil)
	case s.native != nil:
		x.run(s.native, nil)
	default:
		x.run(nil, s.handler())
	}
}

// run calls one of the two handlers and finishes the reply. It reports whether
// the reply is whole.
func (x *exchange) run(native Handler, plain http.Handler) (whole bool) {
	c, returned := Ctx{x: x, generation: x.generation}, false
	defer func() {
		if !returned {
			returned = x.rescue(c, recover(), native != nil)
		}
		whole = x.finish(returned)
	}()
	if native == nil {
		b := x.bridged()
		plain.ServeHTTP(&b.writer, &b.request)
	} else if err := native(c); err != nil {
		c.Fail(err)
	}
	returned = true
	return
}

// rescue deals with a handler that panicked with v, or that is ending its
// goroutine if v is nil. It reports whether there is a reply to finish: a
// native handler's client gets a 500, where net/http's gets a broken connection.
func (x *exchange) rescue(c Ctx, v any, native bool) bool {
	switch v {
	case http.ErrAbortHandler:
		return false
	case nil:
		logPanic(x.errorLog, c.RemoteAddr(), "the handler called runtime.Goexit")
		return false
	}
	logPanic(x.errorLog, c.RemoteAddr(), v)
	if native {
		c.Fail(&Error{Status: http.StatusInternalServerError})
	}
	return native
}

func logPanic(l *log.Logger, remoteAddr string, v any) {
	if v != http.ErrAbortHandler {
		logTo(l, "panic serving %s: %q\n%s", remoteAddr, fmt.Sprint(v), debug.Stack())
	}
}

// finish makes every Ctx of this request stale, ends the reply, and leaves the
// exchange ready for another request. It reports whether the reply is whole.
func (x *exchange) finish(returned bool) (whole bool) {
	x.mu.Lock()
	x.generation++
	if cancel := x.in.cancel; cancel != nil {
		cancel()
	}
	if x.reading || x.writing || x.in.body.buffering {
		x.interruptIO()
	}
	x.mu.Unlock()

	whole = x.endReply(returned)
	if x.in.bridge != nil {
		x.in.removeUploads()
	}
	if x.conn != nil {
		x.in = requestState{}
		x.out.reset()
		x.conn, x.stream, x.head = nil, nil, nil
	}
	return whole
}

// clientLeft cancels the request's context, now or when it comes to exist.
func (x *exchange) clientLeft() {
	x.in.gone = true
	if x.in.cancel != nil {
		x.in.cancel()
	}
}
