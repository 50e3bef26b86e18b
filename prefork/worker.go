//go:build unix

package prefork

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"os/signal"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/briskhttp/brisk/internal/sharedstore"
	"github.com/briskhttp/brisk/internal/tally"
	"github.com/briskhttp/brisk/internal/workerstate"
)

// A worker is this process, if it is one.
type worker struct {
	line
	role    role
	greeted chan struct{} // closed when role is set
	orders  chan note     // serve, drain and retire, once each
	taken   atomic.Bool

	gathering sync.Mutex
	round     int
	answers   chan note
}

var self *worker

// A worker answers its supervisor from the start, and ends with it, whatever
// main is doing.
func init() {
	if !workerstate.IsWorker() {
		return
	}
	for fd := controlFD; fd <= ticketsFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	conn, err := inheritedConn(controlFD)
	if err != nil {
		log.Fatalf("prefork: %s is set, but no supervisor started this process: %v", workerstate.Variable, err)
	}
	self = &worker{line: line{conn: conn}, greeted: make(chan struct{}), orders: make(chan note, 3), answers: make(chan note, 1)}
	go func() {
		self.listen(self.hear)
		time.AfterFunc(time.Second, func() { os.Exit(1) }) // the log may block
		log.Fatal("prefork: the supervisor has gone")
	}()
	// A terminal or a service manager signals every process, and only the
	// supervisor knows the order in which to stop.
	signals := make(chan os.Signal, 3)
	signal.Notify(signals, syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP)
	go func() {
		for s := range signals {
			if s != syscall.SIGHUP {
				self.say(note{Kind: leaving})
			}
		}
	}()
	// The heartbeat starts before main can fill the run queue.
	<-self.greeted
	self.startHeartbeat()
}

func inheritedConn(fd uintptr) (net.Conn, error) {
	file := os.NewFile(fd, "supervisor")
	defer file.Close()
	return net.FileConn(file)
}

func (w *worker) hear(n note) {
	switch n.Kind {
	case hello:
		w.role = *n.Role
		close(w.greeted)
	case serve, drain, retire:
		w.orders <- n
	case ping:
		w.report(n.Round)
	case gathered:
		select {
		case <-w.answers: // one that came too late
		default:
		}
		w.answers <- n
	}
}

func (w *worker) report(round int) {
	w.send(func() note { return note{Kind: pong, Round: round, Report: new(tally.Local())} })
}

func (w *worker) gather() (*tally.Service, error) {
	w.gathering.Lock()
	defer w.gathering.Unlock()
	w.round++
	w.say(note{Kind: gather, Round: w.round})
	// The answer's reader waits in the run queue, which is not the supervisor's
	// delay. So the timeout is in steps, with a wait in that queue after each.
	const steps = 12
	for step := 0; step < steps; {
		select {
		case n := <-w.answers:
			if n.Round == w.round {
				return n.Service, nil
			}
		case <-time.After(3 * gatherTimeout / steps):
			step++
			runtime.Gosched()
		}
	}
	return nil, errors.New("prefork: the supervisor did not answer")
}

// work is ListenAndServe in a worker.
func (w *worker) work(p *Prefork, certify certifier) error {
	if w.taken.Swap(true) {
		return errors.New("prefork: a program can have only one Prefork serving")
	}
	gate, err := w.prepare(p, certify)
	if err != nil {
		w.say(note{Kind: failed, Error: err.Error()})
		return fmt.Errorf("prefork: %w", err)
	}
	defer w.say(note{Kind: done})
	defer gate.Close()
	s := p.server
	w.say(note{Kind: ready, Delay: s.DrainDelay, Timeout: s.DrainTimeout})
	if (<-w.orders).Kind != serve {
		return nil
	}
	// The supervisor times the drain. RunOn moves on when the gate lets Accept fail.
	s.DrainDelay = bound(-1, 0)
	ctx, beginDrain := context.WithCancel(context.Background())
	defer beginDrain()
	go func() {
		n := <-w.orders
		if n.Kind == drain {
			beginDrain()
			n = <-w.orders
		} else {
			workerstate.Replaced.Store(true)
		}
		gate.shut(n.Last)
		beginDrain()
		for end := time.Now().Add(gate.role.IdleGrace); s.Connections() > 0 && time.Now().Before(end); {
			time.Sleep(10 * time.Millisecond)
		}
		gate.Close()
	}()
	defer w.report(0)
	return s.RunOn(ctx, gate)
}

func (w *worker) prepare(p *Prefork, certify certifier) (*gate, error) {
	role := w.role
	conn, err := inheritedConn(storeFD)
	if err == nil && p.Setup != nil {
		err = p.Setup(Worker{Index: role.Index, Count: role.Count, Store: sharedstore.Open(conn)})
	}
	if s := p.server; err == nil && certify != nil {
		s.TLSConfig = cmp.Or(s.TLSConfig, new(tls.Config)).Clone()
		err = certify(s.TLSConfig)
	}
	if err != nil {
		return nil, err
	}
	return openGate(role)
}
