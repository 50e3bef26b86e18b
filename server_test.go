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
	go server.Serve(l)
	defer server.Close()
	p := (&site{t: t, kind: defaultKind, listener: l}).dial()
	p.send(get("/")).expect(200, p.LocalAddr().String())
}

func TestOptionsStarCanReachTheHandler(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		site := k.start(t, &brisk.Server{Handler: pong, DisableGeneralOptionsHandler: true})
		site.dial().send(request("OPTIONS *", "", "")).expect(200, "pong")
	})
}

// guarded embeds a native handler and puts a check in front of it.
type guarded struct{ brisk.Handler }

func (guarded) ServeHTTP(w http.ResponseWriter, r *http.Request) { w.WriteHeader(401) }

func TestEmbeddedNativeHandlerIsNotCalledDirectly(t *testing.T) {
	defaultKind.serve(t, guarded{pong}).dial().send(get("/")).expect(401, "")
}

func TestHooksSeeWhatTheyDoUnderNetHTTP(t *testing.T) {
	history := func(k kind, raw ...string) string {
		var states []string
		ended := make(chan bool)
		p := k.start(t, &brisk.Server{
			ConnState: func(c net.Conn, state http.ConnState) {
				if states = append(states, fmt.Sprintf("%T %v", c, state)); state == http.StateClosed || state == http.StateHijacked {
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
		}).dial()
		for _, r := range raw {
			p.send(r).response()
		}
		p.Close()
		testkit.Receive(t, ended, "the last state")
		return strings.Join(states, ", ")
	}
	for _, secure := range []bool{false, true} {
		ours, theirs := defaultKind, oracleKind
		ours.secure, theirs.secure = secure, secure
		for _, raw := range [][]string{nil, {get("/"), get("/")}, {get("/"), lastRequest}, {get("/hijack")}} {
			equal(t, "states", history(ours, raw...), history(theirs, raw...))
		}
	}

	type key struct{}
	defaultKind.start(t, &brisk.Server{
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, key{}, fmt.Sprintf("%T %v", c, ctx.Value(http.ServerContextKey) != nil))
		},
		Handler: brisk.Handler(func(c brisk.Ctx) error { return c.Text(200, c.Context().Value(key{}).(string)) }),
	}).dial().send(get("/")).expect(200, "*net.TCPConn true")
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
	on(t, everyKind, func(t *testing.T, k kind) {
		t.Parallel()
		g, told := newGate(), make(chan bool)
		server := &brisk.Server{Handler: g}
		server.RegisterOnShutdown(sync.OnceFunc(func() { close(told) }))
		site := k.start(t, server)
		silent, err := site.dialPlain(t.Context(), "", "")
		check(t, err)
		defer silent.Close()
		stalled, arriving := site.dial().send("GET"), site.dial().send("GET")
		idle, busy, hijacked := site.dial(), site.dial().send(get("/busy")), site.dial().send(get("/hijack"))
		idle.send(get("/")).expect(200, "done")
		<-g.entered
		<-g.entered

		done := make(chan error)
		go func() { done <- server.Shutdown(context.Background()) }()
		equal(t, "Serve", testkit.Receive(t, site.served, "Serve"), http.ErrServerClosed)
		testkit.Receive(t, told, "RegisterOnShutdown")
		arriving.send(get("/")[3:]).expect(200, "done")
		idle.expectClosed()
		stalled.expectClosed()

		late, cancel := context.WithCancel(context.Background())
		cancel()
		equal(t, "Shutdown with a request running", server.Shutdown(late), context.Canceled)
		close(g.open)
		equal(t, "close", busy.expect(200, "done").Close, true)
		check(t, testkit.Receive(t, done, "Shutdown"))
		check(t, server.Shutdown(late))

		line, err := hijacked.send("alive\n").r.ReadString('\n')
		check(t, err)
		equal(t, "hijacked", line, "alive\n")
		equal(t, "Serve again", server.Serve(k.listen(t)), http.ErrServerClosed)
		equal(t, "ListenAndServe again", server.ListenAndServe(), http.ErrServerClosed)
	})
}

