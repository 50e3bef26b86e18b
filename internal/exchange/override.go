package exchange

import (
	"net/http"
	"strconv"
	"sync"

	"github.com/briskhttp/brisk/internal/message"
)

// WithWriter implements brisk.Ctx.WithWriter.
func (h Handle) WithWriter(w http.ResponseWriter) Handle {
	h.override = &writerOverride{w: w, encoding: w.Header().Get("Content-Encoding")}
	return h
}

// A writerOverride passes the writes of a Handle straight to a writer, so that
// nothing is left in a buffer when the middleware comes to close that.
type writerOverride struct {
	mu           sync.Mutex // held while w is in use
	w            http.ResponseWriter
	encoding     string // the Content-Encoding that w came with
	begun, whole bool
}

// edit changes the writer's headers.
func (o *writerOverride) edit(h Handle, change headerChange, name, value string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if h.live() {
		headers := headerState{header: o.w.Header()}
		headers.edit(change, name, value)
	}
}

// announce lets the writer see that the response has a trailer, by the key that
// net/http uses for one. Its value does not pass through the writer.
func (o *writerOverride) announce(h Handle, trailer string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if !h.live() {
		return
	}
	header, key := o.w.Header(), http.TrailerPrefix+http.CanonicalHeaderKey(trailer)
	if _, ok := header[key]; !ok {
		header[key] = nil
	}
}

func (o *writerOverride) begin(h Handle) error {
	status := h.Status()
	if status == 0 {
		return ErrStale
	}
	if !o.begun {
		o.begun = true
		http.NewResponseController(o.w).EnableFullDuplex()
		o.w.WriteHeader(status)
	}
	return nil
}

func (o *writerOverride) write(h Handle, p []byte) (int, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.whole && len(p) > 0 {
		return 0, http.ErrContentLength
	}
	if err := o.begin(h); err != nil {
		return 0, err
	}
	return o.w.Write(p)
}

func (o *writerOverride) flush(h Handle) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.begin(h); err != nil {
		return err
	}
	return http.NewResponseController(o.w).Flush()
}

func (o *writerOverride) response(h Handle, status int, contentType string, force bool, body []byte) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	x := h.lock()
	if x == nil {
		return ErrStale
	}
	measured := len(x.out.trailers) == 0 && o.encoding == "" && (len(body) > 0 || !x.isHead())
	x.mu.Unlock()
	if o.begun {
		return errResponded
	}
	o.begun, o.whole = true, true
	header := o.w.Header()
	if force || contentType != "" && header.Get("Content-Type") == "" {
		header.Set("Content-Type", contentType)
	}
	if measured && message.BodyAllowed(status) {
		header.Set("Content-Length", strconv.Itoa(len(body)))
	}
	o.w.WriteHeader(status)
	if len(body) == 0 {
		return nil
	}
	_, err := o.w.Write(body)
	return err
}

// restart reports whether an error can still be sent in place of the response.
func (o *writerOverride) restart() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	if w, ok := o.w.(interface{ Restart() bool }); ok {
		if !w.Restart() {
			return false
		}
		o.begun, o.whole = false, false
	}
	return !o.begun
}

func (o *writerOverride) hasBegun() bool {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.begun
}
