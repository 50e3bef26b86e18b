// Package engine owns a server's connections: sockets, readiness, workers and
// deadlines. It knows no HTTP.
//
// A protocol is a [Session]. The engine calls its Serve method when the
// connection may have input, and Serve returns when it has handled the input that
// has arrived. One such call is a turn. Between turns the connection is idle.
//
// On Linux, TCP and Unix sockets go to a shard (shard_linux.go), where an idle
// connection has no goroutine and no buffer. A shard combines three packages: poller
// says which descriptors are ready, scheduler has the workers, and socket does the
// I/O. Everything else gets a goroutine of its own (portable.go). A Session cannot
// tell the two apart.
package engine

import (
	"crypto/tls"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/briskhttp/brisk/internal/engine/clock"
	"github.com/briskhttp/brisk/internal/engine/scheduler"
)

// A Session speaks a protocol on one connection. Calls to it never overlap.
type Session interface {
	// Serve handles the input that has arrived, if there is any, and
	// reports whether the connection should stay open. It may block. expired
	// reports that the idle timeout has run out.
	Serve(expired bool) (open bool)
	// Closed is the last call. It is not made for a detached connection.
	Closed()
}

// A Task is work that runs concurrently with a Session. Run may block.
type Task = scheduler.Task

// A Conn is a connection as its Session sees it. Read and Write block. One
// goroutine may read while another writes, and any may call Close, Wake, Go,
// GoWrite and the deadline setters.
type Conn interface {
	net.Conn

	// Poll is a Read that returns 0 and no error rather than wait. If it
	// leaves input behind, Serve is called again.
	Poll(p []byte) (int, error)
	// SetIdleTimeout restarts the idle timeout when Serve returns. Zero
	// means none. Without a call, the earlier timeout keeps running.
	SetIdleTimeout(d time.Duration)
	// Wake has Serve called soon, with or without input.
	Wake()
	// Go runs t on another worker, or on this one after Serve has returned.
	Go(t Task)
	// GoWrite is Go for a task that writes buffered output. It runs ahead of queued
	// work: at once if tasks have been slow, and otherwise with the write batch.
	GoWrite(t Task)

	// SetWriteDue is SetWriteDeadline for a clock.Instant.
	SetWriteDue(t clock.Instant) error
	// WriteDeferred is a Write that may send p shortly after Serve has returned, in
	// the write batch. If the send has to wait, the write deadline that is set now
	// applies, and if it fails, the connection is closed. Only Serve's goroutine may
	// call it, and only CloseWrite may follow in that turn.
	WriteDeferred(p []byte) error
	// WriteParts writes the parts in order, without copying them where it
	// can. It may change the elements of parts.
	WriteParts(parts [][]byte) error
	// SendFile writes header and then src, which must read a regular file that
	// is a syscall.Conn. It returns how much of src it sent.
	SendFile(header []byte, src *io.LimitedReader) (int64, error)
	// CloseWrite tells the peer that nothing more will be written.
	CloseWrite() error
	// Reset makes the coming close look like a failure to the peer.
	Reset()

	// NotifyHangup has f called when the peer closes its side or the
	// connection is closed, at once if that has happened. f must not block.
	// It replaces the earlier f, and may be nil.
	NotifyHangup(f func())
	// Present reports that NotifyHangup would not call f now, and that no Watch is
	// needed to know that. A portable connection never reports it.
	Present() bool
	// Watch says that the Session will not read for a while. It counts as a
	// read, and cancels the read deadline. A portable connection notices a
	// hang-up only after it.
	Watch()

	// TLS returns the TLS layer, or nil. The Session makes the handshake.
	TLS() *tls.Conn
	// Detach takes the connection out of the engine, and returns it with any
	// input that the engine had read ahead. No I/O may be in progress.
	Detach() (net.Conn, []byte, error)
}

// An Engine serves the connections of one listener.
type Engine struct {
	mode     Mode
	shards   shardSet
	portable portableSet

	refs atomic.Int64 // one for each connection and running shard, and one until Stop
	done chan struct{}
	stop sync.Once
}

// A Mode is what a server needs of its connections.
type Mode uint8

const (
	// Sharded serves a connection from a shard where it can.
	Sharded Mode = iota
	// Portable gives every connection a goroutine.
	Portable
	// Exposed is Portable for connections whose deadlines the server's user can set.
	Exposed
)

// New starts an engine.
func New(mode Mode) (*Engine, error) {
	e := &Engine{mode: mode, done: make(chan struct{})}
	e.refs.Store(1)
	if mode == Sharded {
		if err := e.shards.start(e); err != nil {
			e.Stop()
			return nil, err
		}
	}
	return e, nil
}

// Accept waits for a connection from l, and takes it over with any that
// follow closely, under TLS if config is not nil. It returns l's error.
//
// It calls open, which must do no I/O on the Conn, to make each Session. The
// second argument of open is the connection that a net/http server would have
// had, or nil if a shard took it. An engine has one listener, and calls to Accept
// and Stop must not overlap.
func (e *Engine) Accept(l net.Listener, config *tls.Config, open func(Conn, net.Conn) Session) error {
	nc, err := l.Accept()
	if err != nil {
		return err
	}
	adopted := e.shards.adopt(l, nc, config, open)
	if adopted {
		return nil
	}
	if config != nil {
		nc = tls.Server(nc, config)
	}
	c := &portableConn{Conn: nc, engine: e}
	c.session = open(c, nc)
	e.refs.Add(1)
	e.portable.add(c)
	go c.run()
	return nil
}

// Stop says that no more connections will be added. Open ones are still served.
func (e *Engine) Stop() {
	e.stop.Do(func() {
		e.shards.stop()
		e.release()
	})
}

// Done is closed after Stop, once every connection is closed or detached.
func (e *Engine) Done() <-chan struct{} { return e.done }

// Each calls f for every open connection. f may call Wake and Close.
func (e *Engine) Each(f func(Conn)) {
	for _, c := range e.shards.appendConns(e.portable.all()) {
		f(c)
	}
}

// Len returns the number of open connections.
func (e *Engine) Len() int { return e.portable.len() + e.shards.len() }

// release drops a reference. The last one closes Done.
func (e *Engine) release() {
	refs := e.refs.Add(-1)
	if refs == 0 {
		close(e.done)
	}
}
