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
	"github.com/briskhttp/brisk/internal/stats"
	"github.com/briskhttp/brisk/internal/workerstate"
)

// A worker is this process, if it is one.
type worker struct {
	controlConn
	role     role
	roleSet  chan struct{} // closed when role is set
	commands chan message  // msgServe, msgDrain and msgRetire, once each
	started  atomic.Bool

	gatherMu sync.Mutex
	round    int
	gathered chan message
}

var self *worker

// A worker answers its supervisor from the start, and ends with it, whatever
// main is doing.
func init() {
	if !workerstate.IsWorker() {
		return
	}
	for fd := controlFD; fd <= acceptCounterFD; fd++ {
		syscall.CloseOnExec(fd)
	}
	conn, err := inheritedConn(controlFD)
	if err != nil {
		log.Fatalf("prefork: %s is set, but no supervisor started this process: %v", workerstate.Variable, err)
	}
	self = &worker{controlConn: controlConn{conn: conn}, roleSet: make(chan struct{}), commands: make(chan message, 3), gathered: make(chan message, 1)}
	go func() {
		self.readLoop(self.handleMessage)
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
				self.send(message{Kind: msgLeaving})
			}
		}
	}()
	// The heartbeat starts before main can fill the run queue.
	<-self.roleSet
	self.startHeartbeat()
}

func inheritedConn(fd uintptr) (net.Conn, error) {
	file := os.NewFile(fd, "supervisor")
	defer file.Close()
	return net.FileConn(file)
}

func (w *worker) handleMessage(m message) {
	switch m.Kind {
	case msgHello:
		w.role = *m.Role
		close(w.roleSet)
	case msgServe, msgDrain, msgRetire:
		w.commands <- m
	case msgPing:
		w.sendReport(m.Round)
	case msgGathered:
		select {
		case <-w.gathered: // one that came too late
		default:
		}
		w.gathered <- m
	}
}

func (w *worker) sendReport(round int) {
	w.sendFunc(func() message { return message{Kind: msgPong, Round: round, Report: new(stats.Local())} })
}

func (w *worker) gather() (*stats.Service, error) {
	w.gatherMu.Lock()
	defer w.gatherMu.Unlock()
	w.round++
	w.send(message{Kind: msgGather, Round: w.round})
	// The goroutine that reads the result may be waiting in the run queue, and that
	// delay is not the supervisor's. So the timeout runs in steps, with a yield
	// after each.
	const steps = 12
	for step := 0; step < steps; {
		select {
		case m := <-w.gathered:
			if m.Round == w.round {
				return m.Service, nil
			}
		case <-time.After(3 * gatherTimeout / steps):
			step++
			runtime.Gosched()
		}
	}
	return nil, errors.New("prefork: the supervisor did not answer")
}

// serve is ListenAndServe in a worker.
func (w *worker) serve(p *Prefork, loadCert certLoader) error {
	alreadyStarted := w.started.Swap(true)
	if alreadyStarted {
		return errors.New("prefork: a program can have only one Prefork serving")
	}
	listener, err := w.prepare(p, loadCert)
	if err != nil {
		w.send(message{Kind: msgFailed, Error: err.Error()})
		return fmt.Errorf("prefork: %w", err)
	}
	defer w.send(message{Kind: msgDone})
	defer listener.Close()
	s := p.server
	w.send(message{Kind: msgReady, Delay: s.DrainDelay, Timeout: s.DrainTimeout})
	first := <-w.commands
	if first.Kind != msgServe {
		return nil
	}
	// The supervisor times the drain. RunOn moves on when the listener lets Accept fail.
	s.DrainDelay = durationOrDefault(-1, 0)
	ctx, beginDrain := context.WithCancel(context.Background())
	defer beginDrain()
	go func() {
		m := <-w.commands
		if m.Kind == msgDrain {
			beginDrain()
			m = <-w.commands
		} else {
			workerstate.Replaced.Store(true)
		}
		listener.stopAccepting(m.Last)
		beginDrain()
		for end := time.Now().Add(listener.role.IdleGrace); s.Connections() > 0 && time.Now().Before(end); {
			time.Sleep(10 * time.Millisecond)
		}
		listener.Close()
	}()
	defer w.sendReport(0)
	return s.RunOn(ctx, listener)
}

func (w *worker) prepare(p *Prefork, loadCert certLoader) (*workerListener, error) {
	role := w.role
	conn, err := inheritedConn(storeFD)
	if err == nil && p.Setup != nil {
		err = p.Setup(Worker{Index: role.Index, Count: role.Count, Store: sharedstore.Open(conn)})
	}
	if s := p.server; err == nil && loadCert != nil {
		s.TLSConfig = cmp.Or(s.TLSConfig, new(tls.Config)).Clone()
		err = loadCert(s.TLSConfig)
	}
	if err != nil {
		return nil, err
	}
	return newWorkerListener(role)
}
