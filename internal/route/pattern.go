package route

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"strings"
)

// Split returns the parts of a pattern, "[METHOD ][HOST]/[PATH]". The path is
// empty if it has no slash.
func Split(pattern string) (method, host, path string) {
	if i := strings.IndexAny(pattern, " \t"); i >= 0 {
		method, pattern = pattern[:i], strings.TrimLeft(pattern[i:], " \t")
	}
	if i := strings.IndexByte(pattern, '/'); i >= 0 {
		return method, pattern[:i], pattern[i:]
	}
	return method, pattern, ""
}

// A registry has an http.ServeMux check each pattern, so that the grammar and
// the conflicts are its own by construction.
type registry struct {
	mux    http.ServeMux
	places map[string]string // where each pattern was registered
}

var registeredAt = regexp.MustCompile(`pattern ("(?:[^"\\]|\\.)*") \(registered at [^\n]*?:\d+\)`)

// check returns ServeMux's objection to a pattern, if it has one.
func (r *registry) check(pattern, place string) (err error) {
	defer func() {
		v := recover()
		if v == nil {
			if r.places == nil {
				r.places = make(map[string]string)
			}
			r.places[pattern] = place
			return
		}
		// It names the new pattern first, and places both in this file.
		first := true
		err = errors.New(registeredAt.ReplaceAllStringFunc(fmt.Sprint(v), func(mention string) string {
			quoted := registeredAt.FindStringSubmatch(mention)[1]
			if text, _ := strconv.Unquote(quoted); !first {
				place = r.places[text]
			}
			first = false
			return fmt.Sprintf("pattern %s (registered at %s)", quoted, place)
		}))
	}()
	r.mux.Handle(pattern, http.NotFoundHandler())
	return nil
}

// Add adds a route, whose handler will know its pattern as shown.
// place says where in the user's code that happens.
func (t *Tree[T]) Add(pattern, shown, place string, value T) error {
	if err := t.registry.check(pattern, place); err != nil {
		return err
	}
	method, host, path := Split(pattern)
	methods := &t.anyHost
	if host != "" {
		methods = t.hosts.ensure(host)
	}
	n, route := methods.ensure(method), &Route[T]{Info{Pattern: shown}, value}
	segments := strings.Split(path[1:], "/")
	for i, segment := range segments {
		name, wild := strings.CutPrefix(strings.TrimSuffix(segment, "}"), "{")
		name, rest := strings.CutSuffix(name, "...")
		switch {
		case segment == "{$}":
			n.slash = route
			return nil
		case wild && rest:
			route.Names = append(route.Names, name)
			fallthrough
		case segment == "" && i == len(segments)-1:
			n.rest = route
			return nil
		case wild:
			route.Names = append(route.Names, name)
			if n.wild == nil {
				n.wild = new(node[T])
			}
			n = n.wild
		default:
			if decoded, err := url.PathUnescape(segment); err == nil {
				segment = decoded
			}
			n = n.literals.ensure(segment)
		}
	}
	n.end = route
	return nil
}
