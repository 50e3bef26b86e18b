package middleware

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/workerstate"
	"github.com/briskhttp/brisk/store"
)

// RateLimitOptions says what [RateLimit] admits. Only Limit is required.
type RateLimitOptions struct {
	// Limit is how many requests each client may make in a Window.
	Limit int
	// Window starts at a client's first request; a minute if zero.
	Window time.Duration
	// Key says whose request this is. If it is nil or returns "", the client is
	// [ClientAddr], or for IPv6 its /64 network. Return only what has been
	// verified: a client that can make up keys has no limit.
	Key func(brisk.Ctx) string

	// Store holds the counts; a new [store.Memory] if nil.
	Store store.Store
	// Name is required with a Store, and is shown to clients. Limiters share their
	// counts if they have the same Store, Name and Window, in whatever process.
	// It has at most 64 letters, digits and "-_.:=".
	Name string
	// PerWorker accepts an in-process Store under prefork, where each worker then
	// admits Limit requests of its own.
	PerWorker bool

	// FailClosed answers 503 while the Store fails or is too slow. By default such
	// requests are admitted.
	FailClosed bool
	// StoreTimeout is the longest that a request waits for the Store; 250 ms if zero.
	StoreTimeout time.Duration
	// Logger is told of the Store's failures, at most once in ten seconds;
	// [slog.Default] if nil.
	Logger *slog.Logger
}

// RateLimit admits o.Limit requests from each client in each window, and answers
// the rest with 429 and Retry-After. Windows are fixed, so a client can spend
// the end of one and the start of the next in a burst. Responses say what is left,
// in requests and seconds:
//
//	RateLimit-Policy: "api";q=1000;w=60
//	RateLimit: "api";r=999;t=60
//
// Behind a proxy, use it inside [TrustProxies], or all clients count as one. It
// panics if the options are malformed, or if it would count separately in each
// prefork worker and o.PerWorker is not set. It cannot see a Memory inside
// another Store.
func RateLimit(o RateLimitOptions) brisk.Middleware {
	if o.Limit <= 0 || o.Window < 0 {
		panic("middleware: RateLimit needs a Limit of more than zero, and a Window that is not negative")
	}
	counts := newStoreClient("RateLimit", o.Store, o.Name, o.StoreTimeout, o.Logger)
	if counts.inProcess && workerstate.IsWorker() && !o.PerWorker {
		panic("middleware: this RateLimit would count apart in each prefork worker; give it the Store from prefork's Setup hook, or one on Redis, or set PerWorker")
	}
	limit, window := int64(o.Limit), cmp.Or(o.Window, time.Minute)
	windowText := window.String()
	policy := fmt.Sprintf(`"%s";q=%d;w=%s`, counts.name, limit, wholeSeconds(window))

	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			kind, client := identify(c, o.Key)
			ctx, cancel := counts.callContext(c.Context())
			n, left, err := counts.Increment(ctx, counts.key(windowText, kind, client), 1, window)
			cancel()
			switch {
			case err != nil && o.FailClosed:
				counts.logFailure(err, "requests are refused")
				c.SetHeader("Retry-After", "1")
				// With no Err, which would be logged for every request.
				return &brisk.Error{Status: http.StatusServiceUnavailable, Message: "the rate limit cannot be checked"}
			case err != nil:
				counts.logFailure(err, "requests are admitted with no limit")
				return next(c)
			}
			// Both are lists, to which each limiter on the way adds its own.
			wait := wholeSeconds(left)
			c.AddHeader("Ratelimit-Policy", policy)
			c.AddHeader("Ratelimit", `"`+counts.name+`";r=`+strconv.FormatInt(max(limit-n, 0), 10)+";t="+wait)
			if n > limit {
				c.SetHeader("Retry-After", wait)
				return &brisk.Error{Status: http.StatusTooManyRequests, Message: "the rate limit is used up; try again in " + wait + " s"}
			}
			return next(c)
		}
	}
}

// identify says who made a request. The kind keeps a key that looks like an
// address from using up that address's limit.
func identify(c brisk.Ctx, key func(brisk.Ctx) string) (kind, client string) {
	if key != nil {
		if client := key(c); client != "" {
			return "key", client
		}
	}
	addr := ClientAddr(c)
	if addr.Is6() {
		// One subscriber has a whole /64 to choose addresses from.
		network, _ := addr.Prefix(64)
		addr = network.Addr()
	}
	return "address", addr.String()
}

// wholeSeconds rounds up, so that a client that waits so long is not early.
func wholeSeconds(d time.Duration) string {
	return strconv.FormatInt(int64((d-1)/time.Second)+1, 10)
}
