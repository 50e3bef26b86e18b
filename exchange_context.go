package brisk

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"
)

// A requestContext is a request's context. Most are never watched, so it does
// nothing until the first Done or Err. Then it makes a real cancellable context
// and passes Value to that, which is how derived contexts find it and attach
// themselves without a goroutine each.
type requestContext struct {
	owner Ctx
	conn  *conn

	once    sync.Once
	started atomic.Bool
	real    context.Context
}

func (r *requestContext) start() {
	ctx, cancel := context.WithCancel(r.conn.base)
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

func (r *requestContext) Err() error {
	r.once.Do(r.start)
	return r.real.Err()
}

func (r *requestContext) Deadline() (time.Time, bool) { return r.conn.base.Deadline() }

func (r *requestContext) Value(key any) any {
	switch {
	case key == http.LocalAddrContextKey:
		return r.conn.sock.LocalAddr()
	case r.started.Load():
		return r.real.Value(key)
	}
	return r.conn.base.Value(key)
}

// String keeps fmt from reading the fields, which may be changing.
func (*requestContext) String() string { return "brisk request context" }
