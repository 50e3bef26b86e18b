package experiment

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/url"
	"os"
	"os/exec"
	"slices"
	"time"

	"github.com/briskhttp/brisk/lab/internal/load"
	"github.com/briskhttp/brisk/lab/internal/proc"
	"github.com/briskhttp/brisk/lab/internal/results"
	"github.com/briskhttp/brisk/lab/servers/work"
)

// startLimit is how long a server has to begin listening.
const startLimit = time.Minute

// An entrant is a running server in a case.
type entrant struct {
	Server
	group  *proc.Group
	plan   load.Plan
	driver load.Driver
	run    *results.Run

	total    *load.Result
	firstCPU map[int]time.Duration // by process, when the rounds began
	lastCPU  time.Duration
}

// start builds and starts a server, and returns once it is listening.
func (r *Runner) start(ctx context.Context, s Server, w workload, routes []*work.Route, cpus []int) (*entrant, error) {
	e := &entrant{Server: s, total: load.NewResult(), plan: load.Plan{URL: s.url, Targets: w.targets, HTTP2: w.http2}}
	command := s.command
	if s.url == nil {
		l, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		e.plan.URL = &url.URL{Scheme: "http", Host: l.Addr().String()}
		if w.secure {
			e.plan.URL.Scheme = "https"
		}
		command, err = r.builder.command(ctx, s, w, routes, e.plan.URL.Port())
		l.Close()
		if err != nil {
			return nil, err
		}
	} else if path := s.url.RequestURI(); path != "/" && len(w.targets) == 1 {
		e.plan.Targets = slices.Clone(w.targets)
		e.plan.Targets[0].Path = path
	}
	address := load.Address(e.plan.URL)
	if listening(address) {
		return nil, fmt.Errorf("something else is already listening on %s", address)
	}

	cmd := exec.Command(command[0], command[1:]...)
	cmd.Env = append(os.Environ(), "NODE_ENV=production")
	var err error
	e.group, err = proc.Start(cmd, cpus)
	if err != nil {
		return nil, err
	}
	for deadline := time.Now().Add(startLimit); err == nil && !listening(address); time.Sleep(10 * time.Millisecond) {
		err = cmp.Or(ctx.Err(), e.group.Ended())
		if err == nil && time.Now().After(deadline) {
			err = fmt.Errorf("it was not listening on %s after %v; its output:\n%s", address, startLimit, e.group.Output())
		}
	}
	if err != nil {
		e.group.Stop()
		return nil, err
	}
	e.run = &results.Run{Server: s.Name, URL: e.plan.URL.Scheme + "://" + e.plan.URL.Host + e.plan.Targets[0].Path}
	if routes[0].Type == work.JSONType {
		e.run.Codec = s.codec
	}
	return e, nil
}

func listening(address string) bool {
	c, err := net.DialTimeout("tcp", address, time.Second)
	if err == nil {
		c.Close()
	}
	return err == nil
}

// settle waits until the servers' processes have all started and fallen quiet.
// A prefork server listens as soon as its first worker does, and connections
// made then would all go to that one.
func settle(ctx context.Context, entrants []*entrant) {
	const step, limit = 50 * time.Millisecond, 5 * time.Second
	last := time.Duration(-step)
	for deadline := time.Now().Add(limit); time.Now().Before(deadline) && sleep(ctx, step); {
		var used time.Duration
		for _, e := range entrants {
			e.group.Refresh()
			used += e.cpu()
		}
		if used-last < step/20 {
			return
		}
		last = used
	}
}

func (e *entrant) cpu() (sum time.Duration) {
	for _, t := range e.group.CPU() {
		sum += t
	}
	return sum
}

// sleep reports whether it slept for all of d.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}

func (e *entrant) disconnect() {
	if e.driver != nil {
		e.driver.Close()
		e.driver = nil
	}
}
