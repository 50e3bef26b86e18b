package engine

import "net"

// An Outbound is a connection that the program opened, under a poller. It has no
// Session: its owner reads and writes it like any other. But the poller knows
// whether input has arrived, so waiting for a response costs no read that returns
// EAGAIN, and an idle connection is watched without a goroutine.
type Outbound interface {
	net.Conn
	CloseWrite() error
	// SetWaiting sets what Read does when the poller has reported no input.
	// It counts as a read.
	SetWaiting(Waiting)
	// NotifyHangup is as in [Conn]. f must not call Close either.
	NotifyHangup(f func())
}

// Waiting is what a Read does when the poller has reported no input.
type Waiting uint8

const (
	// Wait waits for some.
	Wait Waiting = iota
	// Fail returns ErrNoInput.
	Fail
	// Look is Fail after one try at the socket, since the poller may lag the kernel.
	Look
)

// ErrNoInput is the error of a Read that may not wait. It is temporary, so that
// crypto/tls does not fail the connection, and keeps any partial record. So an idle
// TLS connection needs no goroutine.
var ErrNoInput net.Error = noInputError{}

type noInputError struct{}

func (noInputError) Error() string   { return "no input yet" }
func (noInputError) Timeout() bool   { return true }
func (noInputError) Temporary() bool { return true }
