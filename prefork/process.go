//go:build unix

package prefork

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/briskhttp/brisk/internal/server"
	"github.com/briskhttp/brisk/internal/sharedstore"
	"github.com/briskhttp/brisk/internal/stats"
	"github.com/briskhttp/brisk/internal/workerstate"
)

// A process is a worker as its supervisor sees it. It belongs to the
// supervisor's loop. Its pid cannot be reused until the loop has reaped it.
type process struct {
	pid        int
	slot       *slot
	control    net.Conn
	heartbeats *os.File // a pipe; see heartbeat.go
	sendQueue  chan message
	readDone   chan struct{} // closed after its last message has been read
	started    time.Time

	ready, wantsReplacement, retired bool
	drainDelay, drainTimeout         time.Duration // its DrainDelay and DrainTimeout
	termAt                           time.Time     // when to send SIGTERM, in case main waits for one; zero if never
	killAt                           time.Time     // when to kill it; zero if never
	exitReason                       string        // why it ended, if its status does not say

	sinceHeartbeat time.Duration // since its last pong or heartbeat
	round          int           // of its last pong
	report         stats.Report
}

// A workerMessage is a message and the worker that sent it.
type workerMessage struct {
	message
	from *process
}

// socketPair returns a connection, and its other end for a worker. Neither has
// a name, so nothing else can reach them.
func socketPair() (net.Conn, *os.File, error) {
	syscall.ForkLock.RLock()
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err == nil {
		syscall.CloseOnExec(fds[0])
		syscall.CloseOnExec(fds[1])
	}
	syscall.ForkLock.RUnlock()
	if err != nil {
		return nil, nil, os.NewSyscallError("socketpair", err)
	}
	conn, err := inheritedConn(uintptr(fds[0]))
	if err != nil {
		syscall.Close(fds[1])
		return nil, nil, err
	}
	return conn, os.NewFile(uintptr(fds[1]), "worker"), nil
}

// spawn starts a worker for a slot.
func (s *supervisor) spawn(sl *slot, prog program) (*process, error) {
	control, controlEnd, err := socketPair()
	if err != nil {
		return nil, err
	}
	defer controlEnd.Close()
	data, dataEnd, err := socketPair()
	if err != nil {
		control.Close()
		return nil, err
	}
	defer dataEnd.Close()
	go sharedstore.Serve(data, &s.store)
	heartbeats, heartbeatEnd, err := os.Pipe()
	if err != nil {
		control.Close()
		return nil, err
	}
	defer heartbeatEnd.Close()

	pid, err := s.exec(sl.index, prog, []*os.File{os.Stdin, os.Stdout, os.Stderr, controlEnd, dataEnd, s.sockets.forWorker(sl.index), s.acceptCounter, heartbeatEnd})
	if err != nil {
		heartbeats.Close()
		control.Close()
		return nil, err
	}
	w := &process{pid: pid, slot: sl, control: control, heartbeats: heartbeats, sendQueue: make(chan message, 256), readDone: make(chan struct{}), started: time.Now(), round: s.round}
	w.killAt, s.processes[pid] = w.started.Add(s.StartTimeout), w
	cc := &controlConn{conn: control}
	go func() {
		for m := range w.sendQueue {
			cc.send(m)
		}
	}()
	go func() {
		defer close(w.readDone)
		cc.readLoop(func(m message) { s.messages <- workerMessage{m, w} })
	}()
	w.send(message{Kind: msgHello, Role: &role{Index: sl.index, Count: s.Workers, Shared: len(s.sockets.files) == 1, IdleGrace: s.IdleGrace, Heartbeat: max(s.pingInterval(), time.Millisecond)}})
	return w, nil
}

func (s *supervisor) exec(index int, prog program, files []*os.File) (pid int, err error) {
	if s.PinCPUs {
		undo, err := pinCPUs(index, s.Workers)
		if err != nil {
			return 0, err
		}
		defer undo()
	}
	// systemd listens only to the supervisor.
	env := slices.DeleteFunc(os.Environ(), func(setting string) bool {
		name, _, _ := strings.Cut(setting, "=")
		return name == "GOMAXPROCS" || name == "GOMEMLIMIT" || name == "NOTIFY_SOCKET"
	})
	env = append(env, workerstate.Variable+"=1", fmt.Sprint("GOMAXPROCS=", max(1, runtime.GOMAXPROCS(0)/s.Workers)))
	if limit := debug.SetMemoryLimit(-1); limit < math.MaxInt64 {
		env = append(env, fmt.Sprint("GOMEMLIMIT=", limit/int64(s.Workers)))
	}
	dir := launch.dir
	if _, err := os.Stat(dir); err != nil {
		dir = filepath.Dir(launch.path) // a deployment has removed it
	}
	started, err := os.StartProcess(prog.path(), launch.args, &os.ProcAttr{Dir: dir, Env: env, Files: files, Sys: dieWithParent()})
	if errors.Is(err, syscall.ETXTBSY) {
		return 0, fmt.Errorf("%w: the program is still being written", err)
	} else if err != nil {
		return 0, err
	}
	defer started.Release()
	return started.Pid, nil
}

// send never blocks. If the worker is slow to read, pings are dropped first, and
// then the results of its scrapes. That leaves room for the other kinds, each of
// which is sent once.
func (w *process) send(m message) {
	switch queued := len(w.sendQueue); {
	case m.Kind == msgPing && queued > cap(w.sendQueue)/2:
	case m.Kind == msgGathered && queued > cap(w.sendQueue)*3/4:
	default:
		w.sendQueue <- m
	}
}

func (w *process) kill(reason string) {
	w.exitReason, w.killAt = cmp.Or(w.exitReason, reason), time.Time{}
	syscall.Kill(w.pid, syscall.SIGKILL)
}

// retire lets the worker finish its requests, within its own bounds.
func (w *process) retire(last bool, idleGrace time.Duration) {
	const slack = 5 * time.Second
	w.retired, w.killAt = true, time.Now().Add(idleGrace+durationOrDefault(w.drainTimeout, server.DefaultDrainTimeout)+slack)
	w.send(message{Kind: msgRetire, Last: last})
}

// cancelStart stops a worker that has not begun to serve.
func (w *process) cancelStart() {
	w.retired = true
	if w.ready {
		w.retire(false, 0) // so that main can clean up after Setup
	} else {
		w.kill("")
	}
}

func (w *process) String() string { return fmt.Sprintf("worker %d (pid %d)", w.slot.index, w.pid) }

// describeExit says how the worker ended.
func (w *process) describeExit(status syscall.WaitStatus) string {
	switch {
	case w.exitReason != "":
		return fmt.Sprintf("%v %s", w, w.exitReason)
	case status.Signaled():
		return fmt.Sprintf("%v ended on the signal %q", w, status.Signal())
	}
	return fmt.Sprintf("%v exited with status %d", w, status.ExitStatus())
}
