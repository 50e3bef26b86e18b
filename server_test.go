package brisk_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestServerHasEveryFieldAndMethodOfNetHTTP(t *testing.T) {
	theirs, ours := reflect.TypeFor[http.Server](), reflect.TypeFor[brisk.Server]()
	for field := range theirs.Fields() {
		if got, ok := ours.FieldByName(field.Name); field.IsExported() && (!ok || got.Type != field.Type) {
			t.Errorf("field %s %v is missing", field.Name, field.Type)
		}
	}
	for method, value := range reflect.New(theirs).Methods() {
		if got := reflect.New(ours).MethodByName(method.Name); !got.IsValid() || got.Type() != value.Type() {
			t.Errorf("method %s %v is missing", method.Name, value.Type())
		}
	}
}

func TestIPv6(t *testing.T) {
	l, err := net.Listen("tcp6", "[::1]:0")
	if err != nil {
		t.Skipf("no IPv6 loopback: %v", err)
	}
	server := &brisk.Server{Handler: brisk.Handler(func(c brisk.Ctx) error { return c.Text(200, c.RemoteAddr()) })}
	conn := servertest.Default.StartOn(t, server, l).Dial()
	conn.Send(servertest.Get("/")).Expect(200, conn.LocalAddr().String())
}

func TestOptionsStarCanReachTheHandler(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		ts := mode.Start(t, &brisk.Server{Handler: servertest.Pong, DisableGeneralOptionsHandler: true})
		ts.Dial().Send(servertest.Request("OPTIONS *", "", "")).Expect(200, "pong")
	})
}

// guarded embeds a native handler and puts a check in front of it.
type guarded struct{ brisk.Handler }

func (guarded) ServeHTTP(w http.ResponseWriter, r *http.Request) { w.WriteHeader(401) }

func TestEmbeddedNativeHandlerIsNotCalledDirectly(t *testing.T) {
	servertest.Default.Serve(t, guarded{servertest.Pong}).Dial().Send(servertest.Get("/")).Expect(401, "")
}

func TestHooksSeeWhatTheyDoUnderNetHTTP(t *testing.T) {
	history := func(mode servertest.Mode, raw ...string) string {
		var states []string
		ended := make(chan bool)
		conn := mode.Start(t, &brisk.Server{
			ConnState: func(c net.Conn, state http.ConnState) {
				states = append(states, fmt.Sprintf("%T %v", c, state))
				if state == http.StateClosed || state == http.StateHijacked {
					close(ended)
				}
			},
			Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path == "/hijack" {
					c, _, _ := w.(http.Hijacker).Hijack()
					io.WriteString(c, "HTTP/1.1 204 \r\n\r\n")
					c.Close()
				}
			}),
		}).Dial()
		for _, r := range raw {
			conn.Send(r).ReadResponse()
		}
		conn.Close()
		testkit.Receive(t, ended, "the last state")
		return strings.Join(states, ", ")
	}
	for _, secure := range []bool{false, true} {
		ours, theirs := servertest.Default, servertest.NetHTTP
		ours.TLS, theirs.TLS = secure, secure
		for _, raw := range [][]string{nil, {servertest.Get("/"), servertest.Get("/")}, {servertest.Get("/"), servertest.LastRequest}, {servertest.Get("/hijack")}} {
			testkit.Equal(t, "states", history(ours, raw...), history(theirs, raw...))
		}
	}

	type key struct{}
	servertest.Default.Start(t, &brisk.Server{
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, key{}, fmt.Sprintf("%T %v", c, ctx.Value(http.ServerContextKey) != nil))
		},
		Handler: brisk.Handler(func(c brisk.Ctx) error { return c.Text(200, c.Context().Value(key{}).(string)) }),
	}).Dial().Send(servertest.Get("/")).Expect(200, "*net.TCPConn true")
}

// A gate is a handler that holds /busy until it is opened, and hijacks /hijack.
type gate struct{ entered, open chan bool }

func newGate() gate { return gate{make(chan bool, 10), make(chan bool)} }

func (g gate) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch r.URL.Path {
	case "/busy":
		g.entered <- true
		select {
		case <-g.open:
		case <-r.Context().Done():
			g.entered <- false
		}
	case "/hijack":
		c, _, _ := w.(http.Hijacker).Hijack()
		defer c.Close()
		g.entered <- true
		io.Copy(c, struct{ io.Reader }{c})
		return
	}
	io.WriteString(w, "done")
}

