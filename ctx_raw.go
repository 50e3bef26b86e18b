package brisk

import (
	"iter"
	"net/http"
	"net/url"

	"github.com/briskhttp/brisk/internal/arena"
)

// Raw lends parts of the request without copying them. The bytes are the read
// buffer's: do not change them, and do not use them after the handler returns,
// when they may hold another client's request.
type Raw struct{ c Ctx }

// Raw returns views of the request for handlers that must not allocate.
func (c Ctx) Raw() Raw { return Raw{c} }

// Target returns the request's target as it was sent, query included.
func (raw Raw) Target() []byte {
	return raw.target(func(r *http.Request) string { return r.RequestURI })
}

// RewrittenTarget is Target, unless middleware such as [http.StripPrefix] has
// changed the request's URL. Then it is the path and query of that, escaped.
func (raw Raw) RewrittenTarget() []byte {
	return raw.target(func(r *http.Request) string {
		sent, err := url.ParseRequestURI(r.RequestURI)
		if r.Method == http.MethodConnect || err == nil && sent.Path == r.URL.Path && sent.RawQuery == r.URL.RawQuery {
			return r.RequestURI
		}
		return r.URL.RequestURI()
	})
}

func (raw Raw) target(fromRequest func(*http.Request) string) []byte {
	x := raw.c.lock()
	if x == nil {
		return nil
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return []byte(fromRequest(r))
	}
	return x.head.Bytes(x.head.Target)
}

// Path is [Ctx.Path] without the copy, unless the path has to be decoded.
func (raw Raw) Path() []byte {
	x := raw.c.lock()
	if x == nil {
		return nil
	}
	defer x.mu.Unlock()
	switch {
	case x.in.request != nil:
		return []byte(x.in.request.URL.Path)
	case x.head.PlainPath:
		return x.head.Bytes(x.head.Path)
	}
	return []byte(x.path())
}

// Param is [Ctx.Param] without the copy, unless the value has to be decoded.
func (raw Raw) Param(name string) []byte {
	x := raw.c.lock()
	if x == nil {
		return nil
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return []byte(r.PathValue(name))
	}
	value := x.escapedParam(name)
	if !x.head.PlainPath {
		return []byte(x.decode(value))
	}
	return arena.View(value)
}

// Header is [Ctx.Header] without the copy. It returns nil if there is no such header.
func (raw Raw) Header(name string) []byte {
	x := raw.c.lock()
	if x == nil {
		return nil
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		if values := r.Header.Values(name); len(values) > 0 {
			return []byte(values[0])
		}
	} else if i := x.head.Find(name, 0); i >= 0 && !hidden(name) {
		return x.head.Bytes(x.head.Fields[i].Value)
	}
	return nil
}

// Headers yields the name and value of every header line. The values of one
// name come in the order sent. Names may be in any case and in any order.
func (raw Raw) Headers() iter.Seq2[[]byte, []byte] {
	return func(yield func(name, value []byte) bool) {
		for i := 0; ; i++ {
			name, value, header := raw.field(i)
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

// field returns the i'th header line, if there is one, and the http.Request's
// headers, if there are those.
func (raw Raw) field(i int) (name, value []byte, header http.Header) {
	x := raw.c.lock()
	if x == nil {
		return nil, nil, nil
	}
	defer x.mu.Unlock()
	if x.in.request != nil {
		header = x.in.request.Header
	}
	if x.head != nil && i < len(x.head.Fields) {
		name, value = x.head.Bytes(x.head.Fields[i].Name), x.head.Bytes(x.head.Fields[i].Value)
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
