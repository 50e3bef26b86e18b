package experiment

import (
	"context"
	"errors"
	"runtime"
	"syscall"
	"time"

	"github.com/briskhttp/brisk/lab/internal/results"
	"github.com/briskhttp/brisk/lab/internal/soak"
)

var soaking = Experiment{
	Name: "soak", About: "ten minutes of every kind of client, with and without reloads; runs only if named",
	measure: (*Runner).soak, onlyIfNamed: true, findings: soakFindings,
}

const (
	soakSeed = 1
	// settleLimit is how long a process has, after the last client, to let go.
	settleLimit = 20 * time.Second
)

// soak sends one mix to a prefork service that keeps reloading and, since a
// reload would hide a leak, to one process that never does. A supervisor has
// one port, so the service is two: one for clear text and one for TLS.
func (r *Runner) soak(ctx context.Context, out *results.Experiment) error {
	if runtime.GOOS != "linux" {
		return errors.New("the soak runs only on Linux")
	}
	result := &results.Soak{Duration: 10 * time.Minute, Seed: soakSeed, Race: r.Race, Processes: []results.SoakProcess{
		{Name: "the long-lived server"}, {Name: "the clear-text supervisor", Supervisor: true}, {Name: "the TLS supervisor", Supervisor: true},
	}}
	reloadEvery := 5 * time.Second
	if r.Quick {
		result.Duration, reloadEvery = 3*time.Second, 700*time.Millisecond
	}
	var subjects []*subject
	for i, listeners := range [][]string{{"clear", "tls"}, {"clear"}, {"tls"}} {
		p, workers := &result.Processes[i], 0
		if p.Supervisor {
			workers = 2
		}
		s, err := r.startSubject(ctx, r.Race, workers, listeners...)
		if err != nil {
			return err
		}
		defer s.Stop()
		subjects = append(subjects, s)
		p.Before, err = s.steadyVitals(ctx)
		if err != nil {
			return err
		}
	}

	mixed := make(chan []results.SoakClient)
	go func() {
		mixed <- soak.Mix(ctx, soakSeed, result.Duration,
			soak.Service{Name: "long-lived", Clear: subjects[0].addresses["clear"], TLS: subjects[0].addresses["tls"]},
			soak.Service{Name: "reloaded", Clear: subjects[1].addresses["clear"], TLS: subjects[2].addresses["tls"]})
	}()
	for tick := time.Tick(reloadEvery); result.Clients == nil; {
		select {
		case result.Clients = <-mixed:
		case <-tick:
			for _, s := range subjects[1:] {
				s.process.Signal(syscall.SIGHUP) // if it has ended, its vitals will say so
			}
		}
	}

	deadline := time.Now().Add(settleLimit)
	for i, s := range subjects {
		p := &result.Processes[i]
		var err error
		for {
			p.After, err = s.vitals(ctx)
			if err != nil || letGo(*p, r.Race) || time.Now().After(deadline) || !sleep(ctx, 200*time.Millisecond) {
				break
			}
		}
		p.Trouble, p.Races = s.Output(), s.races()
		if err != nil {
			p.Trouble = err.Error()
		}
	}
	out.Soak = result
	return ctx.Err()
}

// steadyVitals waits until two readings agree, since a supervisor listens
// before it has started its workers.
func (s *subject) steadyVitals(ctx context.Context) (last results.Vitals, err error) {
	for range 50 {
		v, err := s.vitals(ctx)
		if err != nil || v.Goroutines == last.Goroutines && v.Descriptors == last.Descriptors {
			return v, err
		}
		last = v
		sleep(ctx, 100*time.Millisecond)
	}
	return last, errors.New("the soak server never fell quiet after its start")
}
