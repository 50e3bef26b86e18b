package load

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"math"
	"net"
	"slices"
	"time"
)

// sweepEvery is how often a loop looks for timeouts and reconnects after failures.
const sweepEvery = 50 * time.Millisecond

// sockets is how a loop reaches its connections, which it knows by number.
type sockets interface {
	// add takes over c, and makes a TLS handshake on it if config is not nil.
	add(id int, c *net.TCPConn, config *tls.Config) error
	// send writes p, or keeps it to write later.
	send(id int, p []byte) error
	// wait passes what has arrived to got, waiting for at most d.
	wait(d time.Duration, got func(id int, data []byte, err error))
	drop(id int)
	shut()
}

// A loop is one thread of the generator. Its times count from start.
type loop struct {
	*generator
	sockets sockets
	conns   []conn
	next    int // the place in the mix
	batch   []byte

	result   *Result
	start    time.Time
	end      time.Duration
	free     []int // connections with nothing outstanding, oldest first
	inFlight int   // connections with something
}

type conn struct {
	scanner
	open      bool
	port      int
	place     int // in the mix, of the request whose response comes next
	awaited   int
	due, sent time.Duration
	answered  int64
}

func (l *loop) connect(ctx context.Context, id int) error {
	c, err := l.dial(ctx)
	if err != nil {
		return err
	}
	port := c.LocalAddr().(*net.TCPAddr).Port
	if err := l.sockets.add(id, c, l.tlsConfig()); err != nil {
		return err
	}
	l.conns[id] = conn{open: true, port: port}
	return nil
}

// run is the thread'th loop's share of a run. Even if d is zero, a closed loop
// sends once on each connection.
func (l *loop) run(ctx context.Context, d time.Duration, thread int) {
	got := func(id int, data []byte, err error) { l.received(ctx, id, data, err) }
	l.end, l.free = 0, l.free[:0]
	l.sockets.wait(0, got) // the server may have closed idle connections
	l.free = l.free[:0]
	for id := range l.conns {
		if l.conns[id].open || l.reconnect(ctx, id) {
			l.free = append(l.free, id)
		}
	}
	l.start, l.end = time.Now(), d

	// In an open loop, the threads take turns at the batches that fall due.
	gap := float64(time.Second) * float64(l.plan.Pipeline) / l.plan.Rate
	turn := float64(thread)
	for sweep, first := sweepEvery, true; ; first = false {
		now, pause := time.Since(l.start), sweepEvery
		if now >= sweep {
			sweep = now + sweepEvery
			l.sweep(ctx, now)
		}
		for len(l.free) > 0 && (now < l.end || first) {
			due := now
			if l.plan.Rate > 0 {
				due = time.Duration(min(turn*gap, float64(l.end)))
				if due > now || due == l.end {
					pause = min(pause, due-now)
					break
				}
				turn += float64(l.plan.Threads)
			}
			id := l.free[0]
			l.free = l.free[1:]
			l.send(id, due, time.Since(l.start))
		}
		if now >= l.end && l.inFlight == 0 {
			break
		}
		l.sockets.wait(pause, got)
	}
	if l.plan.Rate > 0 {
		unsent := math.Ceil((float64(l.end)/gap - turn) / float64(l.plan.Threads))
		l.result.Missed = int64(max(unsent, 0)) * int64(l.plan.Pipeline)
	}
	for id := range l.conns {
		l.tally(&l.conns[id])
	}
}

func (l *loop) tally(c *conn) {
	if c.answered > 0 {
		l.result.ByPort[c.port] += c.answered
		c.answered = 0
	}
}

// send writes a batch that fell due at due; in a closed loop that is now.
func (l *loop) send(id int, due, now time.Duration) {
	c := &l.conns[id]
	if l.plan.Rate == 0 {
		due = now
	}
	c.place, c.awaited, c.due, c.sent = l.next, l.plan.Pipeline, due, now
	l.inFlight++
	batch := l.wire[l.order[l.next%len(l.order)]]
	if l.plan.Pipeline > 1 {
		l.batch = l.batch[:0]
		for i := range l.plan.Pipeline {
			l.batch = append(l.batch, l.wire[l.order[(l.next+i)%len(l.order)]]...)
		}
		batch = l.batch
	}
	l.next += l.plan.Pipeline
	if err := l.sockets.send(id, batch); err != nil {
		l.drop(id, "write")
	}
}

func (l *loop) received(ctx context.Context, id int, data []byte, err error) {
	c, now := &l.conns[id], time.Since(l.start)
	l.result.Bytes += int64(len(data))
	for len(data) > 0 {
		var done bool
		var fault error
		data, done, fault = c.scan(data, l.head[l.order[c.place%len(l.order)]])
		if fault != nil || c.awaited == 0 {
			l.drop(id, errMalformed.Error())
			return
		}
		if done {
			l.count(c, now)
			if c.close {
				err = io.EOF
				break
			}
			if c.awaited == 0 && len(data) == 0 && err == nil {
				l.rest(id, now)
			}
		}
	}
	if err == nil {
		return
	}
	if err == io.EOF && c.state == untilClose {
		l.count(c, now)
	}
	// A close with nothing outstanding is the server's right.
	if c.awaited > 0 {
		l.drop(id, "read")
		return
	}
	l.drop(id, "")
	if now < l.end && l.reconnect(ctx, id) {
		l.rest(id, time.Since(l.start))
	}
}

func (l *loop) count(c *conn, now time.Duration) {
	l.result.Requests++
	l.result.Record(now-c.due, 1)
	if c.status >= 400 {
		l.result.Errors[fmt.Sprint("status ", c.status)]++
	}
	c.answered++
	c.place++
	c.awaited--
	if c.awaited == 0 {
		l.inFlight--
	}
}

// rest finds work for a connection that has nothing outstanding.
func (l *loop) rest(id int, now time.Duration) {
	if l.plan.Rate == 0 && now < l.end {
		l.send(id, now, now)
	} else {
		l.free = append(l.free, id)
	}
}

// drop closes a connection, and counts what it had outstanding as errors of a kind.
func (l *loop) drop(id int, kind string) {
	c := &l.conns[id]
	if kind != "" {
		l.result.Errors[kind] += int64(max(c.awaited, 1))
	}
	if c.awaited > 0 {
		l.inFlight--
	} else if i := slices.Index(l.free, id); i >= 0 {
		l.free = slices.Delete(l.free, i, i+1)
	}
	l.tally(c)
	*c = conn{}
	l.sockets.drop(id)
}

func (l *loop) reconnect(ctx context.Context, id int) bool {
	err := l.connect(ctx, id)
	if err != nil && ctx.Err() == nil {
		l.result.Errors["connect"]++
	}
	return err == nil
}

func (l *loop) sweep(ctx context.Context, now time.Duration) {
	if ctx.Err() != nil {
		l.end = min(l.end, now)
	}
	reachable := true
	for id := range l.conns {
		switch c := &l.conns[id]; {
		case c.awaited > 0 && now-c.sent > l.plan.Timeout:
			l.drop(id, "timeout")
		case c.awaited > 0 && ctx.Err() != nil:
			l.drop(id, "")
		case !c.open && reachable && time.Since(l.start) < l.end:
			reachable = l.reconnect(ctx, id)
			if reachable {
				l.free = append(l.free, id)
			}
		}
	}
}
