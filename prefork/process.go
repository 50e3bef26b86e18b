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
	"github.com/briskhttp/brisk/internal/tally"
	"github.com/briskhttp/brisk/internal/workerstate"
)

// A process is a worker as its supervisor sees it. It belongs to the
// supervisor's loop. Its pid cannot be reused until that has reaped it.
type process struct {
	pid        int
	place      *place
	control    net.Conn
	heartbeats *os.File // a pipe; see heartbeat.go
	writeBatch chan note
	heard      chan struct{} // closed when it has said its last
	began      time.Time

	ready, leaving, retired bool
	delay, timeout          time.Duration // its DrainDelay and DrainTimeout
	termAt                  time.Time     // when to signal a main that waits for that; zero if never
	killAt                  time.Time     // zero while it may go on
	fault                   string        // why it ended, if its status does not say

	silence time.Duration // since its last pong or heartbeat
	round   int           // of its last pong
	report  tally.Report
}

// A message is a note and its sender.
type message struct {
	note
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
	near, err := inheritedConn(uintptr(fds[0]))
	if err != nil {
		syscall.Close(fds[1])
		return nil, nil, err
	}
	return near, os.NewFile(uintptr(fds[1]), "worker"), nil
}

// spawn starts a worker for a place.
func (s *supervisor) spawn(pl *place, code program) (*process, error) {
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

	pid, err := s.exec(pl.index, code, []*os.File{os.Stdin, os.Stdout, os.Stderr, controlEnd, dataEnd, s.sockets.of(pl.index), s.tickets, heartbeatEnd})
	if err != nil {
		heartbeats.Close()
		control.Close()
		return nil, err
	}
	w := &process{pid: pid, place: pl, control: control, heartbeats: heartbeats, writeBatch: make(chan note, 256), heard: make(chan struct{}), began: time.Now(), round: s.round}
	w.killAt, s.processes[pid] = w.began.Add(s.StartTimeout), w
	l := &line{conn: control}
	go func() {
		for n := range w.writeBatch {
			l.say(n)
		}
	}()
	go func() {
		defer close(w.heard)
		l.listen(func(n note) { s.messages <- message{n, w} })
	}()
	w.tell(note{Kind: hello, Role: &role{Index: pl.index, Count: s.Workers, Shared: len(s.sockets.files) == 1, IdleGrace: s.IdleGrace, Heartbeat: max(s.pingGap(), time.Millisecond)}})
	return w, nil
}

func (s *supervisor) exec(index int, code program, files []*os.File) (pid int, err error) {
	if s.PinCPUs {
		undo, err := pin(index, s.Workers)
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
		dir = filepath.Dir(launch.path) // a deployment has pruned it
	}
	started, err := os.StartProcess(code.path(), launch.args, &os.ProcAttr{Dir: dir, Env: env, Files: files, Sys: tied()})
	if errors.Is(err, syscall.ETXTBSY) {
		return 0, fmt.Errorf("%w: the program is still being written", err)
	} else if err != nil {
		return 0, err
	}
	defer started.Release()
	return started.Pid, nil
}

// tell never blocks. If the worker is slow to read, pings are dropped first, and
// then the answers to its scrapes. That leaves room for the other kinds, each of
// which is sent once.
func (w *process) tell(n note) {
	switch queued := len(w.writeBatch); {
	case n.Kind == ping && queued > cap(w.writeBatch)/2:
	case n.Kind == gathered && queued > cap(w.writeBatch)*3/4:
	default:
		w.writeBatch <- n
	}
}

func (w *process) kill(fault string) {
	w.fault, w.killAt = cmp.Or(w.fault, fault), time.Time{}
	syscall.Kill(w.pid, syscall.SIGKILL)
}

// retire lets the worker finish its requests, within its own bounds.
func (w *process) retire(last bool, idleGrace time.Duration) {
	const slack = 5 * time.Second
	w.retired, w.killAt = true, time.Now().Add(idleGrace+bound(w.timeout, server.DefaultDrainTimeout)+slack)
	w.tell(note{Kind: retire, Last: last})
}

// dismiss ends a worker that has not begun to serve.
func (w *process) dismiss() {
	if w.retired = true; w.ready {
		w.retire(false, 0) // so that main can clean up after Setup
	} else {
		w.kill("")
	}
}

func (w *process) String() string { return fmt.Sprintf("worker %d (pid %d)", w.place.index, w.pid) }

// ending says how the worker ended.
func (w *process) ending(status syscall.WaitStatus) string {
	switch {
	case w.fault != "":
		return fmt.Sprintf("%v %s", w, w.fault)
	case status.Signaled():
		return fmt.Sprintf("%v ended on the signal %q", w, status.Signal())
	}
	return fmt.Sprintf("%v exited with status %d", w, status.ExitStatus())
}
