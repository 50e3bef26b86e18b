package socket

import (
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	// maxConsecutiveReads is how many reads in a row may leave input behind. The
	// socket then waits for the poller, so that Go gets to poll other sockets.
	maxConsecutiveReads = 16
	// maxSendfile bounds one call, so that deadlines are checked now and then.
	maxSendfile = 4 << 20
	// maxSmallFile is the largest file that follows its header under MSG_MORE.
	maxSmallFile = 64 << 10
)

// opError wraps err as package net would.
func (s *Socket) opError(op string, err error) error {
	if errno, ok := err.(syscall.Errno); ok {
		err = os.NewSyscallError(op, errno)
	}
	return &net.OpError{Op: op, Net: s.local.Network(), Source: s.local, Addr: s.remote, Err: err}
}

// MayHaveInput reports whether a read is worth trying. If it is not, the poller
// will report the next input.
func (s *Socket) MayHaveInput() bool { return s.readable.Load() }

// AssumeInput makes the next read try the socket, since the poller may lag the kernel.
func (s *Socket) AssumeInput() {
	if !s.readable.Load() {
		s.readable.Store(true)
	}
}

// Poll reads what has arrived, and returns 0 and no error rather than wait. It
// takes no lock and ignores the deadline, so it must not overlap with Close.
func (s *Socket) Poll(p []byte) (int, error) {
	if !s.readable.Load() {
		return 0, nil
	}
	s.readable.Store(false) // before the read, so that no later event is lost
	s.consecutiveReads++
	if s.consecutiveReads > maxConsecutiveReads {
		s.consecutiveReads = 0
		if err := s.poller.Rearm(s.fd, s.key); err == nil {
			return 0, nil
		}
	}
	n, err := recv(s.fd, p)
	if err == unix.EAGAIN || n > 0 && n < len(p) && !s.readToEnd.Load() {
		s.consecutiveReads = 0
	} else {
		s.readable.Store(true)
	}
	switch {
	case err == unix.EAGAIN:
		return 0, nil
	case err != nil:
		return 0, s.opError("read", err)
	case n == 0:
		return 0, io.EOF
	}
	return n, nil
}

// Read implements [net.Conn]. It makes no system call until there may be input.
func (s *Socket) Read(p []byte) (int, error) { return s.read(p, true) }

// TryRead is a Read that returns 0 and no error rather than wait.
func (s *Socket) TryRead(p []byte) (int, error) { return s.read(p, false) }

func (s *Socket) read(p []byte, wait bool) (int, error) {
	if len(p) == 0 {
		return 0, nil
	}
	s.in.mu.Lock()
	defer s.in.mu.Unlock()
	for {
		if err := s.check(&s.in); err != nil {
			return 0, s.opError("read", err)
		}
		if wait {
			// The limit is for turns. A caller that may block has its goroutine to itself.
			s.consecutiveReads = 0
		}
		n, err := s.Poll(p)
		if n > 0 || err != nil || !wait {
			return n, err
		}
		s.in.wait()
	}
}

// Offer sends as much of p as the socket takes at once, and leaves any error for
// a Write to report. It takes no lock and ignores the deadline, so it must not
// overlap with a write or with Close.
func (s *Socket) Offer(p []byte) int {
	if s.failed.Load() {
		return 0
	}
	n, _ := send(s.fd, p, 0)
	return max(n, 0)
}

// Write implements [net.Conn].
func (s *Socket) Write(p []byte) (int, error) {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	return s.write(p, 0)
}

func (s *Socket) write(p []byte, flags int) (written int, err error) {
	for err == nil && written < len(p) {
		err = s.check(&s.out)
		if err == nil {
			var n int
			n, err = s.afterWrite(send(s.fd, p[written:], flags))
			written += n
		}
	}
	if err != nil {
		return written, s.opError("write", err)
	}
	return written, nil
}

// afterWrite takes the result of a system call that writes, and waits if the socket
// was full.
func (s *Socket) afterWrite(n int, err error) (int, error) {
	switch err {
	case nil:
		return n, nil
	case unix.EAGAIN:
		s.out.wait()
		return 0, nil
	case unix.EINTR:
		return 0, nil
	}
	return 0, err
}

// WriteParts writes the parts in order, without copying them. It may change the
// elements of parts.
func (s *Socket) WriteParts(parts [][]byte) error {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	for n := 0; ; {
		for len(parts) > 0 && n >= len(parts[0]) {
			n, parts = n-len(parts[0]), parts[1:]
		}
		if len(parts) == 0 {
			return nil
		}
		parts[0] = parts[0][n:]
		err := s.check(&s.out)
		if err == nil {
			n, err = s.afterWrite(sendParts(s.fd, parts))
		}
		if err != nil {
			return s.opError("write", err)
		}
	}
}

// SendFile writes header and then src, which must read a regular file that is a
// syscall.Conn. It returns how much of src it sent.
func (s *Socket) SendFile(header []byte, src *io.LimitedReader) (int64, error) {
	file, err := src.R.(syscall.Conn).SyscallConn()
	if err != nil {
		return 0, err
	}
	sent, err := s.sendFile(header, file, src.N)
	src.N -= sent
	if err == unix.EINVAL || err == unix.ENOSYS {
		// Not every file system can do it (sendfile(2), NOTES).
		n, err := io.Copy(s, src)
		return sent + n, err
	}
	if _, ok := err.(*net.OpError); err != nil && !ok {
		err = s.opError("sendfile", err)
	}
	return sent, err
}

func (s *Socket) sendFile(header []byte, file syscall.RawConn, limit int64) (sent int64, err error) {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	// MSG_MORE lets the header share a packet with the start of a small file. For a
	// large one that saves little, and makes BBR's pacing set more timers.
	flags := 0
	if limit <= maxSmallFile {
		flags = unix.MSG_MORE
	}
	if _, err := s.write(header, flags); err != nil {
		return 0, err
	}
	closed := file.Read(func(fd uintptr) bool {
		for err == nil && sent < limit {
			err = s.check(&s.out)
			if err != nil {
				break
			}
			// Not a raw system call: it may wait for a disk.
			n, errno := unix.Sendfile(s.fd, int(fd), nil, int(min(limit-sent, maxSendfile)))
			if n == 0 && errno == nil {
				break
			}
			n, err = s.afterWrite(n, errno)
			sent += int64(n)
		}
		return true
	})
	if closed != nil {
		return sent, closed
	}
	return sent, err
}

// CloseWrite tells the peer that nothing more will be written.
func (s *Socket) CloseWrite() error {
	s.out.mu.Lock()
	defer s.out.mu.Unlock()
	if s.failed.Load() {
		return net.ErrClosed
	}
	return os.NewSyscallError("shutdown", unix.Shutdown(s.fd, unix.SHUT_WR))
}
