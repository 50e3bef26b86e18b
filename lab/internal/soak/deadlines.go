package soak

import (
	"fmt"
	"net/http"
	"time"
)

// This file has the sessions that make a deadline fire. Each sends the call that
// must time out behind two others, whose responses must still arrive.

const (
	// handlerDeadline is how far ahead a handler is asked to set its deadline.
	handlerDeadline = 50 * time.Millisecond
	// lateness is how long after its time a deadline may be seen to fire, on a
	// busy machine. It is short of ReadTimeout, which would hide one that did not.
	lateness = 5 * time.Second
)

func readDeadline(c *client, l *link) error {
	return c.expire(l, handlerDeadline, func() *call { return c.stalledUpload().withDeadline(handlerDeadline) })
}

// writeDeadline sometimes asks for one that has passed, so that it fires while
// the server may still hold the earlier responses.
func writeDeadline(c *client, l *link) error {
	d := handlerDeadline
	if c.random.IntN(2) == 0 {
		d = -d
	}
	return c.expire(l, max(d, 0), func() *call { return c.endlessDownload().withDeadline(d) })
}

func readTimeout(c *client, l *link) error { return c.expire(l, ReadTimeout, c.stalledUpload) }

func writeTimeout(c *client, l *link) error { return c.expire(l, WriteTimeout, c.endlessDownload) }

// expire sends two calls and then the one that next makes, which must end after d.
func (c *client) expire(l *link, d time.Duration, next func() *call) error {
	calls := c.several(2)
	c.avoid("proxy") // the deadline would be the upstream's
	last := next()
	last.due = time.Now().Add(d)
	return once(l, append(calls, last)...)
}

func (c *client) stalledUpload() *call {
	up := c.upload(Echo, c.upTo(2000))
	up.stall, up.status = true, http.StatusRequestTimeout
	return up
}

// endlessDownload would take longer than a client's patience.
func (c *client) endlessDownload() *call {
	down := c.download(Drip, int(patience/DripPause)*tokenSize)
	down.mustBreak = true
	return down
}

func (c *call) withDeadline(d time.Duration) *call {
	c.path += fmt.Sprintf("&%s=%v", DeadlineParam, d)
	return c
}

// checkTime judges the moment at which a call has ended.
func (c *call) checkTime() error {
	switch late := time.Since(c.due); {
	case c.due.IsZero():
	case late < 0:
		return fmt.Errorf("%s: it ended %v before its deadline", c.path, -late)
	case late > lateness:
		return fmt.Errorf("%s: it ended %v after its deadline", c.path, late)
	}
	return nil
}
