package load

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/briskhttp/brisk/lab/internal/proc"
)

// A generator is the built-in Driver. Its connections stay open between runs.
type generator struct {
	plan    Plan
	address *net.TCPAddr
	wire    [][]byte // of each target
	head    []bool   // whether each target is a HEAD
	order   []int
	loops   []*loop
}

// NewGenerator opens the connections of a plan.
func NewGenerator(ctx context.Context, plan Plan) (Driver, error) {
	return newGenerator(ctx, plan, newSockets)
}

func newGenerator(ctx context.Context, plan Plan, newSockets func(int) (sockets, error)) (_ Driver, err error) {
	if err := plan.check(); err != nil {
		return nil, err
	}
	g := &generator{plan: plan, order: plan.mix()}
	defer func() {
		if err != nil {
			g.Close()
		}
	}()
	g.wire, err = plan.encode()
	if err != nil {
		return nil, err
	}
	for _, t := range plan.Targets {
		g.head = append(g.head, t.Method == http.MethodHead)
	}
	for i := range plan.Threads {
		l := &loop{generator: g, next: i, conns: make([]conn, (plan.Connections+i)/plan.Threads)}
		l.sockets, err = newSockets(len(l.conns))
		if err != nil {
			return nil, err
		}
		g.loops = append(g.loops, l)
		for id := range l.conns {
			if err := l.connect(ctx, id); err != nil {
				return nil, fmt.Errorf("cannot connect to %s: %w", plan.URL.Host, err)
			}
		}
	}
	return g, nil
}

// dial connects. After the first time it uses the address that worked, so that
// no look-up is timed.
func (g *generator) dial(ctx context.Context) (*net.TCPConn, error) {
	address := Address(g.plan.URL)
	if g.address != nil {
		address = g.address.String()
	}
	c, err := (&net.Dialer{Timeout: g.plan.Timeout, KeepAlive: -1}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	if g.address == nil {
		g.address = c.RemoteAddr().(*net.TCPAddr)
	}
	return c.(*net.TCPConn), c.SetDeadline(time.Now().Add(g.plan.Timeout))
}

// tlsConfig returns nil for plain HTTP. Like wrk, the lab checks no certificate.
func (g *generator) tlsConfig() *tls.Config {
	if g.plan.URL.Scheme != "https" {
		return nil
	}
	return &tls.Config{ServerName: g.plan.URL.Hostname(), InsecureSkipVerify: true}
}

func (g *generator) Run(ctx context.Context, d time.Duration) (*Result, error) {
	for _, l := range g.loops {
		l.result = NewResult()
	}
	var group sync.WaitGroup
	cpu, start := proc.CPUTime(os.Getpid()), time.Now()
	for i, l := range g.loops {
		group.Go(func() { proc.Pinned(g.plan.CPUs, func() { l.run(ctx, d, i) }) })
	}
	group.Wait()
	wall, cpu := time.Since(start), proc.CPUTime(os.Getpid())-cpu
	total := g.loops[0].result
	for _, l := range g.loops[1:] {
		total.Add(l.result)
	}
	total.Wall, total.CPU = wall, cpu
	return total, nil
}

func (g *generator) Close() {
	for _, l := range g.loops {
		l.sockets.shut()
	}
}
