package brisk

import (
	"context"
	"crypto/tls"
	"net/http"
	"strings"

	"github.com/briskhttp/brisk/internal/message"
)

// text returns one fact about the request: from the http.Request if there is
// one, or else from the head as it came.
func (c Ctx) text(fromRequest func(*http.Request) string, fromHead func(*exchange) string) string {
	x := c.lock()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return fromRequest(r)
	}
	return fromHead(x)
}

// keep returns a copy of a part of the head.
func (x *exchange) keep(s message.Span) string { return x.strings.String(x.head.Bytes(s)) }

// Method returns the request's method.
func (c Ctx) Method() string {
	x := c.lock()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return r.Method
	}
	switch string(x.head.Bytes(x.head.Method)) {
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
	return x.keep(x.head.Method)
}

// Path returns the path of the request's target, decoded, like URL.Path.
func (c Ctx) Path() string {
	return c.text(func(r *http.Request) string { return r.URL.Path }, (*exchange).path)
}

func (x *exchange) path() string {
	switch head := x.head; {
	case x.in.path != "":
	case head.URL != nil:
		x.in.path = head.URL.Path
	case head.PlainPath:
		x.in.path = x.keep(head.Path)
	default:
		x.in.path = x.decode(head.Peek(head.Path))
	}
	return x.in.path
}

// Host returns the host that the request is for, with its port if it has one.
func (c Ctx) Host() string {
	return c.text(func(r *http.Request) string { return r.Host }, func(x *exchange) string {
		if u := x.head.URL; u != nil && u.Host != "" {
			return u.Host // RFC 9112 §3.2.2
		}
		return x.keep(x.head.Host)
	})
}

// RemoteAddr returns the address of the peer, usually as "IP:port".
func (c Ctx) RemoteAddr() string {
	return c.text(func(r *http.Request) string { return r.RemoteAddr }, func(x *exchange) string { return x.conn.remoteAddr() })
}

// TLS describes the connection's TLS session, or is nil if it has none. Do not
// change it.
func (c Ctx) TLS() *tls.ConnectionState {
	x := c.lock()
	if x == nil {
		return nil
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return r.TLS
	}
	return x.conn.tls
}

// ContentLength returns the size of the request's body, or -1 if only its end
// will tell.
func (c Ctx) ContentLength() int64 {
	x := c.lock()
	if x == nil {
		return 0
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return r.ContentLength
	}
	return x.head.ContentLength
}

// Pattern returns the pattern of the route that matched, or "".
func (c Ctx) Pattern() string {
	return c.text(func(r *http.Request) string { return r.Pattern }, func(x *exchange) string {
		if x.in.route == nil {
			return ""
		}
		return x.in.route.Value.pattern
	})
}

// Param returns the decoded value of a wildcard in the route's pattern, or "".
func (c Ctx) Param(name string) string {
	x := c.lock()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return r.PathValue(name)
	}
	return x.decode(x.escapedParam(name))
}

// Query returns the first value of a query parameter, decoded, or "".
func (c Ctx) Query(name string) string {
	x := c.lock()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	var scratch [128]byte
	value, _ := message.QueryValue(scratch[:0], x.rawQuery(), name)
	return x.strings.String(value)
}

// rawQuery must not be kept.
func (x *exchange) rawQuery() string {
	switch {
	case x.in.request != nil:
		return x.in.request.URL.RawQuery
	case x.head.URL != nil:
		return x.head.URL.RawQuery
	}
	return x.head.Peek(x.head.Query)
}

// hidden reports whether a field is one that net/http takes out of Header.
func hidden(name string) bool {
	return message.EqualFold(name, "Host") || message.EqualFold(name, "Transfer-Encoding")
}

// Header returns the first value of a request header, or "". The name may be in
// any case. As in net/http, Host and Transfer-Encoding are not among the headers.
// To change one, change the request of [Ctx.HTTP]; SetHeader is for the reply.
func (c Ctx) Header(name string) string {
	return c.text(func(r *http.Request) string { return r.Header.Get(name) }, func(x *exchange) string {
		if x.head.Irregular && (message.EqualFold(name, "Trailer") || message.EqualFold(name, "Cache-Control")) {
			return x.bridged().request.Header.Get(name) // see message.Tidy
		}
		if i := x.head.Find(name, 0); i >= 0 && !hidden(name) {
			return x.keep(x.head.Fields[i].Value)
		}
		return ""
	})
}

// Cookie returns the value of the first cookie with the given name, or "".
func (c Ctx) Cookie(name string) string {
	value := func(r *http.Request) string {
		if cookie, err := r.Cookie(name); err == nil {
			return cookie.Value
		}
		return ""
	}
	return c.text(value, func(x *exchange) string {
		var lines []string
		for i := x.head.Find("Cookie", 0); i >= 0; i = x.head.Find("Cookie", i+1) {
			if line := x.head.Fields[i].Value; strings.Contains(x.head.Peek(line), name) {
				lines = append(lines, x.keep(line))
			}
		}
		if lines == nil {
			return ""
		}
		return value(&http.Request{Header: http.Header{"Cookie": lines}})
	})
}

// Context returns the request's context. It is cancelled when the client leaves
// and when the handler returns.
func (c Ctx) Context() context.Context {
	x := c.lock()
	if x == nil {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		return ended
	}
	defer x.mu.Unlock()
	if x.in.request != nil {
		return x.in.request.Context()
	}
	if x.in.ctx == nil {
		x.in.ctx = &requestContext{owner: Ctx{x: x, generation: x.generation}, conn: x.conn}
	}
	return x.in.ctx
}

// SetContext replaces the request's context with ctx, which should derive from
// it. This is how middleware passes values to the handlers that it calls.
func (c Ctx) SetContext(ctx context.Context) {
	if ctx == nil {
		panic("brisk: SetContext was given nil; derive a context from Ctx.Context")
	}
	x := c.lock()
	if x == nil {
		return
	}
	defer x.mu.Unlock()
	if x.in.ctx = ctx; x.in.request != nil {
		x.in.request = x.in.request.WithContext(ctx)
	}
}
