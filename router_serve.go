package brisk

import (
	"cmp"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/message"
	"github.com/briskhttp/brisk/internal/route"
)

// A fallback is a kind of request that reaches no route.
type fallback uint8

const (
	notFound fallback = iota
	wrongMethod
	elsewhere // its Location is set
	noPath
	fallbackKinds
)

var defaultFallbacks = [fallbackKinds]Handler{
	notFound:    func(Ctx) error { return &Error{Status: http.StatusNotFound} },
	wrongMethod: func(Ctx) error { return &Error{Status: http.StatusMethodNotAllowed} },
	elsewhere:   func(c Ctx) error { return c.Redirect(http.StatusTemporaryRedirect, c.ResponseHeader("Location")) },
	noPath: func(Ctx) error {
		return &Error{Status: http.StatusBadRequest, Message: "the request's target is not a path"}
	},
}

func (r *Router) setFallback(kind fallback, h Handler) {
	if r.parent != nil {
		panic("brisk: NotFound and MethodNotAllowed belong on the root router; a group can have a route for \"/\" instead")
	}
	if r.fallbacks[kind] = h; h == nil {
		h = defaultFallbacks[kind]
	}
	r.wrapped[kind] = wrap(h, r.middleware)
}

func (r *Router) mustBeRoot() {
	if r.parent != nil {
		panic("brisk: a Group cannot be served by itself; serve the router that it came from")
	}
}

// Serve is the router as a [Handler]. A group is not one.
func (r *Router) Serve(c Ctx) error {
	r.mustBeRoot()
	x := c.lockWriter()
	if x == nil {
		return ErrStale
	}
	found, kind, header := r.choose(x)
	if found != nil {
		x.enter(found)
		x.mu.Unlock()
		return found.Value.handler(c)
	}
	r.lend(&x.in.settings)
	x.mu.Unlock()
	if header.Name != "" {
		c.SetHeader(header.Name, header.Value)
	}
	if h := r.wrapped[kind]; h != nil {
		return h(c)
	}
	return defaultFallbacks[kind](c)
}

// choose returns the route, or else the fallback and the header that goes with it.
func (r *Router) choose(x *exchange) (*route.Route[*endpoint], fallback, message.Pair) {
	method, host, sent := x.routedBy(r.tree.HasHosts())
	if sent == "*" {
		return nil, noPath, message.Pair{}
	}
	// A CONNECT's target is taken as it is.
	clean := sent
	if method != http.MethodConnect {
		clean, host = route.Clean(sent), withoutPort(host)
	}
	found := r.tree.Find(&x.search, host, method, clean, false)
	if (found == nil || !x.search.Exact) && clean != "" && clean[len(clean)-1] != '/' {
		if r.tree.Find(&x.search, host, method, clean, true) != nil && x.search.Exact {
			return nil, elsewhere, x.location(clean + "/")
		}
		if found != nil {
			r.tree.Find(&x.search, host, method, clean, false)
		}
	}
	switch {
	case clean != sent:
		return nil, elsewhere, x.location(clean)
	case found != nil:
		return found, 0, message.Pair{}
	}
	if allowed := r.tree.Methods(host, clean); allowed != nil {
		return nil, wrongMethod, message.Pair{Name: "Allow", Value: strings.Join(allowed, ", ")}
	}
	return nil, notFound, message.Pair{}
}

// routedBy returns the method, the host if it is wanted, and the path as it was
// sent. They are good until the handler returns.
func (x *exchange) routedBy(wantHost bool) (method, host, path string) {
	if r := x.in.request; r != nil {
		return r.Method, r.Host, escapedPath(r.URL)
	}
	head := x.head
	if wantHost {
		host = head.Peek(head.Host)
	}
	if head.URL != nil {
		return head.Peek(head.Method), cmp.Or(head.URL.Host, host), escapedPath(head.URL)
	}
	return head.Peek(head.Method), host, head.Peek(head.Path)
}

// escapedPath differs from u.EscapedPath in keeping a %2F that shares the path
// with a byte that should have been escaped.
func escapedPath(u *url.URL) string {
	if u.RawPath != "" {
		if decoded, err := url.PathUnescape(u.RawPath); err == nil && decoded == u.Path {
			return u.RawPath
		}
	}
	return u.EscapedPath()
}

func withoutPort(host string) string {
	if host != "" && strings.Contains(host, ":") {
		if name, _, err := net.SplitHostPort(host); err == nil {
			return name
		}
	}
	return host
}

// location returns the header that sends the client to another path of ours.
// Browsers read a backslash as a slash, and two slashes as the start of a host.
func (x *exchange) location(path string) message.Pair {
	target := strings.Clone(strings.ReplaceAll(path, `\`, "%5C"))
	if strings.HasPrefix(target, "//") {
		target = "/." + target
	}
	if query := x.rawQuery(); query != "" {
		target += "?" + query
	}
	return message.Pair{Name: "Location", Value: target}
}

// enter makes a route the request's.
func (x *exchange) enter(found *route.Route[*endpoint]) {
	if x.in.route != nil && len(x.in.route.Names) > 0 && x.in.request == nil {
		x.bridged() // a router inside a router: keep the outer one's values
	}
	x.in.route = found
	x.search.Values, x.values = x.values, x.search.Values
	found.Value.router.lend(&x.in.settings)
	if x.in.request != nil {
		x.publishRoute(x.in.request)
	}
}

// publishRoute tells r its route, as ServeMux would.
func (x *exchange) publishRoute(r *http.Request) {
	r.Pattern = x.in.route.Value.pattern
	for i, name := range x.in.route.Names {
		r.SetPathValue(name, x.decode(x.values[i]))
	}
}

// decode returns a decoded copy of a path, or of a part of one.
func (x *exchange) decode(escaped string) string {
	if x.in.request == nil && x.head.PlainPath {
		return x.strings.String(arena.View(escaped))
	}
	decoded, _ := message.Unescape(x.strings.Alloc(len(escaped))[:0], escaped, '+')
	return arena.Freeze(decoded)
}

// escapedParam must not be kept.
func (x *exchange) escapedParam(name string) string {
	if x.in.route != nil {
		if i := slices.Index(x.in.route.Names, name); i >= 0 {
			return x.values[i]
		}
	}
	return ""
}
