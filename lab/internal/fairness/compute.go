package fairness

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/briskhttp/brisk/lab/internal/burn"
	"github.com/briskhttp/brisk/lab/internal/load"
)

// This file has the HTTP/1 loads that time trivial requests beside handlers
// that compute. The lab's generators send them.

const (
	// probes is how many trivial requests fall due in a turn, at even intervals.
	// Each has a connection to itself, so none waits for another's response.
	probes = 100
	// idleSpell lets the server accept a crowd's connections and fall asleep.
	idleSpell = 100 * ms
	// headStart is how long the crowds run before and after the trivial requests.
	headStart = 20 * ms
)

// A crowd is the connections of one kind of other request.
type crowd struct {
	path        string
	connections int
	rate        float64 // of them all; zero for a closed loop
	once        bool    // each connection sends one request

	generator load.Driver // set by gather
}

func longComputation(d time.Duration) time.Duration { return d * 3 / 2 }

func (d *Driver) afterIdle(ctx context.Context, t *turn) error {
	return d.beside(ctx, t, crowd{path: computeFor(longComputation(t.length)), connections: d.load.Processors, once: true})
}

func (d *Driver) mixed(ctx context.Context, t *turn) error {
	return d.beside(ctx, t,
		crowd{path: computeFor(200 * ms), connections: 2},
		crowd{path: computeFor(300 * time.Microsecond), connections: 500, rate: 1000})
}

// queueLength is how many requests of 25 ms keep two processors busy for d.
func queueLength(d time.Duration) int { return int(2 * d / (25 * ms)) }

func (d *Driver) queue(ctx context.Context, t *turn) error {
	return d.beside(ctx, t, crowd{path: computeFor(25 * ms), connections: queueLength(t.length), once: true})
}

// background gives the job the length of the turn. The servers share a core, so
// it must end by itself, even in a server that has stopped answering.
func (d *Driver) background(ctx context.Context, t *turn) error {
	crowds, err := d.gather(ctx, crowd{path: computeFor(100 * time.Microsecond), connections: 200})
	if err != nil {
		return err
	}
	defer closeAll(crowds)
	var starting sync.WaitGroup // the load does not wait for a response that the job holds up
	starting.Go(func() {
		_, err := d.call(ctx, &d.control, with(StartJob, int64(t.length+3*headStart)), nil)
		t.fail(err)
	})
	time.Sleep(headStart)
	err = d.probeBeside(ctx, t, crowds)
	starting.Wait()
	steps, jobErr := d.call(ctx, &d.control, AwaitJob, nil)
	t.Job = burn.Duration(steps)
	return errors.Join(err, jobErr)
}

func (d *Driver) connect(ctx context.Context, c crowd) (load.Driver, error) {
	return load.NewGenerator(ctx, load.Plan{
		URL: d.plan.URL, CPUs: d.plan.CPUs, Targets: []load.Target{{Method: http.MethodGet, Path: c.path}},
		Connections: c.connections, Threads: 1, Pipeline: 1, Rate: c.rate, Timeout: patience,
	})
}

// beside sends the trivial requests while the crowds send theirs.
func (d *Driver) beside(ctx context.Context, t *turn, crowds ...crowd) error {
	crowds, err := d.gather(ctx, crowds...)
	if err != nil {
		return err
	}
	defer closeAll(crowds)
	return d.probeBeside(ctx, t, crowds)
}

// gather connects the crowds and the prober, and leaves the server idle for a spell.
func (d *Driver) gather(ctx context.Context, crowds ...crowd) (connected []crowd, err error) {
	if err := d.connectProber(ctx); err != nil {
		return nil, err
	}
	for _, c := range crowds {
		c.generator, err = d.connect(ctx, c)
		if err != nil {
			closeAll(connected)
			return nil, err
		}
		connected = append(connected, c)
	}
	time.Sleep(idleSpell)
	return connected, nil
}

func closeAll(crowds []crowd) {
	for _, c := range crowds {
		c.generator.Close()
	}
}

func (d *Driver) probeBeside(ctx context.Context, t *turn, crowds []crowd) error {
	var running sync.WaitGroup
	defer running.Wait()
	for _, c := range crowds {
		length := t.length + 2*headStart
		if c.once {
			length = 0
		}
		running.Go(func() { t.addCrowd(c.generator.Run(ctx, length)) })
	}
	time.Sleep(headStart)
	return d.probe(ctx, t)
}

func (d *Driver) connectProber(ctx context.Context) (err error) {
	if d.prober == nil {
		d.prober, err = d.connect(ctx, crowd{path: ping, connections: probes, rate: probes / d.length.Seconds()})
	}
	return err
}

// probe sends the turn's trivial requests, after connectProber.
func (d *Driver) probe(ctx context.Context, t *turn) error {
	result, err := d.prober.Run(ctx, t.length)
	if err != nil {
		return err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.result.Add(result)
	return nil
}

// addCrowd counts a generator's result as other load.
func (t *turn) addCrowd(result *load.Result, err error) {
	if err != nil {
		t.fail(err)
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.Others, t.Wall = t.Others+result.Requests, max(t.Wall, result.Wall)
	for kind, n := range result.Errors {
		t.result.Errors["other load: "+kind] += n
	}
}
