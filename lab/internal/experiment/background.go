package experiment

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/briskhttp/brisk/lab/internal/load"
	"github.com/briskhttp/brisk/lab/internal/results"
)

// A background is a closed loop of other requests, which a second generator
// sends to a server during each of its slices.
type background struct {
	work        string
	targets     []load.Target
	connections int
	sheds       bool // a 503 is expected, and is no error
}

// overlap is how long the background runs before and after the foreground, so
// that every measured request meets it in full flow.
const overlap = 20 * time.Millisecond

// shedKind is what the generator calls a 503.
const shedKind = "status 503"

// describe returns what the results say of b, which may be nil.
func (b *background) describe() *results.Background {
	if b == nil {
		return nil
	}
	return &results.Background{Work: b.work, Connections: b.connections, Sheds: b.sheds}
}

// plan returns b's plan for the server that the foreground's is for.
func (b *background) plan(p load.Plan) load.Plan {
	p.Targets, p.Connections, p.Threads, p.Pipeline, p.Rate = b.targets, b.connections, min(p.Threads, b.connections), 1, 0
	return p
}

// checkBackground is checkResponses for the case's background, if it has one.
func (t *trial) checkBackground(ctx context.Context, e *entrant) error {
	b := t.w.background
	if b == nil {
		return nil
	}
	return checkResponses(ctx, b.plan(e.plan), workload{targets: b.targets, catalog: t.w.catalog}.routes())
}

// A twoLoads is a Driver whose results are those of the foreground, apart from
// the errors, which are those of both.
type twoLoads struct {
	front, back load.Driver
	sheds       bool
	last        results.BackgroundRound
}

// openBoth opens the foreground of a plan and the case's background.
func (t *trial) openBoth(ctx context.Context, plan load.Plan) (load.Driver, error) {
	if t.Driver != "builtin" {
		return nil, fmt.Errorf("%w keep time with a background load", load.ErrUnsupported)
	}
	front, err := load.NewGenerator(ctx, plan)
	if err != nil {
		return nil, err
	}
	back, err := load.NewGenerator(ctx, t.w.background.plan(plan))
	if err != nil {
		front.Close()
		return nil, err
	}
	return &twoLoads{front: front, back: back, sheds: t.w.background.sheds}, nil
}

func (l *twoLoads) Run(ctx context.Context, d time.Duration) (*load.Result, error) {
	var back *load.Result
	var backErr error
	var group sync.WaitGroup
	group.Go(func() { back, backErr = l.back.Run(ctx, d+2*overlap) })
	sleep(ctx, overlap)
	front, err := l.front.Run(ctx, d)
	group.Wait()
	err = cmp.Or(err, backErr)
	if err != nil {
		return nil, err
	}
	l.last = results.BackgroundRound{Requests: back.Requests, Wall: back.Wall, LoadCPU: back.CPU}
	for kind, n := range back.Errors {
		if l.sheds && kind == shedKind {
			l.last.Shed = n
		} else {
			front.Errors["background "+kind] += n
		}
	}
	return front, nil
}

func (l *twoLoads) Close() {
	l.front.Close()
	l.back.Close()
}

// record adds the last background round to r, and moves the CPU times of r's
// last round there: they cannot be split between the two loads.
func (l *twoLoads) record(r *results.Run) {
	round := &r.Rounds[len(r.Rounds)-1]
	l.last.ServerCPU, round.ServerCPU, round.LoadCPU = round.ServerCPU, 0, 0
	r.Background = append(r.Background, l.last)
}
