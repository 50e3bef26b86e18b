package exchange

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/message"
	"github.com/briskhttp/brisk/internal/route"
)

// An Endpoint is what a router keeps for each route.
type Endpoint[H any] struct {
	Handler H
	Scope   *Scope
}

// Route looks the request up in tree. If it finds a route, it makes that the
// request's and returns its endpoint. If not, it applies root's settings, sets the
// Allow or Location header, and returns the reason. For a stale h it returns neither.
func Route[H any](h Handle, tree *route.Tree[Endpoint[H]], root *Scope) (*Endpoint[H], route.MissKind) {
	x := h.lockWriter()
	if x == nil {
		return nil, route.NoMiss
	}
	method, host, path := x.routedBy(tree.HasHosts())
	found, kind, detail := tree.Resolve(&x.search, method, host, path)
	if found != nil {
		x.enter(&found.Info, found.Value.Scope)
		x.mu.Unlock()
		return &found.Value, route.NoMiss
	}
	root.apply(&x.in.settings)
	if kind == route.Redirect {
		detail = x.location(detail)
	}
	x.mu.Unlock()
	switch kind {
	case route.Redirect:
		h.SetHeader("Location", detail)
	case route.WrongMethod:
		h.SetHeader("Allow", detail)
	}
	return nil, kind
}

// routedBy returns the method, the host if it is wanted, and the path as it was
// sent. They are good until the handler returns.
func (x *Exchange) routedBy(wantHost bool) (method, host, path string) {
	if r := x.in.request; r != nil {
		return r.Method, r.Host, escapedPath(r.URL)
	}
	parsed := x.parsed
	if wantHost {
		host = parsed.Peek(parsed.Host)
	}
	if parsed.URL != nil {
		return parsed.Peek(parsed.Method), cmp.Or(parsed.URL.Host, host), escapedPath(parsed.URL)
	}
	return parsed.Peek(parsed.Method), host, parsed.Peek(parsed.Path)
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

// location returns the Location that sends the client to another path of ours.
// Browsers read a backslash as a slash, and two slashes as the start of a host.
func (x *Exchange) location(path string) string {
	target := strings.Clone(strings.ReplaceAll(path, `\`, "%5C"))
	if strings.HasPrefix(target, "//") {
		target = "/." + target
	}
	if query := x.rawQuery(); query != "" {
		target += "?" + query
	}
	return target
}

// enter makes a route the request's.
func (x *Exchange) enter(found *route.Info, scope *Scope) {
	if x.in.route != nil && len(x.in.route.Names) > 0 && x.in.request == nil {
		x.bridged() // a router inside a router: keep the outer one's values
	}
	x.in.route = found
	x.search.Values, x.values = x.values, x.search.Values
	scope.apply(&x.in.settings)
	if x.in.request != nil {
		x.publishRoute(x.in.request)
	}
}

// publishRoute tells r its route, as ServeMux would.
func (x *Exchange) publishRoute(r *http.Request) {
	r.Pattern = x.in.route.Pattern
	for i, name := range x.in.route.Names {
		r.SetPathValue(name, x.decode(x.values[i]))
	}
}

// decode returns a decoded copy of a path, or of a part of one.
func (x *Exchange) decode(escaped string) string {
	if x.in.request == nil && x.parsed.PlainPath {
		return x.strings.String(arena.View(escaped))
	}
	decoded, _ := message.Unescape(x.strings.Alloc(len(escaped))[:0], escaped, '+')
	return arena.Freeze(decoded)
}

// escapedParam must not be kept.
func (x *Exchange) escapedParam(name string) string {
	if x.in.route != nil {
		if i := slices.Index(x.in.route.Names, name); i >= 0 {
			return x.values[i]
		}
	}
	return ""
}
