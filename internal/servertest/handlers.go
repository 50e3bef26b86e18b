package servertest

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/testkit"
)

// Routes is a handler with a path for each thing that a handler can be doing:
//
//   - /block ignores its body and its context, and waits for Release.
//   - /wait flushes, and waits for its context.
//   - /flood writes until that fails.
//   - /count responds with the length of the body, and the error of reading it.
//   - Any other responds with "pong".
type Routes struct {
	// Running counts the calls now, and Peak the most at once.
	Running, Peak atomic.Int32
	// Release ends one call of /block for each value.
	Release chan bool
	// Ended receives the error that ended each /wait and /flood.
	Ended chan error
}

// NewRoutes returns Routes whose blocked handlers are released when the test ends.
func NewRoutes(t *testing.T) *Routes {
	h := &Routes{Release: make(chan bool), Ended: make(chan error, 1000)}
	t.Cleanup(func() { close(h.Release) })
	return h
}

func (h *Routes) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	running := h.Running.Add(1)
	defer h.Running.Add(-1)
	for peak := h.Peak.Load(); peak < running; peak = h.Peak.Load() {
		h.Peak.CompareAndSwap(peak, running)
	}
	switch r.URL.Path {
	case "/block":
		<-h.Release
	case "/wait":
		w.(http.Flusher).Flush()
		<-r.Context().Done()
		h.Ended <- r.Context().Err()
	case "/flood":
		_, err := io.Copy(w, testkit.Zeros{})
		h.Ended <- err
	case "/count":
		n, err := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n, " ", err)
	default:
		io.WriteString(w, "pong")
	}
}

// LongText is 100,000 bytes of HTML.
var LongText = strings.Repeat("<p>a long reply</p>\n", 5000)

// Pong is a native handler that responds with "pong".
var Pong = brisk.Handler(func(c brisk.Ctx) error { return c.Text(200, "pong") })

// InternalErrorBody is the body of the response when a native handler fails.
const InternalErrorBody = `{"title":"Internal Server Error","status":500}` + "\n"
