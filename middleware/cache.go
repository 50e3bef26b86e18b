package middleware

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/store"
)

// CacheOptions tunes [Cache]. The zero value caches in this process, and only
// responses that give their own lifetime.
type CacheOptions struct {
	// DefaultLifetime is how long to keep a response that has no max-age, s-maxage or
	// Expires. If it is zero such a response is not kept.
	DefaultLifetime time.Duration
	// MaxBodyBytes is the longest body that is kept; 1 MiB if zero. With its headers it
	// must also fit in [store.MaxValueBytes].
	MaxBodyBytes int

	// Store holds the responses; a new [store.Memory] if nil.
	Store store.Store
	// Name is required with a Store. Caches share their responses if they have the
	// same Store and Name, in whatever process. It has at most 64 letters, digits
	// and "-_.:=".
	Name string
	// StoreTimeout is the longest that a request waits for the Store, once to find
	// a response and once to keep it; 250 ms if zero.
	StoreTimeout time.Duration
	// Logger is told of the Store's failures, at most once in ten seconds;
	// [slog.Default] if nil.
	Logger *slog.Logger
}

// Cache answers GET and HEAD with earlier responses while they are fresh, as a
// shared cache of RFC 9111. Such an answer has an Age header. Responses are told
// apart by host, path, query and the headers that Vary names.
//
// It keeps a whole 200, 203 or 204 to a GET, unless that says no-store, no-cache,
// private or "Vary: *", sets a cookie, has trailers, or was flushed. For a request
// with Authorization, Cookie or a client certificate it keeps and uses only
// responses that say public or s-maxage. It cannot know of other credentials, such
// as a key in a header of your own: mark those responses private.
//
// A successful POST, PUT, PATCH, DELETE or unknown method that passes through it
// drops the responses for its URL. While the Store fails, requests go to the handler.
//
// Middleware inside it does not run for an answer from the cache, so put
// authentication and rate limits outside. Headers set out there are not kept.
func Cache(o CacheOptions) brisk.Middleware {
	if o.DefaultLifetime < 0 || o.MaxBodyBytes < 0 || o.MaxBodyBytes > store.MaxValueBytes {
		panic(fmt.Sprintf("middleware: Cache needs a DefaultLifetime that is not negative, and a MaxBodyBytes from 0 to %d", store.MaxValueBytes))
	}
	k := &cache{
		shelf:           shelf{linkStore("Cache", o.Store, o.Name, o.StoreTimeout, o.Logger)},
		defaultLifetime: o.DefaultLifetime, maxSize: cmp.Or(o.MaxBodyBytes, 1<<20),
	}
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			switch c.Method() {
			case http.MethodGet, http.MethodHead:
				return k.read(c, next)
			case http.MethodOptions, http.MethodTrace, http.MethodConnect:
				return next(c)
			}
			return k.change(c, next)
		}
	}
}

type cache struct {
	shelf           shelf
	defaultLifetime time.Duration
	maxSize         int
}

// read answers a GET or HEAD from the shelf, or else has next answer it.
func (k *cache) read(c brisk.Ctx, next brisk.Handler) error {
	w, r := c.HTTP()
	if r == nil {
		return brisk.ErrStale
	}
	wishes := requestDirectives(r.Header)
	// Outer middleware may already have ruled that this response is not for sharing.
	usable := !wishes.noStore && !handlerOnly(r) && !parseDirectives(w.Header()).forbidKeeping()
	var place slot
	if usable {
		var response *cachedResponse
		var err error
		place, response, err = k.shelf.find(r.Context(), origin(r.Host, r.TLS != nil), target(r), r.Header)
		if err != nil {
			k.shelf.complain(err, "requests go to the handler")
			usable = false
		} else if now := time.Now(); response != nil && response.suits(wishes, hasCredentials(r), now) {
			return response.send(c, now)
		}
	}
	switch {
	case wishes.onlyIfCached:
		return &brisk.Error{Status: http.StatusGatewayTimeout, Message: "the request says only-if-cached, and no cached reply suits it"}
	case !usable || r.Method == http.MethodHead:
		return next(c)
	}
	return k.fill(c, next, place)
}

