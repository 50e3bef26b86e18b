package brisk

import (
	"net/http"
	"strconv"
	"sync"

	"github.com/briskhttp/brisk/internal/message"
)

// WithWriter returns a Ctx for the same request whose reply goes through w.
// Middleware that transforms replies wraps the writer of [Ctx.HTTP] and passes
// the result to the next handler.
//
// The first write through the new Ctx commits it, unless w is a [Restarter].
//
// If the handler writes nothing, w is not called, and c.Status has the status.
// Status and Written go on describing the reply as the client gets it.
func (c Ctx) WithWriter(w http.ResponseWriter) Ctx {
	c.detour = &detour{w: w, encoding: w.Header().Get("Content-Encoding")}
	return c
}

// A Restarter is a writer for [Ctx.WithWriter] that holds the start of a reply
// back, so that [Ctx.Fail] can still put an error in its place.
type Restarter interface {
	// Restart has the writer, and those below it, forget the reply so far. It
	// returns false if it is too late.
	Restart() bool
}

// A detour passes the writes of a Ctx straight to a writer, so that nothing is
// left in a buffer when the middleware comes to close that.
type detour struct {
	mu           sync.Mutex // held while w is in use
	w            http.ResponseWriter
	encoding     string // the Content-Encoding that w came with
	begun, whole bool
}

func (c Ctx) live() bool {
	x := c.lock()
	if x != nil {
		x.mu.Unlock()
	}
	return x != nil
}

// edit changes the writer's headers.
func (d *detour) edit(c Ctx, change headerChange, name, value string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if c.live() {
		h := headerState{header: d.w.Header()}
		h.edit(change, name, value)
	}
}

// announce lets the writer see that the reply has a trailer, by the key that
// net/http uses for one. Its value does not pass through the writer.
func (d *detour) announce(c Ctx, trailer string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if !c.live() {
		return
	}
	header, key := d.w.Header(), http.TrailerPrefix+http.CanonicalHeaderKey(trailer)
	if _, ok := header[key]; !ok {
		header[key] = nil
	}
}

func (d *detour) begin(c Ctx) error {
	status := c.Status()
	if status == 0 {
		return ErrStale
	}
	if !d.begun {
		d.begun = true
		http.NewResponseController(d.w).EnableFullDuplex()
		d.w.WriteHeader(status)
	}
	return nil
}

func (d *detour) write(c Ctx, p []byte) (int, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.whole && len(p) > 0 {
		return 0, http.ErrContentLength
	}
	if err := d.begin(c); err != nil {
		return 0, err
	}
	return d.w.Write(p)
}

func (d *detour) flush(c Ctx) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if err := d.begin(c); err != nil {
		return err
	}
	return http.NewResponseController(d.w).Flush()
}

func (d *detour) reply(c Ctx, status int, contentType string, force bool, body []byte) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	x := c.lock()
	if x == nil {
		return ErrStale
	}
	measured := len(x.out.trailers) == 0 && d.encoding == "" && (len(body) > 0 || !x.isHead())
	x.mu.Unlock()
	if d.begun {
		return errReplied
	}
	d.begun, d.whole = true, true
	header := d.w.Header()
	if force || contentType != "" && header.Get("Content-Type") == "" {
		header.Set("Content-Type", contentType)
	}
	if measured && message.BodyAllowed(status) {
		header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	d.w.WriteHeader(status)
	if len(body) == 0 {
		return nil
	}
	_, err := d.w.Write(body)
	return err
}

// restart reports whether an error can still be sent in place of the reply.
func (d *detour) restart() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	if w, ok := d.w.(Restarter); ok {
		if !w.Restart() {
			return false
		}
		d.begun, d.whole = false, false
	}
	return !d.begun
}

func (d *detour) hasBegun() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.begun
}
