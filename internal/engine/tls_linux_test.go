package engine

import (
	"crypto/tls"
	"io"
	"net"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/briskhttp/brisk/internal/selfsigned"
	"github.com/briskhttp/brisk/internal/testkit"
)

// crypto/tls gives its closing alert five seconds, and a slow client may need more
// for what was posted before it.
func TestWhatIsPostedOutlastsTheAlertsDeadline(t *testing.T) {
	t.Parallel()
	cert, roots := selfsigned.Certificate("localhost")
	l, err := net.Listen("tcp", "127.0.0.1:0")
	e, engineErr := New(Sharded)
	if err != nil || engineErr != nil {
		t.Fatal(err, engineErr)
	}
	defer l.Close()
	sent := make(chan int64, 1)
	go func() {
		defer e.Stop()
		e.Accept(l, &tls.Config{Certificates: []tls.Certificate{cert}}, func(c Conn, _ net.Conn) Session {
			return &script{conn: c, closed: make(chan bool), serve: func(c Conn, _ bool) bool {
				c.TLS().Handshake()
				socket, total := c.(*tlsConn).pollConn, int64(0)
				unix.SetsockoptInt(socket.fd, unix.SOL_SOCKET, unix.SO_SNDBUF, 4096)
				// Until a piece no longer fits.
				for piece := make([]byte, 4000); ; time.Sleep(time.Millisecond) {
					c.Post(piece)
					total += int64(len(piece))
					l := socket.letter
					n, _ := send(socket.fd, l.text, 0)
					if l.text = l.text[:copy(l.text, l.text[max(n, 0):])]; len(l.text) > 0 {
						unacked, _ := unix.IoctlGetInt(socket.fd, unix.SIOCOUTQNSD)
						if time.Sleep(100 * time.Millisecond); unacked > 0 {
							break
						}
						socket.sendNow()
					}
				}
				sent <- total
				return false
			}}
		})
	}()
	client, err := tls.Dial("tcp", l.Addr().String(), &tls.Config{RootCAs: roots, ServerName: "localhost"})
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
