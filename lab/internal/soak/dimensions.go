package soak

import (
	"context"
	"errors"
	"strconv"
)

// A Dimension is something of which a client can send more or less.
type Dimension struct {
	Name  string
	Usual int
	// Load does the same number of rounds at any size, and checks every response.
	Load func(ctx context.Context, s Service, size int) error
}

// Dimensions is what the scaling experiment varies.
var Dimensions = []Dimension{
	{"header count", 50, rounds(http1Clear, 500, manyFields)},
	{"header count on HTTP/2", 50, rounds(http2Clear, 200, manyFields)},
	{"size of a streamed body", 1 << 20, rounds(http1Clear, 10, func(c *client, size int) []*call {
		up := c.upload(Count, size)
		up.response = strconv.AppendInt(nil, int64(len(up.body)), 10)
		return []*call{up}
	})},
	{"size of a body read whole", 1 << 20, rounds(http1Clear, 5, func(c *client, size int) []*call {
		return []*call{c.upload(Echo, size)}
	})},
	{"number of connections", 100, manyConnections},
	{"number of HTTP/2 streams", MaxStreams / 10, rounds(http2Clear, 10, func(c *client, size int) (calls []*call) {
		for range size {
			calls = append(calls, c.upload(Echo, 1))
		}
		return calls
	})},
	{"number of streams that wait for the window", MaxStreams / 10, rounds(http2Clear, 3, func(c *client, size int) (calls []*call) {
		for range size {
			calls = append(calls, c.download(Fill, 2<<10))
		}
		return calls
	})},
}

var errClosed = errors.New("the server closed a connection in use")

// manyFields goes to the net/http handler, for which every field is copied.
func manyFields(c *client, size int) []*call {
	c.route = "std"
	one := c.download(Fill, 1)
	one.fields = padding(size, 20)
	return []*call{one}
}

// rounds returns a Load that makes one exchange n times on one connection.
func rounds(p protocol, n int, build func(c *client, size int) []*call) func(context.Context, Service, int) error {
	return func(ctx context.Context, s Service, size int) error {
		l, err := dial(ctx, s, p)
		if err != nil {
			return err
		}
		defer l.close()
		calls := build(newClient(0, 0, p), size)
		for range n {
			if err := keptOpen(l.exchange(calls...)); err != nil {
				return err
			}
		}
		return nil
	}
}

func manyConnections(ctx context.Context, s Service, size int) error {
	links := make([]*link, size)
	for i := range links {
		l, err := dial(ctx, s, http1Clear)
		if err != nil {
			return err
		}
		defer l.close()
		links[i] = l
	}
	c := newClient(0, 0, http1Clear)
	for range 5 {
		for _, l := range links {
			if err := keptOpen(l.exchange(c.download(Fill, 1))); err != nil {
				return err
			}
		}
	}
	return nil
}

func keptOpen(more bool, err error) error {
	if err == nil && !more {
		return errClosed
	}
	return err
}
