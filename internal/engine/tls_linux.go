package engine

import (
	"crypto/tls"
	"io"
	"net"
	"time"
)

// A tlsSocket is what crypto/tls reads and writes: the pollConn, or after
// Detach the net.Conn that replaced it.
type tlsSocket struct {
	net.Conn
	polling   *pollConn // set during Poll
	deferring *pollConn // set during WriteDeferred
}

func (s *tlsSocket) Read(p []byte) (int, error) {
	if s.polling == nil {
		return s.Conn.Read(p)
	}
	n, err := s.polling.Poll(p)
	if n == 0 && err == nil {
		return 0, ErrNoInput
	}
	return n, err
}

func (s *tlsSocket) Write(p []byte) (int, error) {
	if s.deferring == nil {
		return s.Conn.Write(p)
	}
	return len(p), s.deferring.WriteDeferred(p)
}

// A tlsConn is a pollConn under TLS. It stands between the shard and the
// Session, so that it can end the connection with a close_notify.
type tlsConn struct {
	*pollConn
	Session
	socket  tlsSocket
	secure  *tls.Conn
	readErr error // met by Poll behind some input
	emptied bool  // crypto/tls holds no whole record that has not been read
}

func newTLSSession(c *pollConn, config *tls.Config, open func(Conn, net.Conn) Session) Session {
	t := &tlsConn{pollConn: c, socket: tlsSocket{Conn: c}}
	t.secure = tls.Server(&t.socket, config)
	t.Session = open(t, nil)
	return t
}

func (t *tlsConn) Serve(expired bool) bool {
	t.emptied = false
	if !t.Session.Serve(expired) {
		// The alert has a short deadline of its own, which must not cover the response.
		if !t.Failed() && t.writePending() == nil {
			t.secure.CloseWrite()
		}
		return false
	}
	// An empty socket says nothing of what crypto/tls has read ahead.
	if !t.emptied {
		t.AssumeInput()
	}
	return true
}

func (t *tlsConn) TLS() *tls.Conn { return t.secure }

func (t *tlsConn) Poll(p []byte) (n int, err error) {
	t.socket.polling = t.pollConn
	for err = t.readErr; err == nil && n < len(p); {
		var got int
		got, err = t.secure.Read(p[n:])
		n += got
	}
	t.socket.polling = nil
	if t.emptied = err == ErrNoInput; t.emptied {
		return n, nil
	}
	if t.readErr = err; n > 0 {
		return n, nil
	}
	return 0, err
}

func (t *tlsConn) Read(p []byte) (int, error) {
	t.emptied = false
	if t.readErr != nil {
		return 0, t.readErr
	}
	return t.secure.Read(p)
}

func (t *tlsConn) Write(p []byte) (int, error) { return t.secure.Write(p) }

func (t *tlsConn) WriteDeferred(p []byte) error {
	t.socket.deferring = t.pollConn
	_, err := t.secure.Write(p)
	t.socket.deferring = nil
	return err
}

func (t *tlsConn) WriteParts(parts [][]byte) error { return writeGathered(t.secure, parts) }

func (t *tlsConn) SendFile(head []byte, src *io.LimitedReader) (int64, error) {
	return writeThenCopy(t.secure, head, src)
}

func (t *tlsConn) CloseWrite() error {
	t.writePending()
	t.secure.CloseWrite() // fails only if the handshake or the socket has
	return t.pollConn.CloseWrite()
}

func (t *tlsConn) Detach() (net.Conn, []byte, error) {
	nc, _, err := t.pollConn.Detach()
	if err != nil {
		return nil, nil, err
	}
	t.socket.Conn = nc
	return t.secure, nil, t.secure.SetDeadline(time.Time{})
}
