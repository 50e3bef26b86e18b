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

// A replyBody is the stream of a reply's body. It owns the connection from the
// start of the call until it has an error, which at the end is io.EOF.
type replyBody struct {
	conn *conn
	// The trailers go to one of these.
	trailer *Header
	std     *http.Response

	mu  sync.Mutex // held while reading
	err error
}

func (b *replyBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err != nil {
		return 0, b.err
	}
	n, err := b.conn.readBody(p)
	switch {
	case err == io.EOF:
		b.keepTrailer()
		b.conn.finish()
		b.err = err
	case err != nil:
		b.err = b.conn.fail(err)
	}
	return n, b.err
}

// Ready reports whether a Read would return without waiting for the server.
// Package proxy flushes before one that would not.
func (b *replyBody) Ready() bool {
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
	if cn.start += used; err != nil {
		b.err = cn.fail(err)
	}
	return err != nil || cn.start < cn.end || cn.decoder.Done()
}

func (b *replyBody) keepTrailer() {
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

func (b *replyBody) Close() error {
	if !b.mu.TryLock() {
		b.conn.interrupt(http.ErrBodyReadAfterClose, b)
		b.mu.Lock()
	}
	defer b.mu.Unlock()
	if cn := b.conn; b.err == nil && cn.skipBody() {
		cn.finish()
	} else if b.err == nil {
		cn.close(nil)
	}
	b.err = http.ErrBodyReadAfterClose
	return nil
}

// fail gives the body up, for the given reason.
func (b *replyBody) fail(err error) *Error {
	host := b.conn.pool.origin.String()
	b.Close()
	return &Error{Stage: StageBody, Host: host, Err: err}
}

// interrupt closes the connection from beside its call, unless owner is not nil
// and no longer has it.
func (cn *conn) interrupt(why error, owner *replyBody) {
	c := cn.client
	c.mu.Lock()
	ours := (owner == nil || cn.owner == owner) && c.forget(cn, why)
	if c.mu.Unlock(); ours {
		cn.raw.Close()
	}
}

// readBody returns some of the body, with io.EOF if that is the last of it.
func (cn *conn) readBody(p []byte) (n int, err error) {
	if cn.untilClose {
		if n = copy(p, cn.in[cn.start:cn.end]); n > 0 || len(p) == 0 {
			cn.start += n
			return n, nil
		}
		return cn.Read(p)
	}
	for d := &cn.decoder; ; {
		var used int
		n, used, err = d.Decode(p, cn.in[cn.start:cn.end])
		cn.start += used
		switch direct := min(d.Plain()-1, int64(len(p))); {
		case err != nil || d.Done() || n > 0 || len(p) == 0:
		case direct >= bufferSize: // but the end comes through the buffer, to show any surplus
			if n, err = cn.Read(p[:direct]); n > 0 {
				d.Took(n)
				err = nil
			}
		default:
			err = cn.fill()
		}
		switch {
		case err == io.EOF:
			return n, io.ErrUnexpectedEOF
		case err == nil && d.Done():
			return n, io.EOF
		case err != nil || n > 0 || len(p) == 0:
			return n, err
		}
	}
}

// skipBody drops what has arrived of the body, and reports whether that was all.
func (cn *conn) skipBody() bool {
	var scratch [512]byte
	for !cn.untilClose && !cn.decoder.Done() && cn.start < cn.end {
		_, used, err := cn.decoder.Decode(scratch[:], cn.in[cn.start:cn.end])
		if cn.start += used; err != nil {
			return false
		}
	}
	return !cn.untilClose && cn.decoder.Done()
}

// handOver takes the connection out of the pool, for another protocol.
func (cn *conn) handOver() net.Conn {
	if cn.uploading && !cn.upload.succeeds() {
		cn.close(nil)
	}
	c := cn.client
	c.mu.Lock()
	defer c.mu.Unlock()
	c.forget(cn, nil)
	return cn.withUnread()
}

// withUnread returns the connection with its unread input put back.
func (cn *conn) withUnread() net.Conn {
	return &tunnel{Conn: cn.Conn, early: bytes.NewReader(cn.in[cn.start:cn.end])}
}

type tunnel struct {
	net.Conn
	early *bytes.Reader
}

func (t *tunnel) Read(p []byte) (int, error) {
	if t.early.Len() > 0 {
		return t.early.Read(p)
	}
	return t.Conn.Read(p)
}

// CloseWrite tells the server that nothing more will be written.
func (t *tunnel) CloseWrite() error {
	if half, ok := t.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return http.ErrNotSupported
}
