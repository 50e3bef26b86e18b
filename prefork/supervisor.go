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
	"github.com/briskhttp/brisk/internal/stats"
	"github.com/briskhttp/brisk/internal/workerstate"
	"github.com/briskhttp/brisk/store"
)

// tick is how often the supervisor checks its deadlines while any is pending.
const tick = 25 * time.Millisecond

// A supervisor is one loop, in this file, and all that it owns: processes
// (process.go), their rollout (rollout.go), their health (recover.go and
// heartbeat.go), their reports (gather.go), and the stop (stop.go).
type supervisor struct {
	*Prefork
	sockets       *sockets
	acceptCounter *os.File
	store         store.Memory

	slots     []*slot
	processes map[int]*process
	messages  chan workerMessage

	program   program  // of the serving workers; zero until the first ones serve
	rollout   *program // of the new workers during a start or reload; otherwise nil
	reloadDue bool     // a SIGHUP came during the rollout
	crashes   []time.Time
	stopping  *stopState

	reloads, failedReloads int
	round                  int // of the last ping
	sincePing              time.Duration
	scrapes                []scrape
}

// A slot is a worker index, and the processes that have it.
type slot struct {
	index       int
	serving     *process
	replacement *process // starting, to replace one that has exited or asked to be replaced
	next        *process // of the rollout: starting, or ready and waiting for the others

	failures int // in a row
	restarts int
	startAt  time.Time
	exited   stats.Report // the counters of its workers that have exited
}

func (p *Prefork) run(addr string, loadCert certLoader) error {
	p, err := p.withDefaults()
	if err != nil {
		return err
	}
	if workerstate.IsWorker() {
		stats.Gather.Store(new(self.gather))
		return self.serve(p, loadCert)
	}
	s := &supervisor{Prefork: p, store: store.Memory{MaxBytes: p.MaxStoreBytes}, processes: make(map[int]*process), messages: make(chan workerMessage)}
	shutdown, closed, done := make(chan struct{}), make(chan struct{}), make(chan struct{})
	defer close(done)
	err = p.server.Serve(&server.Delegate{
		OnShutdown: sync.OnceFunc(func() { close(shutdown) }), OnClose: sync.OnceFunc(func() { close(closed) }), Done: done,
	})
	if err != nil {
		return err
	}
	for i := range p.Workers {
		s.slots = append(s.slots, &slot{index: i})
	}
	defaultAddr := ":http"
	if loadCert != nil {
		defaultAddr = ":https"
	}
	s.sockets, err = listen(p, cmp.Or(addr, defaultAddr))
	if err != nil {
		return fmt.Errorf("prefork: %w", err)
	}
	defer s.sockets.close()
	s.acceptCounter, err = os.Open(launch.path)
	if err != nil {
		return fmt.Errorf("prefork: cannot find this program: %w", err)
	}
	defer s.acceptCounter.Close()
	return s.loop(shutdown, closed)
}

// loop is given channels that the server's Shutdown and Close close.
func (s *supervisor) loop(shutdown, closed <-chan struct{}) error {
	runtime.LockOSThread() // see dieWithParent and pinCPUs
	defer runtime.UnlockOSThread()
	signals, exits := make(chan os.Signal, 8), make(chan os.Signal, 1)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	signal.Notify(exits, syscall.SIGCHLD)
	defer signal.Stop(signals)
	defer signal.Stop(exits)
	scrapes, stopScrapes := s.serveLocalScrapes()
	defer stopScrapes()
	timer := time.NewTimer(0)
	defer timer.Stop()

	s.beginRollout()
	for last := time.Now(); s.stopping == nil || !s.stopping.retired || len(s.processes) > 0; s.advance() {
		timer.Reset(s.sleepTime())
		select {
		case sig := <-signals:
			s.handleSignal(sig)
		case <-shutdown:
			shutdown = nil
			s.beginStop(nil)
		case <-closed:
			closed = nil
			s.beginStop(nil)
			s.killAll()
		case <-exits:
			s.reap()
		case m := <-s.messages:
			s.handleMessage(m)
		case respond := <-scrapes:
			s.beginScrape(respond)
		case <-timer.C:
		}
		// Time in which the supervisor was suspended too is no worker's fault.
		now := time.Now()
		s.checkWorkers(min(now.Sub(last), s.pingInterval()))
		last = now
	}
	s.program.file.Close()
	return s.stopping.err
}

