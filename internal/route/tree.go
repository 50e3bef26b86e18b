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
	Value T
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

// children is a map that is a list while that is quicker.
type children[V any] struct {
	keys   []string
	values []*V
	index  map[string]*V
}

const longestList = 6

func (c *children[V]) get(key string) *V {
	if c.index != nil {
		return c.index[key]
	}
	for i, k := range c.keys {
		if k == key {
			return c.values[i]
		}
	}
	return nil
}

func (c *children[V]) ensure(key string) *V {
	v := c.get(key)
	if v != nil {
		return v
	}
	v = new(V)
	c.keys, c.values = append(c.keys, key), append(c.values, v)
	if c.index != nil {
		c.index[key] = v
	} else if len(c.keys) > longestList {
		c.index = make(map[string]*V)
		for i, k := range c.keys {
			c.index[k] = c.values[i]
		}
	}
	return v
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
	if methods := t.hosts.get(host); methods != nil {
		if route := findByMethod(methods, s, method, path); route != nil {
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

// find matches what is left of the path: nothing, or a slash and more.
func (n *node[T]) find(s *Search, path string) *Route[T] {
	if n == nil {
		return nil
	}
	if path == "" {
		if s.Exact = true; !s.addSlash {
			return n.end
		}
		path = "/"
	}
	if path == "/" {
		if s.Exact = true; n.slash != nil {
			return n.slash
		}
	} else if route := n.findBelow(s, path[1:]); route != nil {
		return route
	}
	if n.rest != nil {
		s.Values, s.Exact = append(s.Values, path[1:]), path == "/"
	}
	return n.rest
}

func (n *node[T]) findBelow(s *Search, path string) *Route[T] {
	end := 0
	for end < len(path) && path[end] != '/' {
		end++
	}
	segment, literal := path[:end], path[:end]
	if s.escaped && len(n.literals.keys) > 0 {
		s.decoded, _ = message.Unescape(s.decoded[:0], segment, '+')
		literal = arena.Freeze(s.decoded)
	}
	if route := n.literals.get(literal).find(s, path[end:]); route != nil || n.wild == nil {
		return route
	}
	s.Values = append(s.Values, segment)
	route := n.wild.find(s, path[end:])
	if route == nil {
		s.Values = s.Values[:len(s.Values)-1]
	}
	return route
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
