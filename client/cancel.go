package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// A blocked read cannot also wait for a context, and a callback from the context
// or a timer costs allocations that most calls are too quick to need. So one
// timer polls a client's busy connections, and closes those whose call has been
// cancelled or has timed out. Only a call that outlasts maxPolls gets callbacks.
const (
	pollInterval = 10 * time.Millisecond
	maxPolls     = 100
)

// A cancelPoller holds the connections to poll. One stays in the list between
// calls, until a poll finds it idle.
type cancelPoller struct {
	conns []*conn
	timer *time.Timer
}

var epoch = time.Now()

// monotime reads the monotonic clock. It never returns zero.
func monotime() time.Duration { return time.Since(epoch) + 1 }

// contextError returns the error of a context that has ended, and its cause.
func contextError(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// assign gives cn to a call. It needs c.mu, as do the functions below, except
// pollConns.
func (c *Client) assign(ctx context.Context, cn *conn, owner *responseBody) {
	cn.ctx, cn.owner = ctx, owner
	cn.headerDeadline.Store(0)
	c.startPolling(cn)
}

// unassign undoes assign.
func (cn *conn) unassign() {
	if cn.stopCallbacks != nil {
		cn.stopCallbacks()
	}
	cn.ctx, cn.owner, cn.stopCallbacks = nil, nil, nil
	cn.calls++
}

func (c *Client) startPolling(cn *conn) {
	cn.polls = 0
	if cn.polling {
		return
	}
	p := &c.poller
	cn.polling, p.conns = true, append(p.conns, cn)
	switch {
	case p.timer == nil:
		p.timer = time.AfterFunc(pollInterval, c.pollConns)
	case len(p.conns) == 1:
		p.timer.Reset(pollInterval)
	}
}

func (c *Client) pollConns() {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, now := &c.poller, monotime()
	p.conns = slices.DeleteFunc(p.conns, func(cn *conn) bool {
		cn.polling = c.pollConn(cn, now)
		return !cn.polling
	})
	if len(p.conns) > 0 {
		p.timer.Reset(pollInterval)
	}
}

// pollConn checks cn, and reports whether it must be polled again.
func (c *Client) pollConn(cn *conn, now time.Duration) bool {
	cn.polls++
	switch {
	case cn.removed:
		return false
	case cn.owner == nil:
		if cn.socket == nil {
			cn.startBackgroundRead()
		}
		return false
	}
	closed := c.closeIfDone(cn, now)
	switch {
	case closed:
		return false
	case cn.polls < maxPolls:
		return true
	}
	c.useCallbacks(cn)
	return false
}

// closeIfDone closes cn if its call should end, and reports whether it did.
func (c *Client) closeIfDone(cn *conn, now time.Duration) bool {
	switch deadline := time.Duration(cn.headerDeadline.Load()); {
	case cn.ctx.Err() != nil:
		c.removeConn(cn, contextError(cn.ctx))
	case deadline > 0 && deadline <= now:
		c.removeConn(cn, fmt.Errorf("nothing happened within the ResponseHeaderTimeout of %v: %w", c.ResponseHeaderTimeout, os.ErrDeadlineExceeded))
	default:
		return false
	}
	go cn.raw.Close()
	return true
}

// useCallbacks replaces polling with callbacks for the rest of cn's call.
func (c *Client) useCallbacks(cn *conn) {
	var timer *time.Timer
	call := cn.calls
	check := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if cn.calls != call {
			return
		}
		now := monotime()
		closed := c.closeIfDone(cn, now)
		if closed || c.ResponseHeaderTimeout <= 0 {
			return
		}
		if deadline := time.Duration(cn.headerDeadline.Load()); deadline == 0 {
			timer.Reset(c.ResponseHeaderTimeout)
		} else if deadline != headerReceived {
			timer.Reset(deadline - now)
		}
	}
	timer = time.AfterFunc(0, check)
	stop := context.AfterFunc(cn.ctx, check)
	cn.stopCallbacks = func() {
		stop()
		timer.Stop()
	}
}
