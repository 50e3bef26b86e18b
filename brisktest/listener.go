package brisktest

import (
	"context"
	"net"
	"net/http"
	"sync"
)

// A Listener is a [net.Listener] whose connections never leave the process.
// They behave like TCP's: they are buffered, have deadlines, and can be
// half-closed with a CloseWrite method. Any server can serve on one.
type Listener struct {
	conns  chan net.Conn
	closed chan struct{}
	once   sync.Once
}

// NewListener returns an open Listener.
func NewListener() *Listener {
	return &Listener{conns: make(chan net.Conn), closed: make(chan struct{})}
}

// Accept waits for a call of DialContext.
func (l *Listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed:
		return nil, opError("accept", net.ErrClosed)
	}
}

// Close makes Accept and DialContext fail. Open connections stay open.
func (l *Listener) Close() error {
	l.once.Do(func() { close(l.closed) })
	return nil
}

// Addr returns an address whose network and text are both "memory".
func (l *Listener) Addr() net.Addr { return memoryAddr{} }

// DialContext connects to l, whatever the network and address. It fits
// [http.Transport].
func (l *Listener) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	client, server := newPipe()
	select {
	case l.conns <- server:
		return client, nil
	case <-l.closed:
		return nil, opError("dial", net.ErrClosed)
	case <-ctx.Done():
		return nil, opError("dial", ctx.Err())
	}
}

// Client returns a new client that sends every request to l.
func (l *Listener) Client() *http.Client {
	return &http.Client{Transport: &http.Transport{DialContext: l.DialContext}}
}

type memoryAddr struct{}

func (memoryAddr) Network() string { return "memory" }
func (memoryAddr) String() string  { return "memory" }

func opError(op string, err error) error {
	return &net.OpError{Op: op, Net: "memory", Err: err}
}
