package soak

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// A kind is one way to use a connection.
type kind struct {
	name      string
	protocols []protocol
	pause     time.Duration // the mean, between sessions
	rude      bool
	lasts     time.Duration // how long a session waits for the server's timeouts; a shorter mix leaves it out
	session   func(*client, *link) error
}

const often, seldom = 200 * time.Millisecond, time.Second

var (
	onHTTP1 = []protocol{http1Clear, http1TLS}
	onHTTP2 = []protocol{http2Clear, http2TLS}
	onAll   = []protocol{http1Clear, http1TLS, http2Clear, http2TLS}
)

var kinds = []kind{
	{name: "keep-alive", protocols: onAll, pause: often, session: func(c *client, l *link) error {
		return c.repeat(l, 100, func() []*call { return c.several(1) })
	}},
	{name: "pipelined", protocols: onHTTP1, pause: often, session: batches},
	{name: "multiplexed", protocols: onHTTP2, pause: often, session: batches},
	{name: "new connection", protocols: onAll, pause: often, session: func(c *client, l *link) error {
		return once(l, c.several(1)...)
	}},
	{name: "large body", protocols: onAll, pause: seldom, session: func(c *client, l *link) error {
		return once(l, c.upload(Echo, c.upTo(1<<20)))
	}},
	{name: "streamed bodies", protocols: onAll, pause: seldom, session: func(c *client, l *link) error {
		up := c.upload(Echo, c.upTo(256<<10))
		up.unsized = true
		return inTurn(l, up, c.download(Stream, c.upTo(256<<10)))
	}},
	{name: "slow reader", protocols: onAll, pause: seldom, session: func(c *client, l *link) error {
		l.wire.readPause = 10 * time.Millisecond
		l.wire.SetReadBuffer(128 << 10) // or the kernel takes the whole response
		return once(l, c.download(Stream, c.upTo(4<<20)))
	}},
	{name: "slow writer", protocols: onAll, pause: often, session: func(c *client, l *link) error {
		l.wire.writePiece = 5 + c.upTo(20)
		return once(l, c.upload(Echo, c.upTo(1000)))
	}},
	{name: "long computation", protocols: onAll, pause: seldom, session: func(c *client, l *link) error {
		calls := c.several(5)
		calls[2].compute(time.Duration(10+c.upTo(30)) * time.Millisecond) // past Go's time slice
		return once(l, calls...)
	}},
	{name: "short computations", protocols: onAll, pause: often, session: func(c *client, l *link) error {
		calls := c.several(8)
		for _, call := range calls {
			call.compute(3 * time.Millisecond >> c.random.IntN(8))
		}
		return once(l, calls...)
	}},
	{name: "read deadline", protocols: onAll, pause: often, rude: true, session: readDeadline},
	{name: "write deadline", protocols: onAll, pause: often, rude: true, session: writeDeadline},
	{name: "ReadTimeout", protocols: onAll, pause: seldom, rude: true, lasts: ReadTimeout, session: readTimeout},
	{name: "WriteTimeout", protocols: onAll, pause: seldom, rude: true, lasts: WriteTimeout, session: writeTimeout},
	{name: "half-close", protocols: onHTTP1, pause: often, session: func(c *client, l *link) error {
		c.avoid("proxy") // a half-close ends the context, and so the proxy's call
		h, calls := l.speaker.(*http1), c.several(1)
		if err := errors.Join(h.send(calls), l.closeWrite()); err != nil {
			return err
		}
		_, err := h.receive(calls)
		return err
	}},
	{name: "reset", protocols: onAll, pause: often, rude: true, session: func(c *client, l *link) error {
		const size = 128 << 10
		// Evenly over the orders of magnitude: in the head, the body or the response.
		l.wire.budget = c.upTo(2 * size >> c.random.IntN(12))
		if err := once(l, c.upload(Echo, size)); errors.Is(err, errCrossed) || l.wire.budget > 0 {
			return err
		}
		return nil
	}},
	{name: "stream reset", protocols: onHTTP2, pause: often, rude: true, session: func(c *client, l *link) error {
		down, up := c.download(Stream, 256<<10), c.upload(Echo, 1000)
		down.cancel, up.cancel = true, true
		return once(l, append(c.several(2), down, up)...)
	}},
	{name: "oversized head", protocols: onAll, pause: seldom, rude: true, session: func(c *client, l *link) error {
		big := c.download(Fill, 1)
		big.fields, big.status = padding(MaxHead/1000+20, 1000), http.StatusRequestHeaderFieldsTooLarge
		return inTurn(l, big, c.download(Fill, 1))
	}},
	{name: "oversized body", protocols: onAll, pause: seldom, rude: true, session: func(c *client, l *link) error {
		big := c.upload(Limited, 2*MaxBody+c.upTo(8*MaxBody))
		big.unsized, big.status = c.random.IntN(2) == 0, http.StatusRequestEntityTooLarge
		return inTurn(l, big, c.download(Fill, 1))
	}},
	{name: "malformed", protocols: onAll, pause: often, rude: true, session: func(c *client, l *link) error {
		flaws := [][]field{
			{{"space ", "before the colon"}}, {{"x-nul", "a\x00b"}}, {{"content-length", "1x"}},
			{{"content-length", "1"}, {"content-length", "2"}},
		}
		bad := c.download(Fill, 1)
		bad.fields, bad.status, bad.mayBreak = flaws[c.random.IntN(len(flaws))], http.StatusBadRequest, c.protocol.http2
		return inTurn(l, bad, c.download(Fill, 1))
	}},
	{name: "panic", protocols: onAll, pause: often, rude: true, session: func(c *client, l *link) error {
		crash := c.download(Crash, 1)
		crash.status, crash.mayBreak = http.StatusInternalServerError, crash.route == "std"
		return inTurn(l, crash, c.download(Fill, 1))
	}},
}

func batches(c *client, l *link) error {
	return c.repeat(l, 20, func() []*call { return c.several(1 + c.upTo(15)) })
}

func once(l *link, calls ...*call) error {
	_, err := l.exchange(calls...)
	return err
}

// inTurn makes one call after another, for as long as the server allows.
func inTurn(l *link, calls ...*call) error {
	for _, c := range calls {
		if more, err := l.exchange(c); !more {
			return err
		}
	}
	return nil
}

func padding(count, length int) (fields []field) {
	for i := range count {
		fields = append(fields, field{fmt.Sprint("x-pad-", i), strings.Repeat("p", length)})
	}
	return fields
}
