package exchange

import (
	"log"
	"net/http"
	"time"
)

// ServeHosted runs a native handler on a foreign server's writer and request.
func ServeHosted(w http.ResponseWriter, r *http.Request, handler Handler, inherited Inherited) {
	x := newHostedExchange(w, r)
	b := &x.in.body
	x.in.settings, b.limit, b.limited, b.timeout = inherited.settings, inherited.limit, inherited.limited, inherited.timeout
	if !x.run(handler, nil) {
		panic(http.ErrAbortHandler) // the only way to make net/http abort a response
	}
}

// Inherited is the state that a handler inside net/http middleware takes from the
// exchange outside it, because an http.Request cannot carry it. The zero value
// has the defaults.
type Inherited struct {
	settings Settings
	limit    int64
	limited  bool
	timeout  time.Duration
}

// Inherit returns that state, and false if h is stale.
func (h Handle) Inherit() (Inherited, bool) {
	x := h.lock()
	if x == nil {
		return Inherited{}, false
	}
	defer x.mu.Unlock()
	b := &x.in.body
	return Inherited{x.in.settings, b.limit, b.limited, b.timeout}, true
}

// A hostedExchange is not pooled: under http.TimeoutHandler it outlives the request.
type hostedExchange struct {
	exchange Exchange
	stream   hostedStream
}

func newHostedExchange(w http.ResponseWriter, r *http.Request) *Exchange {
	both := &hostedExchange{stream: hostedStream{w: w, control: *http.NewResponseController(w), request: r, body: r.Body}}
	x, stream := &both.exchange, &both.stream
	if r.Body == nil {
		stream.body = http.NoBody
	}
	var errorLog *log.Logger
	if host, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok {
		errorLog = host.ErrorLog
	}
	x.Init(errorLog)
	x.conn, x.stream = stream, stream
	x.in.request, x.in.foreignForm, x.out.header = r, r.MultipartForm, w.Header()
	x.in.foreignEncoding = x.out.header.Get("Content-Encoding")
	stream.encoded = x.in.foreignEncoding != ""
	return x
}
