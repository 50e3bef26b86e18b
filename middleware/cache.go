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
	// DefaultLifetime is how long to store a response that has no max-age, s-maxage
	// or Expires. If it is zero such a response is not stored.
	DefaultLifetime time.Duration
	// MaxBodyBytes is the longest body that is stored; 1 MiB if zero. With its
	// headers it must also fit in [store.MaxValueBytes].
	MaxBodyBytes int

	// Store holds the responses; a new [store.Memory] if nil.
	Store store.Store
	// Name is required with a Store. Caches share their responses if they have the
	// same Store and Name, in whatever process. It has at most 64 letters, digits
	// and "-_.:=".
	Name string
	// StoreTimeout is the longest that a request waits for the Store, once to find
	// a response and once to store it; 250 ms if zero.
	StoreTimeout time.Duration
	// Logger is told of the Store's failures, at most once in ten seconds;
	// [slog.Default] if nil.
	Logger *slog.Logger
}

// Cache answers GET and HEAD with earlier responses while they are fresh, as a
// shared cache of RFC 9111. A cached response has an Age header. Responses are
// keyed by host, path, query and the headers that Vary names.
//
// It stores a complete 200, 203 or 204 to a GET, unless that says no-store, no-cache,
// private or "Vary: *", sets a cookie, has trailers, or was flushed. For a request
// with Authorization, Cookie or a client certificate it stores and uses only
// responses that say public or s-maxage. It cannot know of other credentials, such
// as a key in a header of your own: mark those responses private.
//
// A successful POST, PUT, PATCH, DELETE or unknown method that passes through it
// invalidates the responses for its URL. While the Store fails, requests go to
// the handler.
//
// Middleware inside it does not run on a cache hit, so put authentication and
// rate limits outside. Headers that outer middleware sets are not stored.
func Cache(o CacheOptions) brisk.Middleware {
	if o.DefaultLifetime < 0 || o.MaxBodyBytes < 0 || o.MaxBodyBytes > store.MaxValueBytes {
		panic(fmt.Sprintf("middleware: Cache needs a DefaultLifetime that is not negative, and a MaxBodyBytes from 0 to %d", store.MaxValueBytes))
	}
	k := &cache{
		store:           cacheStore{newStoreClient("Cache", o.Store, o.Name, o.StoreTimeout, o.Logger)},
		defaultLifetime: o.DefaultLifetime, maxSize: cmp.Or(o.MaxBodyBytes, 1<<20),
	}
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			switch c.Method() {
			case http.MethodGet, http.MethodHead:
				return k.serveGet(c, next)
			case http.MethodOptions, http.MethodTrace, http.MethodConnect:
				return next(c)
			}
			return k.serveUnsafe(c, next)
		}
	}
}

type cache struct {
	store           cacheStore
	defaultLifetime time.Duration
	maxSize         int
}

// serveGet answers a GET or HEAD from the store, or calls next on a miss.
func (k *cache) serveGet(c brisk.Ctx, next brisk.Handler) error {
	w, r := c.HTTP()
	if r == nil {
		return brisk.ErrStale
	}
	requested := requestDirectives(r.Header)
	// Outer middleware may already have marked this response as uncacheable.
	usable := !requested.noStore && !bypassesCache(r) && !parseDirectives(w.Header()).forbidStoring()
	var lookup cacheLookup
	if usable {
		var response *cachedResponse
		var err error
		lookup, response, err = k.store.find(r.Context(), origin(r.Host, r.TLS != nil), requestTarget(r), r.Header)
		if err != nil {
			k.store.logFailure(err, "requests go to the handler")
			usable = false
		} else if now := time.Now(); response != nil && response.satisfies(requested, hasCredentials(r), now) {
			return response.send(c, now)
		}
	}
	switch {
	case requested.onlyIfCached:
		return &brisk.Error{Status: http.StatusGatewayTimeout, Message: "the request says only-if-cached, and no cached reply suits it"}
	case !usable || r.Method == http.MethodHead:
		return next(c)
	}
	return k.fetchAndStore(c, next, lookup)
}

