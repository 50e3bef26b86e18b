package client

import (
	"container/list"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/briskhttp/brisk/internal/message"
)

// A pool is the connections to one origin. It exists while there are any.
// Client.mu guards it.
type pool struct {
	origin  origin
	slots   int       // connections that are open or being opened
	idle    []*conn   // the last to be used is last
	waiters list.List // of chan *conn; each is sent a connection, or nil for a slot

	expiry   *time.Timer
	expiring bool
}

// acquire returns a connection that is fit for the call, and owned by body. If
// fresh, that is a new one.
func (c *Client) acquire(ctx context.Context, call *call, body *responseBody, fresh bool) (*conn, *Error) {
	repeatable := message.Idempotent(call.method) && call.stream == nil
	for {
		stage, err := StageWait, ctx.Err()
		var p *pool
		var cn *conn
		if err == nil {
			p, cn, err = c.take(ctx, call.origin, body)
		}
		switch {
		case err != nil:
			err = ended(ctx)
		case cn != nil && !fresh && cn.quiet(repeatable):
			cn.begin(call, true)
			return cn, nil
		case cn != nil && !c.evict(cn, fresh):
			continue
		default:
			if cn, stage, err = c.fill(ctx, p, body); err == nil {
				cn.begin(call, false)
				return cn, nil
			}
		}
		return nil, &Error{Stage: stage, Host: call.origin.String(), Retryable: true, Err: err}
	}
}

// fill opens a connection in a slot that the caller holds, or else frees that,
// even if the dialer panics.
func (c *Client) fill(ctx context.Context, p *pool, body *responseBody) (cn *conn, stage Stage, err error) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if cn != nil {
			c.lend(ctx, cn, body)
		} else {
			c.pass(p, nil)
		}
	}()
	return c.dial(ctx, p)
}

// take returns an idle connection, or else nil and the right to open one.
func (c *Client) take(ctx context.Context, o origin, body *responseBody) (*pool, *conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.recent
	if p == nil || p.origin != o {
		p = c.findPool(o)
	}
	var cn *conn
	switch n := len(p.idle); {
	case n > 0:
		cn, p.idle[n-1], p.idle = p.idle[n-1], nil, p.idle[:n-1]
	case p.slots < setting(c.MaxConnsPerHost, defaultMaxConns, math.MaxInt):
		p.slots++
	default:
		var err error
		if cn, err = c.wait(ctx, p); err != nil {
			return nil, nil, err
		}
	}
	if cn != nil {
		c.lend(ctx, cn, body)
	}
	return p, cn, nil
}

func (c *Client) findPool(o origin) *pool {
	if c.recent = c.pools[o]; c.recent == nil {
		if c.pools == nil {
			c.pools = make(map[origin]*pool)
		}
		c.recent = &pool{origin: o}
		c.pools[o] = c.recent
	}
	return c.recent
}

// wait joins the queue, with c.mu released meanwhile.
func (c *Client) wait(ctx context.Context, p *pool) (*conn, error) {
	turn := make(chan *conn, 1)
	place := p.waiters.PushBack(turn)
	c.mu.Unlock()
	select {
	case cn := <-turn:
		c.mu.Lock()
		return cn, nil
	case <-ctx.Done():
	}
	c.mu.Lock()
	select {
	case cn := <-turn:
		c.pass(p, cn)
	default:
		p.waiters.Remove(place)
	}
	return nil, ctx.Err()
}

// pass gives a connection that has no owner, or if cn is nil an empty slot, to
// the first waiter or back to the pool. It needs c.mu.
func (c *Client) pass(p *pool, cn *conn) {
	switch first := p.waiters.Front(); {
	case first != nil:
		p.waiters.Remove(first).(chan *conn) <- cn
	case cn != nil:
		p.idle = append(p.idle, cn)
		if !p.expiring {
			c.expireAfter(p, c.idleTimeout())
		}
		if cn.socket == nil {
			c.enlist(cn)
		}
	default:
		if p.slots--; p.slots == 0 {
			if p.expiry != nil {
				p.expiry.Stop()
			}
			delete(c.pools, p.origin)
			c.recent = nil
		}
	}
}

// release takes a connection back from a call that has gone well.
func (c *Client) release(cn *conn) {
	now := clock()
	c.mu.Lock()
	defer c.mu.Unlock()
	if cn.disown(); !cn.gone {
		cn.idleSince = now
		c.pass(cn.pool, cn)
	}
}

// forget takes a connection out of its pool for good, and records why, unless
// that has been done. It reports whether it had not. It needs c.mu.
func (c *Client) forget(cn *conn, why error) bool {
	if cn.gone {
		return false
	}
	cn.gone, cn.why = true, why
	cn.disown()
	c.pass(cn.pool, nil)
	return true
}

// evict closes a connection that was taken but will not do. It reports whether
// the caller keeps the slot, as it does unless it may try another idle one.
func (c *Client) evict(cn *conn, keep bool) bool {
	c.mu.Lock()
	if keep = !cn.gone && (keep || len(cn.pool.idle) == 0); keep {
		cn.gone = true
		cn.disown()
	} else {
		c.forget(cn, nil)
	}
	c.mu.Unlock()
	cn.raw.Close()
	return keep
}

// dropIdle closes the idle connections of p for which unwanted is true.
func (c *Client) dropIdle(p *pool, unwanted func(*conn) bool) {
	var dropped []*conn
	c.mu.Lock()
	p.idle = slices.DeleteFunc(p.idle, func(cn *conn) bool {
		if !unwanted(cn) {
			return false
		}
		dropped = append(dropped, cn)
		return true
	})
	for _, cn := range dropped {
		c.forget(cn, nil)
	}
	c.mu.Unlock()
	for _, cn := range dropped {
		cn.Conn.Close()
	}
}

// CloseIdleConnections closes the connections that no call is using.
func (c *Client) CloseIdleConnections() {
	c.mu.Lock()
	pools := slices.Collect(maps.Values(c.pools))
	c.mu.Unlock()
	for _, p := range pools {
		c.dropIdle(p, func(*conn) bool { return true })
	}
}

func (c *Client) idleTimeout() time.Duration {
	return setting(c.IdleTimeout, defaultIdleTimeout, forever)
}

// expireAfter sets the pool's one timer, which a busy pool therefore touches
// once in an IdleTimeout. It needs c.mu.
func (c *Client) expireAfter(p *pool, d time.Duration) {
	p.expiring = true
	p.expiry = time.AfterFunc(d, func() {
		oldest := clock() - c.idleTimeout()
		c.dropIdle(p, func(cn *conn) bool { return cn.idleSince <= oldest })
		c.mu.Lock()
		defer c.mu.Unlock()
		if p.expiring = false; len(p.idle) > 0 {
			c.expireAfter(p, p.idle[0].idleSince-oldest)
		}
	})
}