func TestShutdown(t *testing.T) {
	servertest.Run(t, servertest.AllHTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		t.Parallel()
		g, told := newGate(), make(chan bool)
		server := &brisk.Server{Handler: g}
		server.RegisterOnShutdown(sync.OnceFunc(func() { close(told) }))
		ts := mode.Start(t, server)
		silent, err := ts.DialContext(t.Context(), "", "")
		testkit.Check(t, err)
		defer silent.Close()
		stalled, arriving := ts.Dial().Send("GET"), ts.Dial().Send("GET")
		idle, busy, hijacked := ts.Dial(), ts.Dial().Send(servertest.Get("/busy")), ts.Dial().Send(servertest.Get("/hijack"))
		idle.Send(servertest.Get("/")).Expect(200, "done")
		<-g.entered
		<-g.entered

		done := make(chan error)
		go func() { done <- server.Shutdown(context.Background()) }()
		testkit.Equal(t, "Serve", testkit.Receive(t, ts.Served, "Serve"), http.ErrServerClosed)
		testkit.Receive(t, told, "RegisterOnShutdown")
		arriving.Send(servertest.Get("/")[3:]).Expect(200, "done")
		idle.ExpectClosed()
		stalled.ExpectClosed()

		late, cancel := context.WithCancel(context.Background())
		cancel()
		testkit.Equal(t, "Shutdown with a request running", server.Shutdown(late), context.Canceled)
		close(g.open)
		testkit.Equal(t, "close", busy.Expect(200, "done").Close, true)
		testkit.Check(t, testkit.Receive(t, done, "Shutdown"))
		testkit.Check(t, server.Shutdown(late))

		line, err := hijacked.Send("alive\n").Reader.ReadString('\n')
		testkit.Check(t, err)
		testkit.Equal(t, "hijacked", line, "alive\n")
		testkit.Equal(t, "Serve again", server.Serve(mode.Listen(t)), http.ErrServerClosed)
		testkit.Equal(t, "ListenAndServe again", server.ListenAndServe(), http.ErrServerClosed)
	})
}

func TestClose(t *testing.T) {
	servertest.Run(t, servertest.AllHTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		g := newGate()
		server := &brisk.Server{Handler: g}
		ts := mode.Start(t, server)
		idle, busy := ts.Dial(), ts.Dial().Send(servertest.Get("/busy"))
		idle.Send(servertest.Get("/")).Expect(200, "done")
		<-g.entered
		testkit.Check(t, server.Close())
		testkit.Equal(t, "Serve", testkit.Receive(t, ts.Served, "Serve"), http.ErrServerClosed)
		testkit.Equal(t, "cancelled", testkit.Receive(t, g.entered, "the context"), false)
		idle.ExpectClosed()
		busy.ExpectClosed()
	})
}

func TestClosingTheListenerEndsServeOnly(t *testing.T) {
	servertest.Run(t, servertest.AllHTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		ts := mode.Serve(t, servertest.Pong)
		conn := ts.Dial()
		conn.Send(servertest.Get("/")).Expect(200, "pong")
		ts.Listener.Close()
		testkit.Equal(t, "Serve says closed", errors.Is(testkit.Receive(t, ts.Served, "Serve"), net.ErrClosed), true)
		conn.Send(servertest.Get("/")).Expect(200, "pong")
	})
}

func TestKeepAlivesCanBeTurnedOff(t *testing.T) {
	servertest.Run(t, servertest.HTTP1Modes, func(t *testing.T, mode servertest.Mode) {
		server := &brisk.Server{Handler: servertest.Pong}
		ts := mode.Start(t, server)
		idle := ts.Dial()
		idle.Send(servertest.Get("/")).Expect(200, "pong")
		server.SetKeepAlivesEnabled(false)
		idle.ExpectClosed()
		testkit.Equal(t, "close", ts.Dial().Send(servertest.Get("/")).Expect(200, "pong").Close, true)
		server.SetKeepAlivesEnabled(true)
		testkit.Equal(t, "close", ts.Dial().Send(servertest.Get("/")).Expect(200, "pong").Close, false)
	})
}