// fetchAndStore calls next for a GET, and stores a copy of the response if it is
// cacheable.
func (k *cache) fetchAndStore(c brisk.Ctx, next brisk.Handler, lookup cacheLookup) error {
	w, r := c.HTTP()
	// Inner handlers may change the request, or remove its credentials.
	ctx, requestHeader, authenticated := r.Context(), r.Header.Clone(), hasCredentials(r)
	outer, requestTime := canonicalHeader(w.Header()), time.Now()

	var response *cachedResponse
	var vary []string
	body := bodyRecorder{w: w, limit: k.maxSize}
	bw := &bufferingWriter{ResponseWriter: w, limit: sniffLen}
	bw.commit = func(status int, _ []byte, _ bool) io.Writer {
		// Deferred until the headers are copied, because an outer Compress changes them.
		defer w.WriteHeader(status)
		header := canonicalHeader(w.Header())
		response, vary = newCachedResponse(status, header, authenticated, requestTime, k.defaultLifetime), varyNames(outer, header)
		if response == nil || slices.Contains(vary, "*") || bw.contentLength > int64(k.maxSize) {
			response = nil
			return w
		}
		response.fields = headerChanges(outer, header)
		return &body
	}
	err := bw.run(c, next)
	// A handler whose context has ended may have stopped early without saying so.
	if err != nil || response == nil || bw.interrupted || body.discarded || ctx.Err() != nil {
		return err
	}
	// Trailers come late, and so may the headers that an outer writer adds.
	if final := w.Header(); hasCookieOrTrailer(final) || parseDirectives(final).forbidStoring() {
		return nil
	}
	vary = varyNames(outer, canonicalHeader(w.Header()))
	if slices.Contains(vary, "*") {
		return nil
	}
	response.body = body.body
	if err := k.store.put(ctx, lookup, vary, requestHeader, response); err != nil {
		k.store.logFailure(err, "replies are not kept")
	}
	return nil
}

// serveUnsafe calls next for a request with an unsafe method and, if that
// succeeds, invalidates the affected responses (RFC 9111 §4.4).
func (k *cache) serveUnsafe(c brisk.Ctx, next brisk.Handler) error {
	w, r := c.HTTP()
	if r == nil {
		return brisk.ErrStale
	}
	ctx, host, changed := r.Context(), r.Host, requestTarget(r)
	invalidate := func(status int) {
		if status >= 400 {
			return
		}
		targets := affectedTargets(host, changed, w.Header())
		err := errors.Join(k.store.invalidate(ctx, origin(host, false), targets), k.store.invalidate(ctx, origin(host, true), targets))
		if err != nil {
			k.store.logFailure(err, "outdated replies may be served until they expire")
		}
	}
	bw := &bufferingWriter{ResponseWriter: w, limit: 4 << 10, commit: func(status int, _ []byte, complete bool) io.Writer {
		if !complete {
			invalidate(status) // the client may act on this response before next returns
		}
		w.WriteHeader(status)
		return w
	}}
	err := bw.run(c, next)
	invalidate(cmp.Or(bw.status, c.Status()))
	return err
}

// requestTarget returns the path and query as the client sent them. They are not
// normalised, and nor is the host: a handler may tell two spellings apart, and
// then its response to one must not be given for the other.
func requestTarget(r *http.Request) string {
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

// affectedTargets returns the target that was changed, and those on the same host
// that the response names.
func affectedTargets(host, changed string, response http.Header) []string {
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

// A bodyRecorder passes a body on as it comes, and keeps a copy.
type bodyRecorder struct {
	w         io.Writer
	limit     int
	body      []byte
	discarded bool // the copy has been discarded
}

func (r *bodyRecorder) Write(p []byte) (int, error) {
	n, err := r.w.Write(p)
	if r.discarded || err != nil || len(r.body)+len(p) > r.limit {
		r.discarded, r.body = true, nil
	} else {
		r.body = append(r.body, p...)
	}
	return n, err
}

// Flush is called by bufferingWriter. A flushed response is not cached, because a
// replay would lose its timing.
func (r *bodyRecorder) Flush() error {
	r.discarded, r.body = true, nil
	return nil
}
