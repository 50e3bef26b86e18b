package client

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"
)

// A blocked read cannot wait for a context too, and to have the context or a
// timer call back costs allocations that most calls are too quick to need. So
// one timer visits a client's busy connections in turn and closes those whose
// call should end. Only a call that outlasts many rounds gets callbacks.
const (
	patrolGap    = 10 * time.Millisecond
	patrolRounds = 100
)

// A patrol is the connections to visit. One stays listed between calls, until a
// round finds it idle.
type patrol struct {
	conns []*conn
	timer *time.Timer
}

var epoch = time.Now()

// clock is monotonic, and never zero.
func clock() time.Duration { return time.Since(epoch) + 1 }

// ended returns the error of a context that has ended, and its cause.
func ended(ctx context.Context) error {
	err, cause := ctx.Err(), context.Cause(ctx)
	if errors.Is(cause, err) {
		return cause
	}
	return fmt.Errorf("%w: %w", err, cause)
}

// lend makes cn the connection of a call. Like all below, it needs c.mu.
func (c *Client) lend(ctx context.Context, cn *conn, owner *responseBody) {
	cn.ctx, cn.owner = ctx, owner
	cn.due.Store(0)
	c.enlist(cn)
}

// disown ends what lend began.
func (cn *conn) disown() {
	if cn.unwatch != nil {
		cn.unwatch()
	}
	cn.ctx, cn.owner, cn.unwatch = nil, nil, nil
	cn.calls++
}

func (c *Client) enlist(cn *conn) {
	if cn.rounds = 0; cn.listed {
		return
	}
	p := &c.patrol
	cn.listed, p.conns = true, append(p.conns, cn)
	switch {
	case p.timer == nil:
		p.timer = time.AfterFunc(patrolGap, c.makeRound)
	case len(p.conns) == 1:
		p.timer.Reset(patrolGap)
	}
}

func (c *Client) makeRound() {
	c.mu.Lock()
	defer c.mu.Unlock()
	p, now := &c.patrol, clock()
	p.conns = slices.DeleteFunc(p.conns, func(cn *conn) bool {
		cn.listed = c.visit(cn, now)
		return !cn.listed
	})
	if len(p.conns) > 0 {
		p.timer.Reset(patrolGap)
	}
}

// visit reports whether cn needs another.
func (c *Client) visit(cn *conn, now time.Duration) bool {
	switch cn.rounds++; {
	case cn.gone:
		return false
	case cn.owner == nil:
		if cn.socket == nil {
			cn.readAhead()
		}
		return false
	case c.enforce(cn, now):
		return false
	case cn.rounds < patrolRounds:
		return true
	}
	c.watch(cn)
	return false
}

// enforce closes cn if its call should end, and reports whether it did.
func (c *Client) enforce(cn *conn, now time.Duration) bool {
	switch due := time.Duration(cn.due.Load()); {
	case cn.ctx.Err() != nil:
		c.forget(cn, ended(cn.ctx))
	case due > 0 && due <= now:
		c.forget(cn, fmt.Errorf("nothing happened within the ResponseHeaderTimeout of %v: %w", c.ResponseHeaderTimeout, os.ErrDeadlineExceeded))
	default:
		return false
	}
	go cn.raw.Close()
	return true
}

// watch has callbacks take over from the patrol for the rest of cn's call.
func (c *Client) watch(cn *conn) {
	var timer *time.Timer
	call := cn.calls
	check := func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		now := clock()
		if cn.calls != call || c.enforce(cn, now) || c.ResponseHeaderTimeout <= 0 {
			return
		}
		if due := time.Duration(cn.due.Load()); due == 0 {
			timer.Reset(c.ResponseHeaderTimeout)
		} else if due != answered {
			timer.Reset(due - now)
		}
	}
	timer = time.AfterFunc(0, check)
	stop := context.AfterFunc(cn.ctx, check)
	cn.unwatch = func() {
		stop()
		timer.Stop()
	}
}
