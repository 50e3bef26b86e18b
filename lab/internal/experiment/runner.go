package experiment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/shirou/gopsutil/v4/cpu"
	"github.com/shirou/gopsutil/v4/host"
	"github.com/shirou/gopsutil/v4/mem"

	"github.com/briskhttp/brisk/lab/internal/load"
	"github.com/briskhttp/brisk/lab/internal/results"
)

// Options says what to run.
type Options struct {
	// Experiments names experiments, or single cases as "experiment/case". If
	// it is empty, all but the soak run.
	Experiments []string
	// Servers replaces each case's own list, unless it is empty.
	Servers []string
	// Own is the user's servers, which join every case.
	Own    []Server
	Driver string
	// Rounds is how many times each server is loaded in a case; 0 for the usual.
	Rounds int
	Quick  bool
	// Race builds the soak's servers with the race detector.
	Race bool
}

// maxRounds keeps a run bounded in time.
const maxRounds = 1000

// A Runner runs experiments.
type Runner struct {
	// Progress is told what is going on, and how many more steps are done.
	Progress func(doing string, steps int)
	// Finished is called with the results so far, after each case or benchmark.
	Finished func(*results.File) error

	Options
	experiments []Experiment
	servers     []Server // of Options.Servers
	builder     *builder
}

// NewRunner checks the options.
func NewRunner(o Options) (r *Runner, err error) {
	r = &Runner{Options: o}
	r.experiments, err = pickExperiments(o.Experiments)
	if err != nil {
		return nil, err
	}
	if o.Race && !slices.ContainsFunc(r.experiments, func(e Experiment) bool { return e.Name == soaking.Name }) {
		return nil, errors.New("--race is only for the soak: lab run soak --race")
	}
	drivers, err := pick("driver", slices.Sorted(maps.Keys(load.Drivers)), func(name string) string { return name }, []string{o.Driver})
	if err != nil {
		return nil, err
	}
	r.Driver = drivers[0]
	known := slices.Clone(Servers)
	for _, own := range o.Own {
		if slices.ContainsFunc(known, func(s Server) bool { return strings.EqualFold(s.Name, own.Name) }) {
			return nil, fmt.Errorf("there is already a server named %q", own.Name)
		}
		known = append(known, own)
	}
	r.servers, err = pick("server", known, Server.name, o.Servers)
	if err != nil {
		return nil, err
	}
	if o.Rounds < 0 || o.Rounds > maxRounds {
		return nil, fmt.Errorf("the number of rounds must be from 1 to %d", maxRounds)
	}
	return r, nil
}

func (s Server) name() string { return s.Name }

func pickExperiments(names []string) (picked []Experiment, err error) {
	if len(names) == 0 {
		return slices.DeleteFunc(slices.Clone(All), func(e Experiment) bool { return e.onlyIfNamed }), nil
	}
	for _, name := range names {
		name, caseName, one := strings.Cut(name, "/")
		found, err := pick("experiment", All, func(e Experiment) string { return e.Name }, []string{name})
		if err != nil {
			return nil, err
		}
		e := found[0]
		if one {
			e.cases, err = pick("case", e.cases, func(w workload) string { return w.name }, []string{caseName})
			if err != nil {
				return nil, err
			}
		}
		i := slices.IndexFunc(picked, func(p Experiment) bool { return p.Name == e.Name })
		if i < 0 {
			picked = append(picked, e)
			continue
		}
		for _, w := range e.cases {
			if !slices.Contains(picked[i].Cases(), w.name) {
				picked[i].cases = append(slices.Clip(picked[i].cases), w)
			}
		}
	}
	return picked, nil
}

// Cases returns the names of the experiment's cases.
func (e Experiment) Cases() (names []string) {
	for _, w := range e.cases {
		names = append(names, w.name)
	}
	return names
}

// rounds returns how often, and for how long, each server is loaded. Outside
// tools start afresh each time, so they get fewer and longer slices.
func (r *Runner) rounds(w workload) (count int, slice time.Duration) {
	if l := w.fairness; l != nil {
		if r.Quick {
			return cmp.Or(r.Rounds, results.FewestRounds), l.Turn / 5
		}
		return cmp.Or(r.Rounds, l.Rounds), l.Turn
	}
	count, slice = 40, 100*time.Millisecond
	if w.http2 {
		count, slice = 20, 300*time.Millisecond
	} else if r.Driver != "builtin" {
		count, slice = 10, time.Second
	} else if w.rounds > 0 {
		count = w.rounds
	}
	if r.Quick {
		count = max(count/4, results.FewestRounds)
	}
	if w.idle {
		return 1, 0
	}
	return cmp.Or(r.Rounds, count), max(slice, w.slice)
}

// Steps returns how many steps Progress will be told of.
func (r *Runner) Steps() (n int) {
	for _, e := range r.experiments {
		for _, w := range e.cases {
			count, _ := r.rounds(w)
			n += count
		}
		if e.benchmark != "" {
			n += r.repeats()
		}
		if e.measure != nil {
			n++
		}
	}
	return n
}

// Run runs the experiments. If ctx ends, it stops every server and returns the
// results that were finished.
func (r *Runner) Run(ctx context.Context) (_ *results.File, err error) {
	r.builder, err = newBuilder(ctx)
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(r.builder.dir)
	file := &results.File{
		Format: results.Format, Started: time.Now().UTC().Truncate(time.Second), Command: os.Args[1:],
		Driver: r.Driver, Machine: machine(), Versions: r.builder.versions,
	}
	err = r.runAll(ctx, file)
	if ctx.Err() != nil {
		file.Interrupted, err = true, nil
	}
	return file, err
}

func (r *Runner) runAll(ctx context.Context, file *results.File) error {
	for _, e := range r.experiments {
		out := &results.Experiment{Name: e.Name, About: e.About}
		save := func() error {
			if !slices.Contains(file.Experiments, out) {
				file.Experiments = append(file.Experiments, out)
			}
			out.Findings = e.findings(out)
			return r.Finished(file)
		}
		for _, w := range e.cases {
			c, err := r.runCase(ctx, e.Name+"/"+w.name, w)
			if err != nil {
				return err
			}
			out.Cases = append(out.Cases, c)
			if err := save(); err != nil {
				return err
			}
		}
		if e.measure != nil {
			r.Progress(e.Name, 0)
			if err := e.measure(r, ctx, out); err != nil {
				return err
			}
			r.Progress(e.Name, 1)
			if err := save(); err != nil {
				return err
			}
		}
		if e.benchmark != "" {
			var err error
			out.Benchmarks, err = r.runBenchmark(ctx, e)
			if err == nil {
				err = save()
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// machine leaves out what the system will not tell.
func machine() results.Machine {
	m := results.Machine{System: runtime.GOOS + "/" + runtime.GOARCH, Cores: runtime.NumCPU()}
	m.Kernel, _ = host.KernelVersion()
	if cpus, _ := cpu.Info(); len(cpus) > 0 {
		m.CPU = cpus[0].ModelName
	}
	if memory, err := mem.VirtualMemory(); err == nil {
		m.Memory = int64(memory.Total) >> 28 << 28 // the exact figure varies from boot to boot
	}
	return m
}
