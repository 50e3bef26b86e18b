package engine

import "net"

// An Outbound is a connection that the program opened, under a poller. It has no
// Session: its owner reads and writes it like any other. But the poller knows
// whether input has come, so waiting for a response takes no read that finds
// nothing, and an idle connection is watched without a goroutine.
type Outbound interface {
	net.Conn
	CloseWrite() error
	// SetWaiting sets what Read does when no input is known of. It counts as a read.
	SetWaiting(Waiting)
	// NotifyHangup is as in [Conn]. f must not call Close either.
	NotifyHangup(f func())
}

// Waiting is what a Read does when the poller has announced no input.
type Waiting uint8

const (
	// Wait waits for some.
	Wait Waiting = iota
	// Fail returns ErrNoInput.
	Fail
	// Look asks the kernel, which the poller may be behind, and then fails.
	Look
)

// ErrNoInput is the error of a Read that may not wait. It is temporary, so that
// crypto/tls does not latch it and keeps any partial record: an idle TLS
// connection needs no goroutine.
var ErrNoInput net.Error = noInput{}

type noInput struct{}

func (noInput) Error() string   { return "no input yet" }
func (noInput) Timeout() bool   { return true }
func (noInput) Temporary() bool { return true }
