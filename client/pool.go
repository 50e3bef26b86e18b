package client

import (
	"container/list"
	"context"
	"maps"
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/briskhttp/brisk/internal/message"
)

// A pool is the connections to one origin. It exists while there are any.
// Client.mu guards it.
type pool struct {
	idleCloses atomic.Uint32 // counts the calls of CloseIdleConnections

	origin  origin
	slots   int       // connections that are open or being opened
	idle    []*conn   // the last to be used is last
	waiters list.List // of chan *conn; each is sent a connection, or nil for a slot

	expiry   *time.Timer
	expiring bool
}

// acquire returns a connection that is usable for the call, and owned by body. If
// fresh, that is a new one.
func (c *Client) acquire(ctx context.Context, call *call, body *responseBody, fresh bool) (*conn, *Error) {
	replayable := message.Idempotent(call.method) && call.stream == nil
	for {
		err := ctx.Err()
		var p *pool
		var cn *conn
		if err == nil {
			p, cn, err = c.getConnOrSlot(ctx, call.origin, body)
		}
		if err != nil {
			return nil, &Error{Stage: StageWait, Host: call.origin.String(), Retryable: true, Err: contextError(ctx)}
		}
		if cn != nil {
			if !fresh && cn.isUsable(replayable) {
				cn.begin(call, true)
				return cn, nil
			}
			keptSlot := c.evict(cn, fresh)
			if !keptSlot {
				continue
			}
		}
		cn, stage, err := c.dialInSlot(ctx, p, body)
		if err != nil {
			return nil, &Error{Stage: stage, Host: call.origin.String(), Retryable: true, Err: err}
		}
		cn.begin(call, false)
		return cn, nil
	}
}

// dialInSlot opens a connection in a slot that the caller holds, and frees the
// slot if that fails or the dialer panics.
func (c *Client) dialInSlot(ctx context.Context, p *pool, body *responseBody) (cn *conn, stage Stage, err error) {
	defer func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if cn != nil {
			c.assign(ctx, cn, body)
		} else {
			c.putConnOrSlot(p, nil)
		}
	}()
	return c.dial(ctx, p)
}

// getConnOrSlot returns an idle connection, or else nil and a slot in which to
// open one.
func (c *Client) getConnOrSlot(ctx context.Context, o origin, body *responseBody) (*pool, *conn, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	p := c.lastPool
	if p == nil || p.origin != o {
		p = c.findPool(o)
	}
	var cn *conn
	switch n := len(p.idle); {
	case n > 0:
		cn, p.idle[n-1], p.idle = p.idle[n-1], nil, p.idle[:n-1]
	case p.slots < limitOrDefault(c.MaxConnsPerHost, defaultMaxConns, math.MaxInt):
		p.slots++
	default:
		var err error
		cn, err = c.waitForConn(ctx, p)
		if err != nil {
			return nil, nil, err
		}
	}
	if cn != nil {
		c.assign(ctx, cn, body)
	}
	return p, cn, nil
}

func (c *Client) findPool(o origin) *pool {
	c.lastPool = c.pools[o]
	if c.lastPool == nil {
		if c.pools == nil {
			c.pools = make(map[origin]*pool)
		}
		c.lastPool = &pool{origin: o}
		c.pools[o] = c.lastPool
	}
	return c.lastPool
}

// waitForConn joins the queue, with c.mu released meanwhile.
func (c *Client) waitForConn(ctx context.Context, p *pool) (*conn, error) {
	ready := make(chan *conn, 1)
	element := p.waiters.PushBack(ready)
	c.mu.Unlock()
	select {
	case cn := <-ready:
		c.mu.Lock()
		return cn, nil
	case <-ctx.Done():
	}
	c.mu.Lock()
	select {
	case cn := <-ready:
		c.putConnOrSlot(p, cn)
	default:
		p.waiters.Remove(element)
	}
	return nil, ctx.Err()
}

// putConnOrSlot gives a connection that has no owner, or if cn is nil an empty
// slot, to the first waiter or back to the pool. It needs c.mu.
func (c *Client) putConnOrSlot(p *pool, cn *conn) {
	switch first := p.waiters.Front(); {
	case first != nil:
		p.waiters.Remove(first).(chan *conn) <- cn
	case cn != nil:
		p.idle = append(p.idle, cn)
		if !p.expiring {
			c.expireAfter(p, c.idleTimeout())
		}
		if cn.socket == nil {
			c.startPolling(cn)
		}
	default:
		p.slots--
		if p.slots == 0 {
			if p.expiry != nil {
				p.expiry.Stop()
			}
			delete(c.pools, p.origin)
			c.lastPool = nil
		}
	}
}

// release takes a connection back from a call that has succeeded.
func (c *Client) release(cn *conn) {
	now := monotime()
	c.mu.Lock()
	defer c.mu.Unlock()
	cn.unassign()
	if !cn.removed {
		cn.idleSince = now
		c.putConnOrSlot(cn.pool, cn)
	}
}

// removeConn takes a connection out of its pool for good, and records the cause.
// It returns false if it had already been removed. It needs c.mu.
func (c *Client) removeConn(cn *conn, cause error) bool {
	if cn.removed {
		return false
	}
	cn.removed, cn.closeErr = true, cause
	cn.unassign()
	c.putConnOrSlot(cn.pool, nil)
	return true
}

// evict closes a connection that was taken from the pool but cannot be used. It
// reports whether the caller keeps the slot, which it does unless it may try
// another idle connection.
func (c *Client) evict(cn *conn, keep bool) bool {
	c.mu.Lock()
	keep = !cn.removed && (keep || len(cn.pool.idle) == 0)
	if keep {
		cn.removed = true
		cn.unassign()
	} else {
		c.removeConn(cn, nil)
	}
	c.mu.Unlock()
	cn.raw.Close()
	return keep
}

// closeIdle closes the idle connections of p for which unwanted is true.
func (c *Client) closeIdle(p *pool, unwanted func(*conn) bool) {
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
		c.removeConn(cn, nil)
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
		p.idleCloses.Add(1)
		c.closeIdle(p, func(*conn) bool { return true })
	}
}

func (c *Client) idleTimeout() time.Duration {
	return limitOrDefault(c.IdleTimeout, defaultIdleTimeout, maxDuration)
}

// expireAfter sets the pool's one timer, which a busy pool therefore touches
// once in an IdleTimeout. It needs c.mu.
func (c *Client) expireAfter(p *pool, d time.Duration) {
	p.expiring = true
	p.expiry = time.AfterFunc(d, func() {
		oldest := monotime() - c.idleTimeout()
		c.closeIdle(p, func(cn *conn) bool { return cn.idleSince <= oldest })
		c.mu.Lock()
		defer c.mu.Unlock()
		p.expiring = false
		if len(p.idle) > 0 {
			c.expireAfter(p, p.idle[0].idleSince-oldest)
		}
	})
}
