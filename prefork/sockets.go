//go:build unix

package prefork

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"runtime"
	"syscall"

	"github.com/coreos/go-systemd/v22/activation"
	"golang.org/x/sys/unix"
)

// sockets is the listening sockets: one for each worker, or one for all.
type sockets struct {
	files       []*os.File
	addr        net.Addr
	fromSystemd bool // systemd keeps the accept queue for the next supervisor
}

func listen(p *Prefork, addr string) (*sockets, error) {
	s := new(sockets)
	if passed := activation.Files(true); len(passed) > 0 {
		defer passed[0].Close()
		l, err := net.FileListener(passed[0])
		if _, tcp := l.(*net.TCPListener); len(passed) > 1 || !tcp {
			return nil, errors.Join(fmt.Errorf("systemd must pass exactly one listening TCP socket, with Accept=no; it passed %d", len(passed)), err)
		}
		s.fromSystemd = true
		return s, s.add(l)
	}
	// The first is bound without SO_REUSEPORT, so that it cannot join, and take
	// connections from, a server that is already there.
	var config net.ListenConfig
	config.SetMultipathTCP(false) // MPTCP takes no socket filter, which blockNewConns needs
	l, err := config.Listen(context.Background(), p.Network, addr)
	if err == nil {
		err = s.add(l)
	}
	if err != nil || !p.Reuseport || runtime.GOOS != "linux" || p.Workers == 1 {
		return s, err
	}
	err = sharePort(s.files[0].Fd())
	config.Control = func(_, _ string, raw syscall.RawConn) (err error) {
		raw.Control(func(fd uintptr) { err = sharePort(fd) })
		return err
	}
	for err == nil && len(s.files) < p.Workers {
		l, err = config.Listen(context.Background(), p.Network, s.addr.String())
		if err == nil {
			err = s.add(l)
		}
	}
	if err != nil {
		s.close()
	}
	return s, err
}

// add takes over l's socket. The mode is shared with every worker, which needs
// it non-blocking, and a File from l.File would reset it whenever one starts. A
// File made while the socket blocks neither does that nor is polled.
func (s *sockets) add(l net.Listener) (err error) {
	defer l.Close()
	raw, err := l.(*net.TCPListener).SyscallConn()
	if err != nil {
		return err
	}
	var dup int
	raw.Control(func(fd uintptr) { dup, err = unix.FcntlInt(fd, unix.F_DUPFD_CLOEXEC, 0) })
	if err != nil {
		return os.NewSyscallError("fcntl", err)
	}
	unix.SetNonblock(dup, false)
	s.files, s.addr = append(s.files, os.NewFile(uintptr(dup), "listener")), l.Addr()
	return unix.SetNonblock(dup, true)
}

func (s *sockets) forWorker(index int) *os.File { return s.files[index%len(s.files)] }

func (s *sockets) close() {
	for _, file := range s.files {
		file.Close()
	}
}
