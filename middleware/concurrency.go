package middleware

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/workpool"
)

// ConcurrencyLimitOptions tunes [ConcurrencyLimit]. The zero value suits a
// handler that only computes.
type ConcurrencyLimitOptions struct {
	// Limit is how many requests are handled at once; GOMAXPROCS if zero.
	Limit int
	// Queue is how many more may wait; 64 times Limit if zero.
	Queue int
	// QueueTimeout is how long each of those may wait; one second if zero.
	QueueTimeout time.Duration
}

// ConcurrencyLimit bounds how many requests are in a handler at once, so that a
// costly route cannot crowd out the others. The rest wait in the order in which
// they came, and a client that leaves gives up its place. A request that finds
// the queue full, or waits too long, gets a 503 whose Retry-After is QueueTimeout,
// rounded up to seconds.
//
// Routes that are given the same middleware share its limit, which is for one
// process. A handler keeps its slot while it reads from or writes to a slow
// client, so put [Timeout] around one that does.
//
// A handler's panic is rethrown as a [*workpool.PanicError], which has the
// handler's stack. [http.ErrAbortHandler] is rethrown unchanged.
func ConcurrencyLimit(o ConcurrencyLimitOptions) brisk.Middleware {
	if o.Limit < 0 || o.Queue < 0 || o.QueueTimeout < 0 {
		panic("middleware: ConcurrencyLimit needs a Limit, Queue and QueueTimeout of zero or more; zero picks the default")
	}
	pool, wait := &workpool.Pool{Limit: o.Limit, Queue: o.Queue}, cmp.Or(o.QueueTimeout, time.Second)
	retryAfter := wholeSeconds(wait)
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) (err error) {
			handle := func() { err = next(c) }
			// A context allocates, so only a request that must wait has one.
			failure := pool.TryDo(handle)
			if failure == workpool.ErrFull {
				ctx, cancel := context.WithTimeout(c.Context(), wait)
				defer cancel()
				failure = pool.Do(ctx, handle)
			}
			if failure == nil {
				return err
			}
			if p, ok := errors.AsType[*workpool.PanicError](failure); ok {
				if p.Value == http.ErrAbortHandler {
					panic(http.ErrAbortHandler)
				}
				panic(p)
			}
			if failure == context.Canceled {
				return failure
			}
			c.SetHeader("Retry-After", retryAfter)
			// It has no Err, so it is not logged: logging would add to the overload.
			return &brisk.Error{Status: http.StatusServiceUnavailable, Message: "the server is too busy for this request"}
		}
	}
}
