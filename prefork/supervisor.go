//go:build unix

package prefork

import (
	"cmp"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/briskhttp/brisk/internal/server"
	"github.com/briskhttp/brisk/internal/tally"
	"github.com/briskhttp/brisk/internal/workerstate"
	"github.com/briskhttp/brisk/store"
)

// tick is how often the supervisor looks at its clocks.
const tick = 25 * time.Millisecond

// A supervisor is one loop, in this file, and all that it owns: processes
// (process.go), their rollout (rollout.go), their health (recover.go and
// heartbeat.go), their reports (gather.go), and the stop (stop.go).
type supervisor struct {
	*Prefork
	sockets *sockets
	tickets *os.File
	store   store.Memory

	places    []*place
	processes map[int]*process
	messages  chan message

	program   program  // of the workers that serve; none until the first do
	rollout   *program // of those that are starting, if all are
	reloadDue bool     // a SIGHUP came during the rollout
	crashes   []time.Time
	stopping  *stop

	reloads, failedReloads int
	round                  int // of the last ping
	sincePing              time.Duration
	scrapes                []scrape
}

// A place is an index, and the workers that have it.
type place struct {
	index   int
	serving *process
	spare   *process // starting, to replace one that has gone or is leaving
	next    *process // of the rollout: starting, or ready and waiting for the others

	failures int // in a row
	restarts int
	startAt  time.Time
	past     tally.Report // the counters of those that have ended
}

func (p *Prefork) run(addr string, certify certifier) error {
	p, err := p.settled()
	if err != nil {
		return err
	}
	if workerstate.IsWorker() {
		tally.Gather.Store(new(self.gather))
		return self.work(p, certify)
	}
	s := &supervisor{Prefork: p, store: store.Memory{MaxBytes: p.MaxStoreBytes}, processes: make(map[int]*process), messages: make(chan message)}
	shutdown, closed, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	defer close(done)
	err = p.server.Serve(&server.Delegate{
		OnShutdown: sync.OnceFunc(func() { close(shutdown) }), OnClose: sync.OnceFunc(func() { close(closed) }), Done: done,
	})
	if err != nil {
		return err
	}
	for i := range p.Workers {
		s.places = append(s.places, &place{index: i})
	}
	if s.sockets, err = listen(p, cmp.Or(addr, map[bool]string{false: ":http", true: ":https"}[certify != nil])); err != nil {
		return fmt.Errorf("prefork: %w", err)
	}
	defer s.sockets.close()
	if s.tickets, err = os.Open(launch.path); err != nil {
		return fmt.Errorf("prefork: cannot find this program: %w", err)
	}
	defer s.tickets.Close()
	return s.loop(shutdown, closed)
}

