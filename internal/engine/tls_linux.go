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

// A tlsConn is a pollConn under TLS. It wraps the Session too, so
// that it can end the connection with a close_notify.
type tlsConn struct {
	*pollConn
	Session
	socket   tlsSocket
	tlsLayer *tls.Conn
	readErr  error // an error that Poll met after some input, kept for the next read
	drained  bool  // crypto/tls holds no whole record that has not been read
}

func newTLSSession(c *pollConn, config *tls.Config, open func(Conn, net.Conn) Session) Session {
	t := &tlsConn{pollConn: c, socket: tlsSocket{Conn: c}}
	t.tlsLayer = tls.Server(&t.socket, config)
	t.Session = open(t, nil)
	return t
}

func (t *tlsConn) Serve(expired bool) bool {
	t.drained = false
	open := t.Session.Serve(expired)
	if !open {
		t.closeNotify()
		return false
	}
	// An empty socket does not mean that crypto/tls has no input buffered.
	if !t.drained {
		t.AssumeInput()
	}
	return true
}

// closeNotify writes the pending bytes and then the close_notify alert. crypto/tls
// gives the alert a short deadline, which must not apply to the response.
func (t *tlsConn) closeNotify() {
	if t.Failed() {
		return
	}
	if err := t.writePending(); err == nil {
		t.tlsLayer.CloseWrite()
	}
}

func (t *tlsConn) TLS() *tls.Conn { return t.tlsLayer }

func (t *tlsConn) Poll(p []byte) (n int, err error) {
	t.socket.polling = t.pollConn
	err = t.readErr
	for err == nil && n < len(p) {
		var got int
		got, err = t.tlsLayer.Read(p[n:])
		n += got
	}
	t.socket.polling = nil
	t.drained = err == ErrNoInput
	if t.drained {
		return n, nil
	}
	t.readErr = err
	if n > 0 {
		return n, nil
	}
	return 0, err
}

func (t *tlsConn) Read(p []byte) (int, error) {
	t.drained = false
	if t.readErr != nil {
		return 0, t.readErr
	}
	return t.tlsLayer.Read(p)
}

func (t *tlsConn) Write(p []byte) (int, error) { return t.tlsLayer.Write(p) }

func (t *tlsConn) WriteDeferred(p []byte) error {
	t.socket.deferring = t.pollConn
	_, err := t.tlsLayer.Write(p)
	t.socket.deferring = nil
	return err
}

func (t *tlsConn) WriteParts(parts [][]byte) error { return writeGathered(t.tlsLayer, parts) }

func (t *tlsConn) SendFile(header []byte, src *io.LimitedReader) (int64, error) {
	return writeThenCopy(t.tlsLayer, header, src)
}

func (t *tlsConn) CloseWrite() error {
	t.writePending()
	t.tlsLayer.CloseWrite() // fails only if the handshake or the socket has failed
	return t.pollConn.CloseWrite()
}

func (t *tlsConn) Detach() (net.Conn, []byte, error) {
	nc, _, err := t.pollConn.Detach()
	if err != nil {
		return nil, nil, err
	}
	t.socket.Conn = nc
	return t.tlsLayer, nil, t.tlsLayer.SetDeadline(time.Time{})
}
