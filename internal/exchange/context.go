package exchange

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/briskhttp/brisk/internal/message"
)

// A requestContext is a request's context. Most are never watched, so it does
// nothing until the first Done, or an Err that may not be nil. Then it makes a
// real cancellable context and passes Value to that, which is how derived
// contexts find it and attach themselves without a goroutine each.
type requestContext struct {
	owner Handle
	conn  Conn

	once    sync.Once
	started atomic.Bool
	real    context.Context
}

func (r *requestContext) start() {
	ctx, cancel := context.WithCancel(r.conn.BaseContext())
	r.real = ctx
	r.started.Store(true)
	x := r.owner.tryLock()
	if x == nil {
		cancel()
		return
	}
	defer x.mu.Unlock()
	x.in.cancel = cancel
	if x.in.gone {
		cancel()
	} else if !x.out.hijacked {
		x.stream.NotifyHangup(cancel)
	}
}

func (r *requestContext) Done() <-chan struct{} {
	r.once.Do(r.start)
	return r.real.Done()
}

// knownLive reports that the context has not ended, if that is easy to see.
func (r *requestContext) knownLive() bool {
	if r.started.Load() || r.conn.BaseContext().Err() != nil {
		return false
	}
	x := r.owner.tryLock()
	if x == nil {
		return false
	}
	defer x.mu.Unlock()
	watcher, ok := x.stream.(message.Watcher)
	return ok && !x.in.gone && !x.out.hijacked && watcher.Present()
}

func (r *requestContext) Err() error {
	if r.knownLive() {
		return nil
	}
	r.once.Do(r.start)
	return r.real.Err()
}

func (r *requestContext) Deadline() (time.Time, bool) { return r.conn.BaseContext().Deadline() }

func (r *requestContext) Value(key any) any {
	switch {
	case key == http.LocalAddrContextKey:
		return r.conn.LocalAddr()
	case r.started.Load():
		return r.real.Value(key)
	}
	return r.conn.BaseContext().Value(key)
}

// String keeps fmt from reading the fields, which may be changing.
func (*requestContext) String() string { return "brisk request context" }

// Context implements brisk.Ctx.Context.
func (h Handle) Context() context.Context {
	x := h.lock()
	if x == nil {
		ended, cancel := context.WithCancel(context.Background())
		cancel()
		return ended
	}
	defer x.mu.Unlock()
	if x.in.request != nil {
		return x.in.request.Context()
	}
	if x.in.ctx == nil {
		x.in.ctx = &requestContext{owner: x.handle(), conn: x.conn}
	}
	return x.in.ctx
}

// SetContext implements brisk.Ctx.SetContext.
func (h Handle) SetContext(ctx context.Context) {
	if ctx == nil {
		panic("brisk: SetContext was given nil; derive a context from Handle.Context")
	}
	x := h.lock()
	if x == nil {
		return
	}
	defer x.mu.Unlock()
	x.in.ctx = ctx
	if x.in.request != nil {
		x.in.request = x.in.request.WithContext(ctx)
	}
}
