package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"time"

	"github.com/briskhttp/brisk/lab/internal/fairness"
	"github.com/briskhttp/brisk/lab/internal/load"
	"github.com/briskhttp/brisk/lab/internal/proc"
	"github.com/briskhttp/brisk/lab/internal/results"
	"github.com/briskhttp/brisk/lab/servers/work"
)

// requestTimeout is how long a response may take before it counts as an error.
const requestTimeout = 5 * time.Second

// A trial is one case being measured. All its servers run at once, on the same
// CPUs, and take turns at short slices of load, so that each round finds the
// machine in much the same state for all of them.
type trial struct {
	*Runner
	title    string
	w        workload
	out      *results.Case
	entrants []*entrant
	backend  *entrant // nil unless the case needs one
	began    time.Time

	serverCPUs, loadCPUs []int
}

func (r *Runner) runCase(ctx context.Context, title string, w workload) (*results.Case, error) {
	routes := w.routes()
	t := &trial{Runner: r, title: title, w: w, out: &results.Case{
		Name: w.name, Work: w.work, Connections: w.connections, Pipeline: max(w.pipeline, 1),
		Rate: w.rate, Delay: routes[0].Delay, Idle: w.idle, HTTP2: w.http2, Background: w.background.describe(),
	}}
	if l := w.fairness; l != nil {
		_, turn := r.rounds(w)
		t.out.Work, t.out.Fairness = l.Work(turn), &results.Fairness{Timed: l.Timed, Processors: l.Processors}
	}
	t.place()
	if err := t.startBackend(ctx); err != nil {
		return nil, fmt.Errorf("%s: %w", title, err)
	}
	defer t.stopBackend()
	defer func() {
		for _, e := range t.entrants {
			e.disconnect()
			e.group.Stop()
		}
	}()
	t.startAll(ctx, routes)
	settle(ctx, t.entrants)
	t.admit(ctx, routes)

	t.began = time.Now()
	measure := t.measureLoad
	if w.idle {
		measure = t.measureIdle
	}
	err := measure(ctx)
	if errors.Is(err, load.ErrUnsupported) {
		t.out.Skipped = append(t.out.Skipped, err.Error())
		return t.out, nil
	}
	err = cmp.Or(ctx.Err(), err)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", title, err)
	}
	for _, e := range t.entrants {
		e.run.Latency, e.run.Errors = results.LatencyOf(e.total.Latency), e.total.Errors
		t.out.Runs = append(t.out.Runs, e.run)
	}
	t.out.Baseline = w.servers[0]
	if t.out.Run(t.out.Baseline) == nil && len(t.out.Runs) > 0 {
		t.out.Baseline = t.out.Runs[0].Server
	}
	t.out.Notes = append(t.out.Notes, Check(t.out)...)
	return t.out, nil
}

// place gives the servers one CPU, or one for each of a fairness load's
// processors, and the load the others. If none would be left, they share them all.
func (t *trial) place() {
	cpus, cores := proc.CPUs(), 1
	if t.w.fairness != nil {
		cores = t.w.fairness.Processors
	}
	t.out.ServerCores, t.out.LoadThreads = runtime.NumCPU(), max(1, runtime.NumCPU()/2)
	t.out.Pinned = len(cpus) > cores && !t.w.allCores
	if t.out.Pinned {
		t.serverCPUs, t.loadCPUs = cpus[:cores], cpus[cores:]
		t.out.ServerCores, t.out.LoadThreads = cores, min(len(t.loadCPUs), 4)
	}
	t.out.LoadThreads = min(t.out.LoadThreads, t.w.connections)
}

func (t *trial) fault(check, server string, err error) {
	t.out.Notes = append(t.out.Notes, results.Note{Check: check, Server: server, Text: err.Error(), Fault: true})
}