func TestRunDrains(t *testing.T) {
	servertest.Run(t, []servertest.Mode{servertest.Default, servertest.Portable}, func(t *testing.T, mode servertest.Mode) {
		t.Parallel()
		server := &brisk.Server{Portable: mode.Portable, DrainDelay: time.Second, Handler: brisk.Handler(func(c brisk.Ctx) error {
			if c.Path() == "/stream" {
				c.Flush()
				<-brisk.Draining(c.Context())
			}
			select {
			case <-brisk.Draining(c.Context()):
				_, err := fmt.Fprint(c, "draining ", c.Context().Err())
				return err
			default:
				return c.Text(200, "ready")
			}
		})}
		ts := mode.Attach(t, mode.Listen(t))
		ctx, stop := context.WithCancel(context.Background())
		done := make(chan error)
		go func() { done <- server.RunOn(ctx, ts.Listener) }()
		ts.Dial().Send(servertest.Get("/")).Expect(200, "ready")
		stream := ts.Dial().Send(servertest.Get("/stream")).ReadHeader()
		start := time.Now()
		stop()
		testkit.Equal(t, "stream", servertest.ReadBody(t, stream), "draining <nil>")
		testkit.Equal(t, "close", ts.Dial().Send(servertest.Get("/")).Expect(200, "draining <nil>").Close, true)
		testkit.Check(t, testkit.Receive(t, done, "Run"))
		testkit.Equal(t, "stopped early", time.Since(start) < server.DrainDelay, false)
	})
}

func TestRunGivesUpAfterDrainTimeout(t *testing.T) {
	g, addr := newGate(), make(chan net.Listener, 1)
	server := &brisk.Server{Addr: "127.0.0.1:0", Handler: g, DrainTimeout: 20 * time.Millisecond, BaseContext: func(l net.Listener) context.Context {
		addr <- l
		return context.Background()
	}}
	ctx, stop := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- server.Run(ctx) }()
	ts := servertest.Default.Attach(t, <-addr)
	taken := (&brisk.Server{Addr: ts.Listener.Addr().String()}).Run(ctx)
	testkit.Contains(t, "a port in use", fmt.Sprint(taken), "listen")
	conn := ts.Dial().Send(servertest.Get("/busy"))
	<-g.entered
	stop()
	testkit.Contains(t, "error", fmt.Sprint(testkit.Receive(t, done, "Run")), "DrainTimeout of 20ms")
	conn.ExpectClosed()
}

// A faultyListener's connections call fail in place of their second Read.
type faultyListener struct {
	net.Listener
	fail func() error
}

type faultyConn struct {
	net.Conn
	fail  func() error
	reads int
}

func (l faultyListener) Accept() (net.Conn, error) {
	c, err := l.Listener.Accept()
	return &faultyConn{Conn: c, fail: l.fail}, err
}

func (c *faultyConn) Read(p []byte) (int, error) {
	c.reads++
	if c.reads > 1 {
		return 0, c.fail()
	}
	return c.Conn.Read(p)
}

func TestFailingConnectionEndsItsRequestOnly(t *testing.T) {
	for _, fail := range []func() error{
		func() error { return os.ErrDeadlineExceeded }, // a timeout that nobody asked for
		func() error { panic("in Read") },
	} {
		l := faultyListener{servertest.Default.Listen(t), fail}
		server := &brisk.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: brisk.Handler(func(c brisk.Ctx) error {
			<-c.Context().Done()
			return servertest.Pong(c)
		})}
		go server.Serve(l)
		conn := servertest.Default.Attach(t, l).Dial()
		conn.Send(servertest.Get("/")).Expect(200, "pong")
		conn.ExpectClosed()
		server.Close()
	}
}

func TestPanickingHookEndsItsConnectionOnly(t *testing.T) {
	var active atomic.Int32
	ts := servertest.Default.Start(t, &brisk.Server{Handler: servertest.Pong, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateActive && active.Add(1) == 1 {
			panic("in the hook")
		}
	}})
	ts.Dial().Send(servertest.Get("/")).ExpectClosed()
	ts.Dial().Send(servertest.Get("/")).Expect(200, "pong")
	testkit.Contains(t, "log", ts.Log.String(), "in the hook")
}
