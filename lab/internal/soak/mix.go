package soak

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"sync"
	"time"

	"github.com/briskhttp/brisk/lab/internal/results"
)

const (
	keptErrors = 3
	tokenSize  = len("<cccc-sssssssss>") // the client's id and the call's serial
)

// Mix runs one client of each kind, on each of its protocols, against each
// service. A client holds one connection at a time and pauses between them,
// which bounds the rate. It has at least one session, and begins none after d.
func Mix(ctx context.Context, seed uint64, d time.Duration, services ...Service) (tallies []results.SoakClient) {
	var clients []*client
	var running sync.WaitGroup
	end := time.Now().Add(d)
	for _, s := range services {
		for _, k := range kinds {
			if k.lasts > d {
				continue
			}
			for _, p := range k.protocols {
				c := newClient(seed, len(clients), p)
				c.end = end
				c.tally = results.SoakClient{Service: s.Name, Kind: k.name, Protocol: p.name, Rude: k.rude, Responses: map[string]int64{}}
				clients = append(clients, c)
				running.Go(func() { c.run(ctx, s, k) })
			}
		}
	}
	running.Wait()
	for _, c := range clients {
		tallies = append(tallies, c.tally)
	}
	return tallies
}

// A client belongs to the goroutine that runs it.
type client struct {
	id       int
	protocol protocol
	random   *rand.Rand
	end      time.Time
	serial   int     // of the last call
	route    string  // of this session's next call
	calls    []*call // of this session
	tally    results.SoakClient
}

func newClient(seed uint64, id int, p protocol) *client {
	return &client{id: id, protocol: p, random: rand.New(rand.NewPCG(seed, uint64(id))), route: Routes[0]}
}

func (c *client) run(ctx context.Context, s Service, k kind) {
	for session := c.id; ; session++ {
		c.route, c.calls = Routes[session%len(Routes)], nil
		l, err := dial(ctx, s, c.protocol)
		if err == nil {
			err = k.session(c, l)
			l.close()
		}
		c.record(err)
		pause := k.pause/2 + time.Duration(c.random.Int64N(int64(k.pause)))
		if time.Until(c.end) < pause {
			return
		}
		select {
		case <-time.After(pause):
		case <-ctx.Done():
			return
		}
	}
}

func (c *client) record(err error) {
	for _, call := range c.calls {
		if call.answered {
			c.tally.Responses[call.route]++
		}
	}
	switch {
	case err == nil:
		c.tally.Sessions++
		return
	case errors.Is(err, errCrossed):
		c.tally.Crossed++
	default:
		c.tally.Failed++
	}
	if len(c.tally.Errors) < keptErrors {
		c.tally.Errors = append(c.tally.Errors, err.Error())
	}
}

// repeat makes up to n exchanges, with pauses that are far within IdleGrace.
func (c *client) repeat(l *link, n int, next func() []*call) error {
	for range n {
		if more, err := l.exchange(next()...); !more || time.Now().After(c.end) {
			return err
		}
		time.Sleep(time.Duration(c.upTo(40)) * time.Millisecond)
	}
	return nil
}

// upTo returns a number from 1 to n.
func (c *client) upTo(n int) int { return 1 + c.random.IntN(n) }

// avoid keeps the next call off a route.
func (c *client) avoid(route string) {
	for c.route == route {
		c.route = Routes[c.random.IntN(len(Routes))]
	}
}

// download returns a call whose response is about size bytes of its own token,
// which no other call has.
func (c *client) download(action Action, size int) *call {
	c.serial++
	token := fmt.Sprintf("<%04x-%09x>", c.id, c.serial)
	n := (size + tokenSize - 1) / tokenSize
	next := &call{
		route: c.route, path: fmt.Sprintf("/%s/%s?n=%d", c.route, action, n), token: token,
		status: http.StatusOK, response: bytes.Repeat([]byte(token), n),
	}
	c.calls = append(c.calls, next)
	return next
}

// upload is download with the response for a body.
func (c *client) upload(action Action, size int) *call {
	next := c.download(action, size)
	next.body = next.response
	return next
}

// several returns small calls, and moves to a random route after each.
func (c *client) several(n int) (calls []*call) {
	for range n {
		switch size := c.upTo(2000); c.random.IntN(4) {
		case 0:
			calls = append(calls, c.upload(Echo, size))
		case 1:
			calls = append(calls, c.download(Stream, size))
		default:
			calls = append(calls, c.download(Fill, size))
		}
		c.route = Routes[c.random.IntN(len(Routes))]
	}
	return calls
}