// fill has next answer a GET, and keeps a copy of the response if it may.
func (k *cache) fill(c brisk.Ctx, next brisk.Handler, place slot) error {
	w, r := c.HTTP()
	// What is inside may change the request, or remove its credentials.
	ctx, asked, personal := r.Context(), r.Header.Clone(), hasCredentials(r)
	outer, began := canonical(w.Header()), time.Now()

	var response *cachedResponse
	var vary []string
	body := recorder{w: w, room: k.maxSize}
	const sniffed = 512
	h := &holdback{ResponseWriter: w, limit: sniffed}
	h.decide = func(status int, _ []byte, _ bool) io.Writer {
		// Not before the headers are copied: an outer Compress will change them.
		defer w.WriteHeader(status)
		header := canonical(w.Header())
		response, vary = admit(status, header, personal, began, k.defaultLifetime), varyNames(outer, header)
		if response == nil || slices.Contains(vary, "*") || h.declared > int64(k.maxSize) {
			response = nil
			return w
		}
		response.fields = ownFields(outer, header)
		return &body
	}
	err := h.run(c, next)
	// A handler whose context has ended may have stopped early without saying so.
	if err != nil || response == nil || h.interrupted || body.spoilt || ctx.Err() != nil {
		return err
	}
	// Trailers come late, and so may the headers that an outer writer adds.
	if final := w.Header(); hasCookieOrTrailer(final) || parseDirectives(final).forbidKeeping() {
		return nil
	}
	if vary = varyNames(outer, canonical(w.Header())); slices.Contains(vary, "*") {
		return nil
	}
	response.body = body.kept
	if err := k.shelf.put(ctx, place, vary, asked, response); err != nil {
		k.shelf.complain(err, "replies are not kept")
	}
	return nil
}

// change has next answer an unsafe request, and drops the responses that its
// success puts out of date (RFC 9111 §4.4).
func (k *cache) change(c brisk.Ctx, next brisk.Handler) error {
	w, r := c.HTTP()
	if r == nil {
		return brisk.ErrStale
	}
	ctx, host, changed := r.Context(), r.Host, target(r)
	invalidate := func(status int) {
		if status >= 400 {
			return
		}
		targets := affected(host, changed, w.Header())
		if err := errors.Join(k.shelf.drop(ctx, origin(host, false), targets), k.shelf.drop(ctx, origin(host, true), targets)); err != nil {
			k.shelf.complain(err, "outdated replies may be served until they expire")
		}
	}
	h := &holdback{ResponseWriter: w, limit: 4 << 10, decide: func(status int, _ []byte, whole bool) io.Writer {
		if !whole {
			invalidate(status) // the client may act on this response before next returns
		}
		w.WriteHeader(status)
		return w
	}}
	err := h.run(c, next)
	invalidate(cmp.Or(h.status, c.Status()))
	return err
}

// target returns the path and query as the client sent them. They are not
// normalised, and nor is the host: a handler may tell two spellings apart, and
// then its response to one must not be given for the other.
func target(r *http.Request) string {
	if strings.HasPrefix(r.RequestURI, "/") {
		return r.RequestURI
	}
	if sent, err := url.ParseRequestURI(r.RequestURI); err == nil {
		return sent.RequestURI() // r.URL may have been rewritten
	}
	return r.URL.RequestURI()
}

func origin(host string, secure bool) string {
	if secure {
		return "https://" + host
	}
	return "http://" + host
}

// affected returns the target that was changed, and those on the same host that
// the response names.
func affected(host, changed string, response http.Header) []string {
	targets := []string{changed}
	for _, name := range [...]string{"Location", "Content-Location"} {
		reference := response.Get(name)
		if reference == "" {
			continue
		}
		if base, err := url.ParseRequestURI(changed); err == nil {
			if u, err := base.Parse(reference); err == nil && (u.Host == "" || strings.EqualFold(u.Host, host)) {
				targets = append(targets, u.RequestURI())
			}
		}
	}
	return targets
}

// A recorder passes a body on as it comes, and keeps a copy.
type recorder struct {
	w      io.Writer
	room   int
	kept   []byte
	spoilt bool // the copy has been given up
}

func (r *recorder) Write(p []byte) (int, error) {
	n, err := r.w.Write(p)
	if r.spoilt || err != nil || len(r.kept)+len(p) > r.room {
		r.spoilt, r.kept = true, nil
	} else {
		r.kept = append(r.kept, p...)
	}
	return n, err
}

// Flush is called by holdback. A response whose timing matters is not one to replay.
func (r *recorder) Flush() error {
	r.spoilt, r.kept = true, nil
	return nil
}
