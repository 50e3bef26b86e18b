package soak

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"time"
)

// patience bounds each exchange, so that a hang is a failure.
const patience = 30 * time.Second

// A Service is a server's two loopback addresses.
type Service struct{ Name, Clear, TLS string }

type protocol struct {
	name          string
	secure, http2 bool
}

var (
	http1Clear = protocol{name: "HTTP/1.1"}
	http1TLS   = protocol{name: "HTTP/1.1 over TLS", secure: true}
	http2Clear = protocol{name: "HTTP/2 in clear text", http2: true}
	http2TLS   = protocol{name: "HTTP/2 over TLS", secure: true, http2: true}
)

// A speaker is a protocol's side of a connection.
type speaker interface {
	// exchange sends all the calls, and then checks their responses. It returns
	// false if the server has asked for no more on this connection.
	exchange(calls ...*call) (more bool, err error)
}

var errLeft = errors.New("the client left on purpose")

// A wire is a TCP connection that can be made slow or cut short, beneath any TLS.
type wire struct {
	*net.TCPConn
	release func() bool

	readPause  time.Duration // after each 64 KiB
	unpaused   int
	writePiece int // if not zero, writes are cut into pieces of this size, with pauses
	budget     int // if not zero, it resets after this many bytes in either direction
}

func (w *wire) Read(p []byte) (int, error) {
	if w.unpaused >= 64<<10 {
		w.unpaused = 0
		time.Sleep(w.readPause)
	}
	n, err := w.TCPConn.Read(p)
	w.unpaused += n
	if w.spend(n) {
		return n, errLeft
	}
	return n, err
}

func (w *wire) Write(p []byte) (sent int, err error) {
	for sent < len(p) && err == nil {
		piece := p[sent:]
		if w.writePiece > 0 {
			piece = piece[:min(len(piece), w.writePiece)]
			time.Sleep(2 * time.Millisecond)
		}
		if w.budget > 0 {
			piece = piece[:min(len(piece), w.budget)]
		}
		var n int
		n, err = w.TCPConn.Write(piece)
		sent += n
		if w.spend(n) {
			err = errLeft
		}
	}
	return sent, err
}

// spend reports whether n more bytes have made it reset the connection.
func (w *wire) spend(n int) bool {
	if w.budget <= 0 {
		return false
	}
	w.budget -= n
	if w.budget > 0 {
		return false
	}
	w.SetLinger(0)
	w.TCPConn.Close()
	return true
}

// A link is one connection, which one goroutine owns.
type link struct {
	speaker
	wire *wire
	conn net.Conn // the wire, or TLS on it
}

// dial connects to s. The end of ctx closes the connection.
func dial(ctx context.Context, s Service, p protocol) (*link, error) {
	address := s.Clear
	if p.secure {
		address = s.TLS
	}
	nc, err := (&net.Dialer{Timeout: patience}).DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	nc.SetDeadline(time.Now().Add(patience))
	w := &wire{TCPConn: nc.(*net.TCPConn), release: context.AfterFunc(ctx, func() { nc.Close() })}
	l := &link{wire: w, conn: w}
	if p.secure {
		// Each worker makes up a certificate of its own.
		config := &tls.Config{InsecureSkipVerify: true, NextProtos: []string{"http/1.1"}}
		if p.http2 {
			config.NextProtos = []string{"h2"}
		}
		secured := tls.Client(w, config)
		l.conn = secured
		if err := secured.Handshake(); err != nil {
			l.close()
			return nil, err
		}
	}
	if p.http2 {
		l.speaker = newHTTP2(l.conn, p.secure)
	} else {
		l.speaker = newHTTP1(l.conn)
	}
	return l, nil
}

func (l *link) exchange(calls ...*call) (more bool, err error) {
	l.wire.SetDeadline(time.Now().Add(patience))
	return l.speaker.exchange(calls...)
}

func (l *link) close() {
	l.wire.release()
	l.conn.Close()
}

// closeWrite half-closes: TLS first, if there is any, and then TCP.
func (l *link) closeWrite() error {
	if secured, ok := l.conn.(*tls.Conn); ok {
		if err := secured.CloseWrite(); err != nil {
			return err
		}
	}
	return l.wire.CloseWrite()
}
