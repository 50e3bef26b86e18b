package brisk

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/briskhttp/brisk/internal/errlog"
	"github.com/briskhttp/brisk/internal/exchange"
	"github.com/briskhttp/brisk/internal/route"
)

// A Router sends each request to the handler whose pattern matches it. Its
// patterns, their precedence and its redirects are those of [http.ServeMux].
//
// Set it up before it serves. Its methods panic at a programmer's mistake, such
// as two patterns that conflict. The zero value is an empty router.
type Router struct {
	parent     *Router // nil for the root
	prefix     string
	middleware []Middleware
	scope      exchange.Scope
	hasRoutes  bool

	// Only the root's are used.
	tree      route.Tree[exchange.Endpoint[Handler]]
	patterns  []string
	fallbacks [route.MissKinds]Handler // as given
	wrapped   [route.MissKinds]Handler // behind the root's middleware
}

// NewRouter returns an empty Router.
func NewRouter() *Router { return new(Router) }

func (r *Router) root() *Router {
	for r.parent != nil {
		r = r.parent
	}
	return r
}

// Handle adds a route. The pattern is "[METHOD ][HOST]/[PATH]", such as
// "GET /users/{id}" or "/files/{path...}". A path that ends in a slash matches
// all that is below it; end it with "/{$}" to match it alone. GET matches HEAD
// too. m runs inside the router's middleware, first to last.
func (r *Router) Handle(pattern string, h Handler, m ...Middleware) {
	full := r.qualify(pattern)
	r.add(full, full, h, m)
}

// Get adds a route for GET and HEAD.
func (r *Router) Get(path string, h Handler, m ...Middleware) { r.Handle("GET "+path, h, m...) }

// Post adds a route for POST.
func (r *Router) Post(path string, h Handler, m ...Middleware) { r.Handle("POST "+path, h, m...) }

// Put adds a route for PUT.
func (r *Router) Put(path string, h Handler, m ...Middleware) { r.Handle("PUT "+path, h, m...) }

// Patch adds a route for PATCH.
func (r *Router) Patch(path string, h Handler, m ...Middleware) { r.Handle("PATCH "+path, h, m...) }

// Delete adds a route for DELETE.
func (r *Router) Delete(path string, h Handler, m ...Middleware) { r.Handle("DELETE "+path, h, m...) }

// Mount sends prefix and all that is below it to h, whatever the method. h sees
// the whole path; [http.StripPrefix] changes that.
func (r *Router) Mount(prefix string, h http.Handler) {
	if h == nil {
		panic(fmt.Sprintf("brisk: the handler to mount at %q is nil", prefix))
	}
	if inner, ok := h.(*Router); ok && inner.root() == r.root() {
		panic("brisk: a router cannot be mounted on itself or on its own group; a Group's routes are served already")
	}
	below, native := r.qualify(strings.TrimSuffix(prefix, "/")+"/"), FromHTTP(h)
	r.add(below, below, native, nil)
	if _, _, path := route.Split(below); path != "/" {
		r.add(strings.TrimSuffix(below, "/"), below, native, nil)
	}
}

// qualify puts the group's prefix in front of a pattern's path. In a group, an
// empty path is the prefix itself.
func (r *Router) qualify(pattern string) string {
	_, host, path := route.Split(pattern)
	if path == "" && host != "" {
		panic(fmt.Sprintf("brisk: the path of the pattern %q must start with a slash", pattern))
	}
	return strings.TrimSuffix(pattern, path) + r.prefix + path
}

// add registers pattern, which handlers will know as shown.
func (r *Router) add(pattern, shown string, h Handler, m []Middleware) {
	if h == nil {
		panic(fmt.Sprintf("brisk: the handler for %q is nil", pattern))
	}
	h = wrap(h, m)
	for group := r; group != nil; group = group.parent {
		h, group.hasRoutes = wrap(h, group.middleware), true
	}
	root, caller := r.root(), errlog.UserCaller()
	endpoint := exchange.Endpoint[Handler]{Handler: h, Scope: &r.scope}
	err := root.tree.Add(pattern, shown, fmt.Sprintf("%s:%d", caller.File, caller.Line), endpoint)
	if err != nil {
		panic("brisk: " + err.Error())
	}
	root.patterns = append(root.patterns, pattern)
}

func wrap(h Handler, m []Middleware) Handler {
	for _, middleware := range slices.Backward(m) {
		h = middleware(h)
	}
	return h
}

