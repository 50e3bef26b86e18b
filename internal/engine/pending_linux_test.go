package engine

import (
	"crypto/tls"
	"io"
	"net"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/engine/clock"
	"github.com/briskhttp/brisk/internal/selfsigned"
	"github.com/briskhttp/brisk/internal/testkit"
)

// serveOne gives the first connection to a new listener one turn of serve, and
// returns the listener's address.
func serveOne(t *testing.T, config *tls.Config, serve func(Conn) bool) (string, *Engine) {
	l, err := net.Listen("unix", "@brisk-"+t.Name()+time.Now().Format(time.StampNano))
	e, engineErr := New(Sharded)
	if err != nil || engineErr != nil {
		t.Fatal(err, engineErr)
	}
	go func() {
		defer e.Stop()
		defer l.Close()
		e.Accept(l, config, func(c Conn, _ net.Conn) Session {
			turns := 0
			return &funcSession{conn: c, closed: make(chan bool), serve: func(c Conn, _ bool) bool {
				turns++
				if turns == 1 {
					return serve(c)
				}
				_, err := c.Poll(make([]byte, 1))
				return err == nil
			}}
		})
	}()
	return l.Addr().String(), e
}

// fillSocket defers writes on c, which is or lies over socket, until one does not
// fit. A Unix socket then stays full until its peer reads. It returns the total.
func fillSocket(c Conn, socket *pollConn) (total int64) {
	piece := make([]byte, 4000)
	for socket.pending == nil {
		c.WriteDeferred(piece)
		socket.Send()
		total += int64(len(piece))
	}
	return total
}

// crypto/tls gives its closing alert five seconds, and a slow client may need more
// for the write that was deferred before it.
func TestADeferredWriteOutlastsTheAlertsDeadline(t *testing.T) {
	if testing.Short() {
		t.Skip("it waits out that deadline")
	}
	t.Parallel()
	cert, roots := selfsigned.Certificate("localhost")
	sent := make(chan int64, 1)
	address, e := serveOne(t, &tls.Config{Certificates: []tls.Certificate{cert}}, func(c Conn) bool {
		c.TLS().Handshake()
		sent <- fillSocket(c, c.(*tlsConn).pollConn)
		return false
	})
	client, err := tls.Dial("unix", address, &tls.Config{RootCAs: roots, ServerName: "localhost"})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	want := testkit.Receive(t, sent, "the socket to fill")
	time.Sleep(5500 * time.Millisecond)
	if got, err := io.Copy(io.Discard, client); got != want {
		t.Errorf("%d of %d bytes: %v", got, want, err)
	}
	testkit.Receive(t, e.Done(), "the engine to end")
}

func TestADeferredWriteKeepsItsDeadline(t *testing.T) {
	address, e := serveOne(t, nil, func(c Conn) bool {
		c.SetWriteDue(clock.Now().Add(50 * time.Millisecond))
		fillSocket(c, c.(*pollConn))
		c.SetWriteDue(clock.Never)
		return true
	})
	client, err := net.Dial("unix", address)
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	client.Write([]byte{1})
	testkit.Receive(t, e.Done(), "the connection to be closed")
}