func (t *trial) startAll(ctx context.Context, routes []*work.Route) {
	servers := slices.Clone(t.servers)
	if len(servers) == 0 {
		servers, _ = pick("server", Servers, Server.name, t.w.servers) // a test checks the names
	}
	for _, own := range t.Own {
		if !slices.ContainsFunc(servers, func(s Server) bool { return s.Name == own.Name }) {
			servers = append(servers, own)
		}
	}
	for _, s := range servers {
		t.Progress(t.title+": starting "+s.Name, 0)
		if why := s.unavailable(t.w); why != "" {
			t.out.Skipped = append(t.out.Skipped, s.Name+": "+why)
		} else if e, err := t.start(ctx, t.attached(s), t.w, routes, t.serverCPUs); err != nil {
			t.fault("start", s.Name, err)
		} else {
			t.entrants = append(t.entrants, e)
		}
	}
}

// keep stops the entrants for which test fails, and records why.
func (t *trial) keep(check string, test func(*entrant) error) {
	t.entrants = slices.DeleteFunc(t.entrants, func(e *entrant) bool {
		err := test(e)
		if err != nil {
			t.fault(check, e.Name, fmt.Errorf("not timed: %w", err))
			e.disconnect()
			e.group.Stop()
		}
		return err != nil
	})
}

// admit keeps the servers whose responses are equal. Where only the user's
// servers take part, the first of them says what the responses are.
func (t *trial) admit(ctx context.Context, routes []*work.Route) {
	if len(t.entrants) > 0 && len(routes) == 1 && len(routes[0].Bodies) == 1 &&
		!slices.ContainsFunc(t.entrants, func(e *entrant) bool { return e.url == nil }) {
		first := t.entrants[0].plan
		if response, err := fetch(ctx, first, first.Targets[0]); err == nil {
			routes = []*work.Route{response}
		}
	}
	t.keep("replies", func(e *entrant) error {
		e.run.BodyBytes = bodyBytes(t.w.targets, routes)
		e.plan.Connections, e.plan.Threads, e.plan.CPUs = t.out.Connections, t.out.LoadThreads, t.loadCPUs
		e.plan.Pipeline, e.plan.Rate, e.plan.Timeout = t.out.Pipeline, t.out.Rate, requestTimeout
		return cmp.Or(checkResponses(ctx, e.plan, routes), t.checkBackground(ctx, e))
	})
}

// sample records a server's resident memory and returns it.
func (t *trial) sample(e *entrant) int64 {
	bytes := e.group.Resident()
	e.run.Memory.Samples = append(e.run.Memory.Samples, results.MemorySample{At: time.Since(t.began), Bytes: bytes})
	return bytes
}

func (t *trial) measureLoad(ctx context.Context) (err error) {
	rounds, slice := t.rounds(t.w)
	open := load.Drivers[t.Driver]
	if t.w.fairness != nil {
		open = t.openFairness
	} else if t.w.http2 {
		open = load.NewH2load
	} else if t.w.background != nil {
		open = t.openBoth
	} else if t.w.role == calls {
		open = load.NewRemote
	}
	for _, e := range t.entrants {
		e.run.Memory.Before = t.sample(e)
	}
	if err := t.findRate(ctx, open); err != nil {
		return err
	}
	for _, e := range t.entrants {
		t.Progress(t.title+": warming "+e.Name, 0)
		e.driver, err = open(ctx, e.plan)
		if err != nil {
			return cmp.Or(e.group.Ended(), err)
		}
		warmUp := 300 * time.Millisecond
		if e.script != "" || e.url != nil {
			warmUp *= 5 // it may have a compiler to warm
		} else if t.w.fairness != nil {
			warmUp = min(warmUp, slice)
		}
		_, err = e.driver.Run(ctx, warmUp)
		if err != nil {
			return err
		}
		e.group.Refresh()
	}
	for _, e := range t.entrants {
		e.firstCPU, e.lastCPU = e.group.CPU(), e.cpu()
	}
	for round := 0; round < rounds && ctx.Err() == nil; round++ {
		// Each round starts with another server, so that none is always first.
		for i := range t.entrants {
			if err := t.slice(ctx, t.entrants[(round+i)%len(t.entrants)], slice); err != nil {
				return err
			}
		}
		t.keep("start", func(e *entrant) error { return e.group.Ended() })
		t.Progress(t.title, 1)
	}
	for _, e := range t.entrants {
		e.countWorkers()
		e.disconnect()
	}
	if t.w.fairness == nil {
		t.coolDown(ctx)
	}
	return nil
}