// Use adds middleware, to run first to last, for all of the router's routes. The
// root's also runs for redirects, 404s and 405s, and so for CORS preflights.
// The route is chosen before any middleware runs. Use panics once a route has
// been added, because that route would go without.
func (r *Router) Use(m ...Middleware) {
	if r.hasRoutes {
		panic("brisk: Use was called after a route was added, which would not have the middleware; call Use first, or put the later routes in a Group")
	}
	r.middleware = append(r.middleware, m...)
	if r.parent == nil {
		for kind := route.NotFound; kind < route.MissKinds; kind++ {
			r.setFallback(kind, r.fallbacks[kind])
		}
	}
}

// Group returns a router that adds routes to r, under prefix and behind m. The
// prefix may have wildcards, and may be empty.
func (r *Router) Group(prefix string, m ...Middleware) *Router {
	if prefix != "" && prefix[0] != '/' {
		panic(fmt.Sprintf("brisk: the prefix %q must start with a slash", prefix))
	}
	return &Router{parent: r, scope: exchange.Scope{Parent: &r.scope}, prefix: r.prefix + strings.TrimSuffix(prefix, "/"), middleware: slices.Clone(m)}
}

// Routes returns the patterns of the whole router, in the order added.
func (r *Router) Routes() []string { return slices.Clone(r.root().patterns) }

// NotFound sets the handler for a path that has no route. Call it on the root.
func (r *Router) NotFound(h Handler) { r.setFallback(route.NotFound, h) }

// MethodNotAllowed sets the handler for a path that has routes only for other
// methods. The Allow header is set before it runs. Call it on the root.
func (r *Router) MethodNotAllowed(h Handler) { r.setFallback(route.WrongMethod, h) }

// OnError has f write the response for each error of the router's handlers, in
// place of problem details. The status is already that of the error, and it has
// been logged if it should be. If f writes no body, the usual one is sent.
//
// A group has its parent's, as with SetValidator and SetJSON, unless given its own.
func (r *Router) OnError(f func(Ctx, error)) {
	r.scope.OnError = nil
	if f != nil {
		r.scope.OnError = func(h exchange.Handle, err error) { f(Ctx{h}, err) }
	}
}

// SetValidator has [Ctx.Bind] call f with each value that it has filled.
func (r *Router) SetValidator(f func(v any) error) { r.scope.Validate = f }

// A JSONCodec replaces encoding/json in [Ctx.JSON] and [Ctx.Bind].
type JSONCodec struct {
	Marshal   func(v any) ([]byte, error)
	Unmarshal func(data []byte, v any) error
}

// SetJSON sets the codec for the router's handlers.
func (r *Router) SetJSON(codec JSONCodec) {
	if codec.Marshal == nil || codec.Unmarshal == nil {
		panic("brisk: a JSONCodec needs both Marshal and Unmarshal")
	}
	r.scope.JSON = (*exchange.JSONCodec)(&codec)
}

// Serve is the router as a [Handler]. A group is not one.
func (r *Router) Serve(c Ctx) error {
	r.mustBeRoot()
	endpoint, miss := exchange.Route(c.h, &r.tree, &r.scope)
	switch {
	case endpoint != nil:
		return endpoint.Handler(c)
	case miss == route.NoMiss:
		return ErrStale
	case r.wrapped[miss] != nil:
		return r.wrapped[miss](c)
	}
	return defaultFallbacks[miss](c)
}

// ServeHTTP runs the router on any server.
func (r *Router) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	Handler(r.Serve).ServeHTTP(w, req)
}

// defaultFallbacks answer the requests that reach no route.
var defaultFallbacks = [route.MissKinds]Handler{
	route.NotFound:    func(Ctx) error { return &Error{Status: http.StatusNotFound} },
	route.WrongMethod: func(Ctx) error { return &Error{Status: http.StatusMethodNotAllowed} },
	route.Redirect:    func(c Ctx) error { return c.Redirect(http.StatusTemporaryRedirect, c.ResponseHeader("Location")) },
	route.NoPath: func(Ctx) error {
		return &Error{Status: http.StatusBadRequest, Message: "the request's target is not a path"}
	},
}

func (r *Router) setFallback(kind route.MissKind, h Handler) {
	if r.parent != nil {
		panic("brisk: NotFound and MethodNotAllowed belong on the root router; a group can have a route for \"/\" instead")
	}
	r.fallbacks[kind] = h
	if h == nil {
		h = defaultFallbacks[kind]
	}
	r.wrapped[kind] = wrap(h, r.middleware)
}

func (r *Router) mustBeRoot() {
	if r.parent != nil {
		panic("brisk: a Group cannot be served by itself; serve the router that it came from")
	}
}
