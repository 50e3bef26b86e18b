package exchange

import (
	"iter"
	"net/http"
	"net/url"

	"github.com/briskhttp/brisk/internal/arena"
)

// RawTarget implements brisk.Raw.Target.
func (h Handle) RawTarget() []byte {
	return h.rawTarget(func(r *http.Request) string { return r.RequestURI })
}

// RawRewrittenTarget implements brisk.Raw.RewrittenTarget.
func (h Handle) RawRewrittenTarget() []byte {
	return h.rawTarget(func(r *http.Request) string {
		sent, err := url.ParseRequestURI(r.RequestURI)
		if r.Method == http.MethodConnect || err == nil && sent.Path == r.URL.Path && sent.RawQuery == r.URL.RawQuery {
			return r.RequestURI
		}
		return r.URL.RequestURI()
	})
}

func (h Handle) rawTarget(fromRequest func(*http.Request) string) []byte {
	x := h.lock()
	if x == nil {
		return nil
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return []byte(fromRequest(r))
	}
	return x.parsed.Bytes(x.parsed.Target)
}

// RawPath implements brisk.Raw.Path.
func (h Handle) RawPath() []byte {
	x := h.lock()
	if x == nil {
		return nil
	}
	defer x.mu.Unlock()
	switch {
	case x.in.request != nil:
		return []byte(x.in.request.URL.Path)
	case x.parsed.PlainPath:
		return x.parsed.Bytes(x.parsed.Path)
	}
	return []byte(x.path())
}

// RawParam implements brisk.Raw.Param.
func (h Handle) RawParam(name string) []byte {
	x := h.lock()
	if x == nil {
		return nil
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return []byte(r.PathValue(name))
	}
	value := x.escapedParam(name)
	if !x.parsed.PlainPath {
		return []byte(x.decode(value))
	}
	return arena.View(value)
}

// RawHeader implements brisk.Raw.Header.
func (h Handle) RawHeader(name string) []byte {
	x := h.lock()
	if x == nil {
		return nil
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		if values := r.Header.Values(name); len(values) > 0 {
			return []byte(values[0])
		}
	} else if i := x.parsed.Find(name, 0); i >= 0 && !hidden(name) {
		return x.parsed.Bytes(x.parsed.Fields[i].Value)
	}
	return nil
}

// RawHeaders implements brisk.Raw.Headers.
func (h Handle) RawHeaders() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for i := 0; ; i++ {
			name, value, header := h.rawField(i)
			if i == 0 && header != nil {
				yieldHeader(header, yield)
				return
			}
			if name == nil || !hidden(arena.Freeze(name)) && !yield(name, value) {
				return
			}
		}
	}
}

// rawField returns the i'th header line, if there is one, and the http.Request's
// headers, if there are those.
func (h Handle) rawField(i int) (name, value []byte, header http.Header) {
	x := h.lock()
	if x == nil {
		return nil, nil, nil
	}
	defer x.mu.Unlock()
	if x.in.request != nil {
		header = x.in.request.Header
	}
	if !x.hosted() && i < len(x.parsed.Fields) {
		name, value = x.parsed.Bytes(x.parsed.Fields[i].Name), x.parsed.Bytes(x.parsed.Fields[i].Value)
	}
	return name, value, header
}

func yieldHeader(header http.Header, yield func(name, value []byte) bool) {
	for name, values := range header {
		for _, value := range values {
			if !yield([]byte(name), []byte(value)) {
				return
			}
		}
	}
}