func (t *trial) slice(ctx context.Context, e *entrant, d time.Duration) error {
	result, err := e.driver.Run(ctx, d)
	if err != nil {
		return cmp.Or(e.group.Ended(), err)
	}
	// The clock of a running thread lags. Whatever a server does between its
	// slices, such as collecting garbage, counts toward the next.
	time.Sleep(time.Millisecond)
	cpu := e.cpu()
	e.run.Rounds = append(e.run.Rounds, results.Round{
		Requests: result.Requests, Missed: result.Missed, Bytes: result.Bytes,
		Wall: result.Wall, ServerCPU: cpu - e.lastCPU, LoadCPU: result.CPU,
	})
	switch driver := e.driver.(type) {
	case *twoLoads:
		driver.record(e.run)
	case *fairness.Driver:
		e.run.Turns = append(e.run.Turns, driver.Last())
		if len(result.Errors) > 0 {
			settle(ctx, []*entrant{e}) // handlers that lost their clients may still be computing
		}
	}
	e.lastCPU = cpu
	e.total.Add(result)
	e.run.Memory.Under = max(e.run.Memory.Under, t.sample(e))
	return nil
}

// countWorkers credits each process with the requests of the connections it holds.
func (e *entrant) countWorkers() {
	cpu, workers := e.group.CPU(), e.group.Workers()
	for _, pid := range slices.Sorted(maps.Keys(workers)) {
		w := results.Worker{PID: pid, CPU: cpu[pid] - e.firstCPU[pid]}
		for _, port := range workers[pid] {
			w.Requests += e.total.ByPort[port]
		}
		if len(workers) == 1 {
			w.Requests = e.total.Requests + e.run.BackgroundTotal().Requests
		} else if e.run.Background != nil {
			w.Requests = -1 // the background's are not counted by port
		} else if len(e.total.ByPort) == 0 || len(e.total.ByPort) > 2*e.plan.Connections {
			w.Requests = -1 // the connections that did the work are gone
		}
		e.run.Workers = append(e.run.Workers, w)
	}
}

// coolDown follows the servers' memory for a while after the load has left.
func (t *trial) coolDown(ctx context.Context) {
	steps := 10
	if t.Quick {
		steps = 2
	}
	for ; steps > 0 && len(t.entrants) > 0 && sleep(ctx, 200*time.Millisecond); steps-- {
		for _, e := range t.entrants {
			e.run.Memory.After = t.sample(e)
		}
	}
}

// measureIdle takes one server at a time, to stay within the limit on descriptors.
func (t *trial) measureIdle(ctx context.Context) error {
	if t.Driver != "builtin" {
		return fmt.Errorf("%w hold idle connections", load.ErrUnsupported)
	}
	t.keep("start", func(e *entrant) (err error) {
		t.Progress(t.title+": "+e.Name, 0)
		e.run.Memory.Before = t.sample(e)
		e.driver, err = load.NewGenerator(ctx, e.plan)
		if err != nil {
			return err
		}
		defer e.disconnect()
		e.total, err = e.driver.Run(ctx, 0)
		if err == nil && sleep(ctx, 500*time.Millisecond) {
			e.run.Memory.Under = t.sample(e)
		}
		return err
	})
	t.coolDown(ctx)
	t.Progress(t.title, 1)
	return nil
}
