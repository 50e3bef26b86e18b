package server_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func withProcessors(t *testing.T, n int) {
	before := runtime.GOMAXPROCS(n)
	t.Cleanup(func() { runtime.GOMAXPROCS(before) })
}

// spinServerVariable makes the test binary a server. It needs a process to itself,
// because a client's system calls would wake Go's monitor thread.
const spinServerVariable = "BRISK_TEST_SPIN_SERVER"

// serveSpinners prints its address, and serves until its input ends. Its handlers
// compute for ever unless something else gets to run.
func serveSpinners(t *testing.T) {
	var released atomic.Bool
	mux := http.NewServeMux()
	mux.HandleFunc("/release", func(http.ResponseWriter, *http.Request) { released.Store(true) })
	mux.HandleFunc("/until-released", func(http.ResponseWriter, *http.Request) {
		for !released.Load() {
		}
	})
	mux.HandleFunc("/until-deadline", func(_ http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(r.Context(), 50*time.Millisecond)
		defer cancel()
		for ctx.Err() == nil {
		}
	})
	mux.HandleFunc("/until-client-leaves", func(_ http.ResponseWriter, r *http.Request) {
		for r.Context().Err() == nil {
		}
		fmt.Println("left")
	})
	ts := servertest.H2C.Start(t, &brisk.Server{Handler: mux, ReadTimeout: time.Hour, WriteTimeout: time.Hour})
	fmt.Println(ts.Listener.Addr())
	io.Copy(io.Discard, os.Stdin)
}

// startSpinServer returns the server's address, and the lines that it prints later.
func startSpinServer(t *testing.T, procs int) (address string, lines <-chan string) {
	cmd := exec.Command(os.Args[0], "-test.run=^TestComputingHandlersArePreemptedAfterAnIdleSpell$")
	cmd.Env = append(os.Environ(), spinServerVariable+"=1", fmt.Sprint("GOMAXPROCS=", procs))
	_, err := cmd.StdinPipe()
	testkit.Check(t, err)
	out, err := cmd.StdoutPipe()
	testkit.Check(t, err)
	testkit.Check(t, cmd.Start())
	t.Cleanup(func() { cmd.Process.Kill(); cmd.Wait() })
	printed := make(chan string, 100)
	go func() {
		for s := bufio.NewScanner(out); s.Scan(); {
			printed <- s.Text()
		}
	}()
	return testkit.Receive(t, printed, "the server's address"), printed
}

func TestComputingHandlersArePreemptedAfterAnIdleSpell(t *testing.T) {
	if os.Getenv(spinServerVariable) != "" {
		serveSpinners(t)
		return
	}
	type server struct {
		name, path string
		spinners   []*servertest.RawConn
		other      *servertest.RawConn
		lines      <-chan string
	}
	var servers []server
	for _, procs := range []int{1, 2, 4} {
		for _, path := range []string{"/until-released", "/until-deadline", "/until-client-leaves"} {
			address, lines := startSpinServer(t, procs)
			var clients []*servertest.RawConn
			for range procs + 1 {
				c, err := net.Dial("tcp", address)
				testkit.Check(t, err)
				defer c.Close()
				conn := &servertest.RawConn{Conn: c, T: t, Reader: bufio.NewReader(c)}
				conn.Send(servertest.Get("/")).ReadResponse()
				clients = append(clients, conn)
			}
			servers = append(servers, server{fmt.Sprint(path[1:], "-on-", procs), path, clients[1:], clients[0], lines})
		}
	}
	time.Sleep(2500 * time.Millisecond) // until the workers have retired, and no timer is near
	for _, s := range servers {
		t.Run(s.name, func(t *testing.T) {
			for _, conn := range append(s.spinners, s.other) {
				conn.T = t
				conn.SetDeadline(time.Now().Add(testkit.Timeout))
			}
			for _, conn := range s.spinners {
				conn.Send(servertest.Get(s.path))
			}
			time.Sleep(20 * time.Millisecond)
			if s.path == "/until-released" {
				s.other.Send(servertest.Get("/release")).Expect(200, "")
			}
			for _, conn := range s.spinners {
				if s.path == "/until-client-leaves" {
					conn.Close()
					testkit.Equal(t, "the handler's output", testkit.Receive(t, s.lines, "the handler to end"), "left")
				} else {
					conn.Expect(200, "")
				}
			}
		})
	}
}