// loop is given channels that the server's Shutdown and Close close.
func (s *supervisor) loop(shutdown, closed <-chan struct{}) error {
	runtime.LockOSThread() // see tied and pin
	defer runtime.UnlockOSThread()
	commands, deaths := make(chan os.Signal, 8), make(chan os.Signal, 1)
	signal.Notify(commands, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	signal.Notify(deaths, syscall.SIGCHLD)
	defer signal.Stop(commands)
	defer signal.Stop(deaths)
	scrapes, over := s.offerReports()
	defer over()
	clock := time.NewTimer(0)
	defer clock.Stop()

	s.beginRollout()
	for last := time.Now(); s.stopping == nil || !s.stopping.retired || len(s.processes) > 0; s.advance() {
		clock.Reset(s.pause())
		select {
		case command := <-commands:
			s.obey(command)
		case <-shutdown:
			shutdown = nil
			s.beginStop(nil)
		case <-closed:
			closed = nil
			s.beginStop(nil)
			s.killAll()
		case <-deaths:
			s.reap()
		case m := <-s.messages:
			s.hear(m)
		case answer := <-scrapes:
			s.beginScrape(answer)
		case <-clock.C:
		}
		// Time in which the supervisor was suspended too is no worker's fault.
		now := time.Now()
		s.watch(min(now.Sub(last), s.pingGap()))
		last = now
	}
	s.program.file.Close()
	return s.stopping.err
}

// pause is how long the loop may sleep.
func (s *supervisor) pause() time.Duration {
	busy := s.stopping != nil || len(s.scrapes) > 0 || len(s.processes) != len(s.places)
	for _, pl := range s.places {
		busy = busy || pl.serving == nil || pl.serving.leaving || !pl.serving.killAt.IsZero()
	}
	if busy {
		return min(tick, s.pingGap())
	}
	return s.pingGap() - s.sincePing
}

// advance does whatever the last event, or the time, has made due.
func (s *supervisor) advance() {
	s.endScrapes()
	if s.stopping == nil || !s.stopping.retired {
		s.replace()
	}
	if s.stopping != nil {
		s.advanceStop()
	} else if s.rollout != nil {
		s.advanceRollout()
	}
}

func (s *supervisor) obey(command os.Signal) {
	switch {
	case command != syscall.SIGHUP:
		s.stopOn(command)
	case s.stopping != nil:
	case s.rollout != nil:
		s.reloadDue = true
	default:
		s.beginRollout()
	}
}

func (s *supervisor) hear(m message) {
	switch w := m.from; m.Kind {
	case ready:
		if w.ready, w.delay, w.timeout = true, m.Delay, m.Timeout; !w.retired {
			w.killAt = time.Time{}
		}
	case failed:
		w.fault, w.killAt = fmt.Sprintf("could not start: %q", m.Error), time.Now().Add(time.Second)
	case leaving:
		w.leaving = true
	case done:
		w.leaving, w.termAt = true, time.Now().Add(time.Second)
	case pong:
		if w.silence, w.round = 0, max(w.round, m.Round); m.Report != nil {
			w.report = *m.Report
		}
	case gather:
		s.beginScrape(func(service *tally.Service) {
			if s.processes[w.pid] == w {
				w.tell(note{Kind: gathered, Round: m.Round, Service: service})
			}
		})
	}
}

// reap collects the workers that have ended. PID 1 also inherits every orphan.
func (s *supervisor) reap() {
	var status syscall.WaitStatus
	for pid, w := range s.processes {
		if got, _ := syscall.Wait4(pid, &status, syscall.WNOHANG, nil); got == pid {
			s.ended(w, status)
		}
	}
	for os.Getpid() == 1 {
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if w := s.processes[pid]; w != nil {
			s.ended(w, status)
		}
	}
}

// ended forgets a worker, once it has been heard out.
func (s *supervisor) ended(w *process, status syscall.WaitStatus) {
	delete(s.processes, w.pid)
	w.control.SetReadDeadline(time.Now().Add(time.Second)) // a child of its own may have the other end
	for done := false; !done; {
		select {
		case m := <-s.messages:
			s.hear(m)
		case <-w.heard:
			done = true
		}
	}
	w.control.Close()
	w.heartbeats.Close()
	close(w.writeBatch)
	pl, how := w.place, w.ending(status)
	pl.past.Add(tally.Report{Counters: w.report.Counters})
	switch {
	case w.retired:
		if w.fault != "" && w.ready {
			s.logf("%s", how)
		}
		if w == pl.serving {
			pl.serving = nil
		}
	case w == pl.next:
		pl.next = nil
		s.failRollout(how)
	case w == pl.spare:
		pl.spare = nil
		s.crashed(pl, w.began, false, how)
	default:
		pl.serving = nil
		s.crashed(pl, w.began, true, how)
	}
}

func (s *supervisor) logf(format string, args ...any) { s.Logger.Printf("prefork: "+format, args...) }

// notify tells systemd of a new state, if that is what started the program.
func (s *supervisor) notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		s.logf("cannot notify systemd: %v", err)
	}
}
