package client

import (
	"bytes"
	"io"
	"maps"
	"net"
	"net/http"
	"sync"

	"github.com/briskhttp/brisk/internal/message"
)

// A responseBody is the stream of a response's body. It owns the connection from
// the start of the call until err is set, which is io.EOF at the body's end.
type responseBody struct {
	conn *conn
	// The trailers go to one of these.
	trailer *Header
	std     *http.Response

	mu  sync.Mutex // held while reading
	err error
}

func (b *responseBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.conn.readBody(p)
	switch {
	case err == io.EOF:
		b.saveTrailer()
		b.conn.finish()
		b.err = err
	case err != nil:
		b.err = b.conn.fail(err)
	}
	return n, b.err
}

// Ready reports whether a Read would return without waiting for the server.
// Package proxy flushes before one that would not.
func (b *responseBody) Ready() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return true
	}
	cn := b.conn
	if cn.untilClose || cn.decoder.Plain() > 0 {
		return cn.start < cn.end
	}
	// What has arrived may be nothing but framing.
	_, used, err := cn.decoder.Decode(nil, cn.in[cn.start:cn.end])
	cn.start += used
	if err != nil {
		b.err = cn.fail(err)
	}
	return err != nil || cn.start < cn.end || cn.decoder.Done()
}

func (b *responseBody) saveTrailer() {
	switch t := &b.conn.decoder.Trailer; {
	case len(t.Fields) == 0:
	case b.std == nil:
		*b.trailer, *t = Header{block: *t}, message.Block{}
	case b.std.Trailer == nil:
		b.std.Trailer = t.Header(t.Text(), message.Span{}, nil)
	default:
		maps.Copy(b.std.Trailer, t.Header(t.Text(), message.Span{}, nil))
	}
}

func (b *responseBody) Close() error {
	if !b.mu.TryLock() {
		b.conn.abort(http.ErrBodyReadAfterClose, b)
		b.mu.Lock()
	}
	defer b.mu.Unlock()
	if cn := b.conn; b.err == nil {
		complete := cn.discardBuffered()
		switch {
		case complete:
			cn.finish()
		case b.std != nil && cn.worthDraining():
			go cn.drain(cn.pool.idleCloses.Load())
		default:
			cn.close(nil)
		}
	}
	b.err = http.ErrBodyReadAfterClose
	return nil
}

// fail closes the body, and returns err as an *Error.
func (b *responseBody) fail(err error) *Error {
	host := b.conn.pool.origin.String()
	b.Close()
	return &Error{Stage: StageBody, Host: host, Err: err}
}

// abort closes the connection from outside its call's goroutine. If owner is not
// nil, it does so only while that still owns the connection.
func (cn *conn) abort(cause error, owner *responseBody) {
	c := cn.client
	c.mu.Lock()
	ours := (owner == nil || cn.owner == owner) && c.removeConn(cn, cause)
	c.mu.Unlock()
	if ours {
		cn.raw.Close()
	}
}

// readBody returns some of the body, with io.EOF if that is the last of it.
func (cn *conn) readBody(p []byte) (n int, err error) {
	if cn.untilClose {
		n = copy(p, cn.in[cn.start:cn.end])
		if n > 0 || len(p) == 0 {
			cn.start += n
			return n, nil
		}
		return cn.Read(p)
	}
	return cn.decoder.Read(p, (*bodySource)(cn))
}

// A bodySource is a connection's input as an [http1.Source].
type bodySource conn

func (s *bodySource) Unread() []byte { return s.in[s.start:s.end] }
func (s *bodySource) Skip(n int)     { s.start += n }

func (s *bodySource) Fill(dst []byte, plain int64) (int, error) {
	// The last byte comes through the buffer, so that any extra bytes after it are
	// noticed.
	if direct := min(plain-1, int64(len(dst))); direct >= bufferSize {
		return (*conn)(s).Read(dst[:direct])
	}
	return 0, (*conn)(s).fill()
}

// discardBuffered drops what has arrived of the body, and reports whether that
// was all.
func (cn *conn) discardBuffered() bool {
	if cn.untilClose {
		return false
	}
	used, err := cn.decoder.Discard(cn.in[cn.start:cn.end])
	cn.start += used
	cn.closing = cn.closing || err != nil
	return err == nil && cn.decoder.Done()
}

// hijack takes the connection out of the pool, for another protocol.
func (cn *conn) hijack() net.Conn {
	uploaded := !cn.uploading || cn.upload.wait()
	if !uploaded {
		cn.close(nil)
	}
	c := cn.client
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeConn(cn, nil)
	return cn.withUnread()
}

// withUnread returns the connection with its unread input put back.
func (cn *conn) withUnread() net.Conn {
	return &bufferedConn{Conn: cn.Conn, unread: bytes.NewReader(cn.in[cn.start:cn.end])}
}

// A bufferedConn returns input that was already buffered before it reads from Conn.
type bufferedConn struct {
	net.Conn
	unread *bytes.Reader
}

func (c *bufferedConn) Read(p []byte) (int, error) {
	if c.unread.Len() > 0 {
		return c.unread.Read(p)
	}
	return c.Conn.Read(p)
}

// CloseWrite tells the server that nothing more will be written.
func (c *bufferedConn) CloseWrite() error {
	if half, ok := c.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return http.ErrNotSupported
}