// The slow handler computes until the client has the quick response, so a response that
// waits for its end never comes.
func TestAFinishedReplyDoesNotWaitForAHandlerThatComputes(t *testing.T) {
	for _, procs := range []int{1, 2} {
		t.Run(fmt.Sprint(procs), func(t *testing.T) {
			withProcessors(t, procs)
			servertest.Run(t, append(servertest.HTTP1Modes, servertest.HTTP2Modes...), func(t *testing.T, mode servertest.Mode) {
				var computing atomic.Bool
				defer computing.Store(false)
				ts := mode.Start(t, &brisk.Server{WriteTimeout: time.Minute, Handler: brisk.Handler(func(c brisk.Ctx) error {
					for c.Path() == "/slow" && computing.Load() {
					}
					return c.Text(200, c.Path())
				})})
				if mode.HTTP2 {
					f := ts.DialHTTP2()
					for id := uint32(1); id < 1000; id += 2 { // so that responses are being batched
						f.Open(id, "/", true)
						f.Await(fmt.Sprint(id, " data /"))
					}
					computing.Store(true)
					f.Open(1001, "/quick", true)
					f.Open(1003, "/slow", true)
					f.Open(1005, "/slow", true)
					f.Await("1001 data /quick")
					return
				}
				first, second := ts.Dial(), ts.Dial()
				warmUp := func() {
					for range 40 {
						first.Send(strings.Repeat(servertest.Get("/"), 2))
						second.Send(servertest.Get("/")).Expect(200, "/")
						first.Expect(200, "/")
						first.Expect(200, "/")
					}
				}
				for range 5 {
					warmUp()
					computing.Store(true)
					first.Send(servertest.Get("/quick"))
					second.Send(servertest.Get("/slow"))
					first.Expect(200, "/quick")
					computing.Store(false)
					second.Expect(200, "/slow")

					warmUp()
					computing.Store(true)
					first.Send(servertest.Get("/quick")+servertest.Get("/slow")).Expect(200, "/quick")
					computing.Store(false)
					first.Expect(200, "/slow")
				}
			})
		})
	}
}

// Each slow handler sees whether the response before it has been written.
func TestPipelinedRepliesGoAtOnceWhileHandlersStaySlow(t *testing.T) {
	l := &servertest.CountingListener{Listener: servertest.Default.Listen(t)}
	var atQuick, waited atomic.Int64
	server := &brisk.Server{Handler: brisk.Handler(func(c brisk.Ctx) error {
		switch c.Path() {
		case "/quick":
			atQuick.Store(l.Writes.Load())
		case "/slow":
			if l.Writes.Load() == atQuick.Load() {
				waited.Add(1)
			}
			testkit.Compute(3 * time.Millisecond)
		}
		return servertest.Pong(c)
	})}
	conn := servertest.Default.StartOn(t, server, l).Dial()
	for i := range 60 {
		if i < 40 {
			conn.Send(servertest.Get("/") + servertest.Get("/"))
		} else {
			conn.Send(servertest.Get("/quick") + servertest.Get("/slow"))
		}
		conn.Expect(200, "pong")
		conn.Expect(200, "pong")
	}
	if n := waited.Load(); n > 1 {
		t.Errorf("%d replies of 20 waited for a slow handler; only the first may", n)
	}
}

// Time is counted in the background goroutine's time slices, so the result does not
// depend on how busy the machine is. A worker that gave way after every few
// requests would answer about three in each.
func TestRequestsGetTheirShareBesideAGoroutineThatComputes(t *testing.T) {
	withProcessors(t, 1)
	const conns, rounds = 100, 10
	var answered, slices atomic.Int64
	ts := servertest.Default.Serve(t, brisk.Handler(func(c brisk.Ctx) error {
		testkit.Compute(100 * time.Microsecond)
		answered.Add(1)
		return servertest.Pong(c)
	}))
	var clients []*servertest.RawConn
	for range conns {
		conn := ts.Dial()
		conn.SetDeadline(time.Now().Add(6 * testkit.Timeout))
		conn.Send(servertest.Get("/")).Expect(200, "pong")
		clients = append(clients, conn)
	}
	var stop atomic.Bool
	var background sync.WaitGroup
	defer background.Wait()
	defer stop.Store(true)
	background.Go(func() {
		for last := answered.Load(); !stop.Load(); {
			if n := answered.Load(); n != last {
				last = n
				slices.Add(1)
			}
		}
	})
	for range rounds {
		for _, conn := range clients {
			conn.Send(servertest.Get("/"))
		}
		for _, conn := range clients {
			conn.Expect(200, "pong")
		}
	}
	if n := slices.Load(); n > conns*rounds/8 {
		t.Errorf("%d requests were spread over %d time slices", conns*rounds, n)
	}
}
