package exchange_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestHijack(t *testing.T) {
	servertest.Run(t, servertest.AllHTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		conns := make(chan net.Conn, 1)
		conn := mode.Start(t, &brisk.Server{WriteTimeout: time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/upgrade" {
				return
			}
			r.Context().Done()
			w.Header().Set("Connection", "Upgrade")
			w.Header().Set("Upgrade", "echo")
			w.WriteHeader(101)
			c, rw, err := w.(http.Hijacker).Hijack()
			testkit.Assert(err == nil)
			conns <- c
			early, _ := rw.Peek(rw.Reader.Buffered())
			go func() {
				defer c.Close()
				c.Write(early)
				io.Copy(c, struct{ io.Reader }{c})
			}()
		})}).Dial()
		conn.Send(servertest.Get("/")+servertest.Get("/upgrade")+"early ").Expect(200, "")
		testkit.Equal(t, "Connection", conn.Expect(101, "").Header.Get("Connection"), "Upgrade")
		line, err := conn.Send("late\n").Reader.ReadString('\n')
		testkit.Check(t, err)
		testkit.Equal(t, "echo", line, "early late\n")
		want := map[string]string{"tcp": "*net.TCPConn", "unix": "*net.UnixConn", "memory": "*brisktest.pipeConn"}[mode.Network]
		if mode.TLS {
			want = fmt.Sprintf("%T", new(tls.Conn))
		}
		testkit.Equal(t, "type", fmt.Sprintf("%T", <-conns), want)
	})
}

func TestConnectReplyHasNoFraming(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		conn := mode.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			w.Header()["Date"] = nil
			w.WriteHeader(200)
			c, _, err := w.(http.Hijacker).Hijack()
			testkit.Assert(err == nil)
			io.WriteString(c, r.Host+" "+r.URL.Host)
			c.Close()
		})).Dial()
		all, err := io.ReadAll(conn.Send(servertest.Request("CONNECT a.example:443", "", "")).Reader)
		testkit.Check(t, err)
		testkit.Equal(t, "bytes", string(all), "HTTP/1.1 200 OK\r\n\r\na.example:443 a.example:443")
	})
}

func TestHijackEndsAPendingReadButNotTheContext(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		mode.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			read := make(chan error)
			testkit.GoUntilBlocked(t, func() { _, err := io.ReadAll(r.Body); read <- err })
			c, _, err := w.(http.Hijacker).Hijack()
			testkit.Assert(err == nil)
			fmt.Fprint(c, "HTTP/1.0 200 OK\r\n\r\n", <-read != nil, r.Context().Err())
			c.Close()
		})).Dial().Send(servertest.Request("POST /", "Content-Length: 9\r\n", "a")).Expect(200, "true <nil>")
	})
}
