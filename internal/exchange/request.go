package exchange

import (
	"crypto/tls"
	"net/http"
	"strings"

	"github.com/briskhttp/brisk/internal/message"
)

// text returns one fact about the request: from the http.Request if there is
// one, or else from the header as it came.
func (h Handle) text(fromRequest func(*http.Request) string, fromParsed func(*Exchange) string) string {
	x := h.lock()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return fromRequest(r)
	}
	return fromParsed(x)
}

// copyOf returns a copy of a part of the header.
func (x *Exchange) copyOf(s message.Span) string { return x.strings.String(x.parsed.Bytes(s)) }

// Method implements brisk.Ctx.Method.
func (h Handle) Method() string {
	x := h.lock()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return r.Method
	}
	switch string(x.parsed.Bytes(x.parsed.Method)) {
	case http.MethodGet:
		return http.MethodGet
	case http.MethodPost:
		return http.MethodPost
	case http.MethodPut:
		return http.MethodPut
	case http.MethodDelete:
		return http.MethodDelete
	case http.MethodHead:
		return http.MethodHead
	}
	return x.copyOf(x.parsed.Method)
}

// Path implements brisk.Ctx.Path.
func (h Handle) Path() string {
	return h.text(func(r *http.Request) string { return r.URL.Path }, (*Exchange).path)
}

func (x *Exchange) path() string {
	switch parsed := x.parsed; {
	case x.in.path != "":
	case parsed.URL != nil:
		x.in.path = parsed.URL.Path
	case parsed.PlainPath:
		x.in.path = x.copyOf(parsed.Path)
	default:
		x.in.path = x.decode(parsed.Peek(parsed.Path))
	}
	return x.in.path
}

// Host implements brisk.Ctx.Host.
func (h Handle) Host() string {
	return h.text(func(r *http.Request) string { return r.Host }, func(x *Exchange) string {
		if u := x.parsed.URL; u != nil && u.Host != "" {
			return u.Host // RFC 9112 §3.2.2
		}
		return x.copyOf(x.parsed.Host)
	})
}

// RemoteAddr implements brisk.Ctx.RemoteAddr.
func (h Handle) RemoteAddr() string {
	return h.text(func(r *http.Request) string { return r.RemoteAddr }, func(x *Exchange) string { return x.conn.RemoteAddr() })
}

// TLS implements brisk.Ctx.TLS.
func (h Handle) TLS() *tls.ConnectionState {
	x := h.lock()
	if x == nil {
		return nil
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return r.TLS
	}
	return x.conn.TLS()
}

// ContentLength implements brisk.Ctx.ContentLength.
func (h Handle) ContentLength() int64 {
	x := h.lock()
	if x == nil {
		return 0
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return r.ContentLength
	}
	return x.parsed.ContentLength
}

// Pattern implements brisk.Ctx.Pattern.
func (h Handle) Pattern() string {
	return h.text(func(r *http.Request) string { return r.Pattern }, func(x *Exchange) string {
		if x.in.route == nil {
			return ""
		}
		return x.in.route.Pattern
	})
}

// Param implements brisk.Ctx.Param.
func (h Handle) Param(name string) string {
	x := h.lock()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return r.PathValue(name)
	}
	return x.decode(x.escapedParam(name))
}

// Query implements brisk.Ctx.Query.
func (h Handle) Query(name string) string {
	x := h.lock()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	var scratch [128]byte
	value, _ := message.QueryValue(scratch[:0], x.rawQuery(), name)
	return x.strings.String(value)
}

// rawQuery must not be kept.
func (x *Exchange) rawQuery() string {
	switch {
	case x.in.request != nil:
		return x.in.request.URL.RawQuery
	case x.parsed.URL != nil:
		return x.parsed.URL.RawQuery
	}
	return x.parsed.Peek(x.parsed.Query)
}

// hidden reports whether a field is one that net/http takes out of Header.
func hidden(name string) bool {
	return message.EqualFold(name, "Host") || message.EqualFold(name, "Transfer-Encoding")
}

// Header implements brisk.Ctx.Header.
func (h Handle) Header(name string) string {
	return h.text(func(r *http.Request) string { return r.Header.Get(name) }, func(x *Exchange) string {
		if x.parsed.Irregular && (message.EqualFold(name, "Trailer") || message.EqualFold(name, "Cache-Control")) {
			return x.bridged().request.Header.Get(name) // see message.Tidy
		}
		if i := x.parsed.Find(name, 0); i >= 0 && !hidden(name) {
			return x.copyOf(x.parsed.Fields[i].Value)
		}
		return ""
	})
}

// Cookie implements brisk.Ctx.Cookie.
func (h Handle) Cookie(name string) string {
	value := func(r *http.Request) string {
		if cookie, err := r.Cookie(name); err == nil {
			return cookie.Value
		}
		return ""
	}
	return h.text(value, func(x *Exchange) string {
		var lines []string
		for i := x.parsed.Find("Cookie", 0); i >= 0; i = x.parsed.Find("Cookie", i+1) {
			if line := x.parsed.Fields[i].Value; strings.Contains(x.parsed.Peek(line), name) {
				lines = append(lines, x.copyOf(line))
			}
		}
		if lines == nil {
			return ""
		}
		return value(&http.Request{Header: http.Header{"Cookie": lines}})
	})
}

// HeaderList joins the lines of a header that is a list. It must not be kept.
func (h Handle) HeaderList(name string) string {
	x := h.lock()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return strings.Join(r.Header.Values(name), ",")
	}
	lines := make([]string, 0, 2)
	for i := x.parsed.Find(name, 0); i >= 0; i = x.parsed.Find(name, i+1) {
		lines = append(lines, x.parsed.Peek(x.parsed.Fields[i].Value))
	}
	return strings.Join(lines, ",")
}

// RawQuery returns the query as it was sent.
func (h Handle) RawQuery() string {
	return h.text(func(r *http.Request) string { return r.URL.RawQuery }, func(x *Exchange) string { return strings.Clone(x.rawQuery()) })
}
