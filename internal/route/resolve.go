package route

import (
	"net"
	"net/http"
	"strings"
)

// A MissKind says why a request reaches no route.
type MissKind uint8

// The kinds. MissKinds is their number.
const (
	NoMiss MissKind = iota
	NotFound
	WrongMethod
	Redirect
	NoPath // the target is "*"
	MissKinds
)

// Resolve returns the route for a request as http.ServeMux would, or else why
// there is none. sent is the path as it was sent. detail is the path to go to for
// Redirect, and the list of allowed methods for WrongMethod.
func (t *Tree[T]) Resolve(s *Search, method, host, sent string) (_ *Route[T], miss MissKind, detail string) {
	if sent == "*" {
		return nil, NoPath, ""
	}
	// A CONNECT's target is taken as it is.
	clean := sent
	if method != http.MethodConnect {
		clean, host = Clean(sent), withoutPort(host)
	}
	found := t.Find(s, host, method, clean, false)
	if (found == nil || !s.Exact) && clean != "" && clean[len(clean)-1] != '/' {
		withSlash := t.Find(s, host, method, clean, true)
		if withSlash != nil && s.Exact {
			return nil, Redirect, clean + "/"
		}
		if found != nil {
			t.Find(s, host, method, clean, false) // to restore s.Values
		}
	}
	switch {
	case clean != sent:
		return nil, Redirect, clean
	case found != nil:
		return found, NoMiss, ""
	}
	if allowed := t.Methods(host, clean); allowed != nil {
		return nil, WrongMethod, strings.Join(allowed, ", ")
	}
	return nil, NotFound, ""
}

func withoutPort(host string) string {
	if host != "" && strings.Contains(host, ":") {
		if name, _, err := net.SplitHostPort(host); err == nil {
			return name
		}
	}
	return host
}
