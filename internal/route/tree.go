// Package route matches requests to patterns, with the grammar and the
// precedence of http.ServeMux, and without allocating.
//
// Routes hang in a tree: by host, then by method, then by each segment of the
// path. No two patterns conflict, so the most specific one that matches is the
// first that is found by trying, at each level, a literal before a wildcard and
// a wildcard before "the rest". The cost depends on the path's length, not on
// the number of routes.
package route

import (
	"net/http"
	"slices"
	"strings"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/message"
)

// A Route is what a pattern leads to.
type Route[T any] struct {
	Info
	Value T
}

// Info is what a handler can learn of its route.
type Info struct {
	Pattern string
	// Names holds the names of the wildcards, in order.
	Names []string
}

// A Tree holds routes. The zero value is empty. It may be read by many
// goroutines once nothing more is added.
type Tree[T any] struct {
	registry registry
	hosts    children[children[node[T]]]
	anyHost  children[node[T]] // by method; "" is any
}

// A node is where the segments of a path so far have led.
type node[T any] struct {
	literals children[node[T]]
	wild     *node[T]
	// The routes for a path that ends here, that ends here with a slash, and
	// that goes on in any way after a slash.
	end, slash, rest *Route[T]
}

// A Search is one request's way through a tree. Its storage can be reused.
type Search struct {
	// Values holds what each wildcard matched: parts of the path, still escaped.
	Values []string
	// Exact is false if a route for a subtree matched more than its root.
	Exact bool

	escaped  bool // the path may have percent-escapes
	addSlash bool
	decoded  []byte
}

// HasHosts reports whether any pattern names a host.
func (t *Tree[T]) HasHosts() bool { return len(t.hosts.keys) > 0 }

// Find returns the route for a request, or nil. path is escaped. If addSlash,
// it is read as if it had a slash at its end.
func (t *Tree[T]) Find(s *Search, host, method, path string, addSlash bool) *Route[T] {
	s.escaped, s.addSlash = strings.IndexByte(path, '%') >= 0, addSlash
	if host != "" && t.hosts.get(host) != nil {
		if route := findByMethod(t.hosts.get(host), s, method, path); route != nil {
			return route
		}
	}
	return findByMethod(&t.anyHost, s, method, path)
}

func findByMethod[T any](methods *children[node[T]], s *Search, method, path string) *Route[T] {
	s.Values = s.Values[:0]
	route := methods.get(method).find(s, path)
	if route == nil && method == http.MethodHead {
		route = methods.get(http.MethodGet).find(s, path)
	}
	if route == nil {
		route = methods.get("").find(s, path)
	}
	return route
}

// find matches what is left of the path: nothing, or a slash and more. It
// recurses only at a node that has another way to try if the first fails.
func (n *node[T]) find(s *Search, path string) *Route[T] {
	captured := len(s.Values)
	for n != nil {
		if len(path) <= 1 {
			if route := n.atEnd(s, path); route != nil {
				return route
			}
			break
		}
		end := 1
		for end < len(path) && path[end] != '/' {
			end++
		}
		segment, rest := path[1:end], path[end:]
		var literal *node[T]
		if len(n.literals.keys) > 0 {
			literal = n.literals.get(s.decode(segment))
		}
		if literal != nil && n.wild == nil && n.rest == nil {
			n, path = literal, rest
			continue
		}
		if literal != nil {
			if route := literal.find(s, rest); route != nil {
				return route
			}
		}
		s.Values = append(s.Values, segment)
		if n.rest == nil {
			n, path = n.wild, rest
			continue
		}
		if route := n.wild.find(s, rest); route != nil {
			return route
		}
		s.Values[len(s.Values)-1], s.Exact = path[1:], false
		return n.rest
	}
	s.Values = s.Values[:captured]
	return nil
}

// atEnd matches a path that is empty, or is a slash.
func (n *node[T]) atEnd(s *Search, path string) *Route[T] {
	s.Exact = true
	switch {
	case path == "" && !s.addSlash:
		return n.end
	case n.slash != nil:
		return n.slash
	}
	s.Values = append(s.Values, "")
	return n.rest
}

// decode returns a segment's text, which is good until the next call.
func (s *Search) decode(segment string) string {
	if !s.escaped {
		return segment
	}
	s.decoded, _ = message.Unescape(s.decoded[:0], segment, '+')
	return arena.Freeze(s.decoded)
}

// Methods returns, sorted, the methods for which a path has a route, with or
// without a slash added.
func (t *Tree[T]) Methods(host, path string) (methods []string) {
	candidates := t.anyHost.keys
	if own := t.hosts.get(host); own != nil {
		candidates = slices.Concat(candidates, own.keys)
	}
	var s Search
	for _, method := range append(slices.Clip(candidates), http.MethodHead) {
		if method != "" && (t.findFor(&s, host, method, path, false) || !strings.HasSuffix(path, "/") && t.findFor(&s, host, method, path, true)) {
			methods = append(methods, method)
		}
	}
	slices.Sort(methods)
	return slices.Compact(methods)
}

// findFor reports whether there is a route that names the method.
func (t *Tree[T]) findFor(s *Search, host, method, path string, addSlash bool) bool {
	s.escaped, s.addSlash = true, addSlash
	for _, methods := range [...]*children[node[T]]{t.hosts.get(host), &t.anyHost} {
		if methods != nil && (methods.get(method).find(s, path) != nil || method == http.MethodHead && methods.get(http.MethodGet).find(s, path) != nil) {
			return true
		}
	}
	return false
}