// sleepTime is how long the loop may sleep.
func (s *supervisor) sleepTime() time.Duration {
	busy := s.stopping != nil || len(s.scrapes) > 0 || len(s.processes) != len(s.slots)
	for _, sl := range s.slots {
		busy = busy || sl.serving == nil || sl.serving.wantsReplacement || !sl.serving.killAt.IsZero()
	}
	if busy {
		return min(tick, s.pingInterval())
	}
	return s.pingInterval() - s.sincePing
}

// advance does whatever the last event, or the time, has made due.
func (s *supervisor) advance() {
	s.endScrapes()
	if s.stopping == nil || !s.stopping.retired {
		s.replaceWorkers()
	}
	if s.stopping != nil {
		s.advanceStop()
	} else if s.rollout != nil {
		s.advanceRollout()
	}
}

func (s *supervisor) handleSignal(sig os.Signal) {
	switch {
	case sig != syscall.SIGHUP:
		s.stopOn(sig)
	case s.stopping != nil:
	case s.rollout != nil:
		s.reloadDue = true
	default:
		s.beginRollout()
	}
}

func (s *supervisor) handleMessage(m workerMessage) {
	switch w := m.from; m.Kind {
	case msgReady:
		w.ready, w.drainDelay, w.drainTimeout = true, m.Delay, m.Timeout
		if !w.retired {
			w.killAt = time.Time{}
		}
	case msgFailed:
		w.exitReason, w.killAt = fmt.Sprintf("could not start: %q", m.Error), time.Now().Add(time.Second)
	case msgLeaving:
		w.wantsReplacement = true
	case msgDone:
		w.wantsReplacement, w.termAt = true, time.Now().Add(time.Second)
	case msgPong:
		w.sinceHeartbeat, w.round = 0, max(w.round, m.Round)
		if m.Report != nil {
			w.report = *m.Report
		}
	case msgGather:
		s.beginScrape(func(service *stats.Service) {
			if s.processes[w.pid] == w {
				w.send(message{Kind: msgGathered, Round: m.Round, Service: service})
			}
		})
	}
}

// reap collects the workers that have ended. PID 1 also inherits every orphan.
func (s *supervisor) reap() {
	var status syscall.WaitStatus
	for pid, w := range s.processes {
		got, _ := syscall.Wait4(pid, &status, syscall.WNOHANG, nil)
		if got == pid {
			s.handleExit(w, status)
		}
	}
	for os.Getpid() == 1 {
		pid, _ := syscall.Wait4(-1, &status, syscall.WNOHANG, nil)
		if pid <= 0 {
			return
		}
		if w := s.processes[pid]; w != nil {
			s.handleExit(w, status)
		}
	}
}

// handleExit removes a worker that has exited, after reading its remaining messages.
func (s *supervisor) handleExit(w *process, status syscall.WaitStatus) {
	delete(s.processes, w.pid)
	w.control.SetReadDeadline(time.Now().Add(time.Second)) // a child of its own may have the other end
	for done := false; !done; {
		select {
		case m := <-s.messages:
			s.handleMessage(m)
		case <-w.readDone:
			done = true
		}
	}
	w.control.Close()
	w.heartbeats.Close()
	close(w.sendQueue)
	sl, cause := w.slot, w.describeExit(status)
	sl.exited.Add(stats.Report{Counters: w.report.Counters})
	switch {
	case w.retired:
		if w.exitReason != "" && w.ready {
			s.logf("%s", cause)
		}
		if w == sl.serving {
			sl.serving = nil
		}
	case w == sl.next:
		sl.next = nil
		s.failRollout(cause)
	case w == sl.replacement:
		sl.replacement = nil
		s.handleCrash(sl, w.started, false, cause)
	default:
		sl.serving = nil
		s.handleCrash(sl, w.started, true, cause)
	}
}

func (s *supervisor) logf(format string, args ...any) { s.Logger.Printf("prefork: "+format, args...) }

// notify tells systemd of a new state, if that is what started the program.
func (s *supervisor) notify(state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		s.logf("cannot notify systemd: %v", err)
	}
}