func TestClose(t *testing.T) {
	on(t, everyKind, func(t *testing.T, k kind) {
		g := newGate()
		server := &brisk.Server{Handler: g}
		site := k.start(t, server)
		idle, busy := site.dial(), site.dial().send(get("/busy"))
		idle.send(get("/")).expect(200, "done")
		<-g.entered
		check(t, server.Close())
		equal(t, "Serve", testkit.Receive(t, site.served, "Serve"), http.ErrServerClosed)
		equal(t, "cancelled", testkit.Receive(t, g.entered, "the context"), false)
		idle.expectClosed()
		busy.expectClosed()
	})
}

func TestClosingTheListenerEndsServeOnly(t *testing.T) {
	on(t, everyKind, func(t *testing.T, k kind) {
		site := k.serve(t, pong)
		p := site.dial()
		p.send(get("/")).expect(200, "pong")
		site.listener.Close()
		equal(t, "Serve says closed", errors.Is(testkit.Receive(t, site.served, "Serve"), net.ErrClosed), true)
		p.send(get("/")).expect(200, "pong")
	})
}

func TestKeepAlivesCanBeTurnedOff(t *testing.T) {
	on(t, engines, func(t *testing.T, k kind) {
		server := &brisk.Server{Handler: pong}
		site := k.start(t, server)
		idle := site.dial()
		idle.send(get("/")).expect(200, "pong")
		server.SetKeepAlivesEnabled(false)
		idle.expectClosed()
		equal(t, "close", site.dial().send(get("/")).expect(200, "pong").Close, true)
		server.SetKeepAlivesEnabled(true)
		equal(t, "close", site.dial().send(get("/")).expect(200, "pong").Close, false)
	})
}

func TestRunDrains(t *testing.T) {
	on(t, []kind{defaultKind, portableKind}, func(t *testing.T, k kind) {
		t.Parallel()
		server := &brisk.Server{Portable: k.portable, DrainDelay: time.Second, Handler: brisk.Handler(func(c brisk.Ctx) error {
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
		site := &site{t: t, kind: k, listener: k.listen(t)}
		ctx, stop := context.WithCancel(context.Background())
		done := make(chan error)
		go func() { done <- server.RunOn(ctx, site.listener) }()
		site.dial().send(get("/")).expect(200, "ready")
		stream := site.dial().send(get("/stream")).head()
		start := time.Now()
		stop()
		equal(t, "stream", bodyOf(t, stream), "draining <nil>")
		equal(t, "close", site.dial().send(get("/")).expect(200, "draining <nil>").Close, true)
		check(t, testkit.Receive(t, done, "Run"))
		equal(t, "stopped early", time.Since(start) < server.DrainDelay, false)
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
	site := &site{t: t, kind: defaultKind, listener: <-addr}
	taken := (&brisk.Server{Addr: site.listener.Addr().String()}).Run(ctx)
	contains(t, "a port in use", fmt.Sprint(taken), "listen")
	p := site.dial().send(get("/busy"))
	<-g.entered
	stop()
	contains(t, "error", fmt.Sprint(testkit.Receive(t, done, "Run")), "DrainTimeout of 20ms")
	p.expectClosed()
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
	if c.reads++; c.reads > 1 {
		return 0, c.fail()
	}
	return c.Conn.Read(p)
}

func TestFailingConnectionEndsItsRequestOnly(t *testing.T) {
	for _, fail := range []func() error{
		func() error { return os.ErrDeadlineExceeded }, // a timeout that nobody asked for
		func() error { panic("in Read") },
	} {
		l := faultyListener{defaultKind.listen(t), fail}
		server := &brisk.Server{ErrorLog: log.New(io.Discard, "", 0), Handler: brisk.Handler(func(c brisk.Ctx) error {
			<-c.Context().Done()
			return pong(c)
		})}
		go server.Serve(l)
		p := (&site{t: t, kind: defaultKind, listener: l}).dial()
		p.send(get("/")).expect(200, "pong")
		p.expectClosed()
		server.Close()
	}
}

func TestPanickingHookEndsItsConnectionOnly(t *testing.T) {
	var active atomic.Int32
	site := defaultKind.start(t, &brisk.Server{Handler: pong, ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateActive && active.Add(1) == 1 {
			panic("in the hook")
		}
	}})
	site.dial().send(get("/")).expectClosed()
	site.dial().send(get("/")).expect(200, "pong")
	contains(t, "log", site.log.String(), "in the hook")
}
