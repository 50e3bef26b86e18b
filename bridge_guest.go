package brisk

import (
	"bufio"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/message"
)

// A guestStream is the message.Stream of a native handler that was called as an
// http.Handler: it passes everything to the host's writer and request. The
// exchange uses the host's header map as its own, so the host sends any
// trailers that are left there.
type guestStream struct {
	w       http.ResponseWriter
	control http.ResponseController
	request *http.Request
	body    io.Reader
	encoded bool // middleware is compressing what w is given
	duplex  bool
	reading sync.Mutex
}

// A guest is not pooled: under http.TimeoutHandler it outlives the request.
type guest struct {
	exchange exchange
	stream   guestStream
}

func newGuestExchange(w http.ResponseWriter, r *http.Request) *exchange {
	g := &guest{stream: guestStream{w: w, control: *http.NewResponseController(w), request: r, body: r.Body}}
	if r.Body == nil {
		g.stream.body = http.NoBody
	}
	x := &g.exchange
	if host, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok {
		x.init(host.ErrorLog)
	} else {
		x.init(nil)
	}
	x.stream, x.in.request, x.in.hostForm, x.out.header = &g.stream, r, r.MultipartForm, w.Header()
	x.in.hostEncoding = x.out.header.Get("Content-Encoding")
	g.stream.encoded = x.in.hostEncoding != ""
	return x
}

func (x *exchange) runAsGuest(h Handler) {
	if !x.run(h, nil) {
		// The one way to have net/http break a reply off.
		panic(http.ErrAbortHandler)
	}
}

func (g *guestStream) Read(p []byte) (int, error) {
	g.reading.Lock()
	defer g.reading.Unlock()
	return g.body.Read(p)
}

func (g *guestStream) CloseRead() bool {
	if g.reading.TryLock() {
		g.reading.Unlock()
	} else {
		g.control.SetReadDeadline(longAgo)
	}
	return false
}

func (g *guestStream) Arrived() bool        { return g.body == http.NoBody }
func (g *guestStream) Trailer() http.Header { return g.request.Trailer }

func (g *guestStream) Inform(status int, _ []message.Pair) error {
	g.w.WriteHeader(status)
	return nil
}

// writeHead makes the host's headers equal to head's, which may be a snapshot
// of an earlier state, for as long as WriteHeader takes.
func (g *guestStream) writeHead(head *message.Reply, trailers []message.Pair) {
	header, announced := g.w.Header(), http.Header{}
	for _, list := range header["Trailer"] {
		for name := range message.Elements(list) {
			announced[http.CanonicalHeaderKey(name)] = header.Values(name)
		}
	}
	maps.DeleteFunc(header, func(name string, values []string) bool {
		return len(values) > 0 && !strings.HasPrefix(name, http.TrailerPrefix)
	})
	for _, f := range head.Fields {
		header.Add(f.Name, message.CleanValue(f.Value))
	}
	if head.ContentType != "" {
		header.Set("Content-Type", message.CleanValue(head.ContentType))
	}
	if head.Length >= 0 && !g.encoded {
		header.Set("Content-Length", strconv.FormatInt(head.Length, 10))
	}
	g.addTrailers(trailers)
	g.duplex = head.Duplex && g.control.EnableFullDuplex() == nil
	g.w.WriteHeader(head.Status)
	maps.Copy(header, announced)
}

func (g *guestStream) addTrailers(trailers []message.Pair) {
	for _, f := range trailers {
		name := http.TrailerPrefix + http.CanonicalHeaderKey(f.Name)
		g.w.Header()[name] = append(g.w.Header()[name], message.CleanValue(f.Value))
	}
}

func (g *guestStream) write(p []byte) (err error) {
	if len(p) > 0 {
		_, err = g.w.Write(p)
	}
	return err
}

func (g *guestStream) Send(head *message.Reply, first, second []byte) error {
	if head != nil {
		g.writeHead(head, nil)
	}
	if err := g.write(first); err != nil {
		return err
	}
	if len(second) > 0 {
		return g.write(second) // the buffer overflowed; nobody asked for a flush
	}
	return g.control.Flush()
}

func (g *guestStream) Finish(head *message.Reply, body []byte, trailers []message.Pair) {
	if head != nil {
		head.Duplex = false
		g.writeHead(head, trailers)
	} else {
		g.addTrailers(trailers)
	}
	g.write(body)
	// net/http panics if it is left to reach the end of a full-duplex body itself.
	if g.duplex && g.request.ProtoMajor == 1 && g.body != http.NoBody && g.reading.TryLock() {
		defer g.reading.Unlock()
		g.control.Flush()
		g.request.Body.Close()
	}
}

// Abort leaves the breaking off to Handler.ServeHTTP.
func (g *guestStream) Abort() {}

// NotifyHangup is never called: the context is the host's.
func (g *guestStream) NotifyHangup(func()) {}

func (g *guestStream) Hijack() (net.Conn, *bufio.ReadWriter, error) { return g.control.Hijack() }
func (g *guestStream) SetReadDeadline(t time.Time) error            { return g.control.SetReadDeadline(t) }
func (g *guestStream) SetWriteDeadline(t time.Time) error           { return g.control.SetWriteDeadline(t) }
