package brisk_test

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
	site := http2Kinds[0].start(t, &brisk.Server{Handler: mux, ReadTimeout: time.Hour, WriteTimeout: time.Hour})
	fmt.Println(site.listener.Addr())
	io.Copy(io.Discard, os.Stdin)
}

// startSpinServer returns the server's address, and the lines that it prints later.
func startSpinServer(t *testing.T, procs int) (address string, lines <-chan string) {
	cmd := exec.Command(os.Args[0], "-test.run=^TestComputingHandlersArePreemptedAfterAnIdleSpell$")
	cmd.Env = append(os.Environ(), spinServerVariable+"=1", fmt.Sprint("GOMAXPROCS=", procs))
	_, err := cmd.StdinPipe()
	check(t, err)
	out, err := cmd.StdoutPipe()
	check(t, err)
	check(t, cmd.Start())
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
		spinners   []*peer
		other      *peer
		lines      <-chan string
	}
	var servers []server
	for _, procs := range []int{1, 2, 4} {
		for _, path := range []string{"/until-released", "/until-deadline", "/until-client-leaves"} {
			address, lines := startSpinServer(t, procs)
			var peers []*peer
			for range procs + 1 {
				c, err := net.Dial("tcp", address)
				check(t, err)
				defer c.Close()
				p := &peer{Conn: c, t: t, r: bufio.NewReader(c)}
				p.send(get("/")).response()
				peers = append(peers, p)
			}
			servers = append(servers, server{fmt.Sprint(path[1:], "-on-", procs), path, peers[1:], peers[0], lines})
		}
	}
	time.Sleep(2500 * time.Millisecond) // until the workers have retired, and no timer is near
	for _, s := range servers {
		t.Run(s.name, func(t *testing.T) {
			for _, p := range append(s.spinners, s.other) {
				p.t = t
				p.SetDeadline(time.Now().Add(testkit.Patience))
			}
			for _, p := range s.spinners {
				p.send(get(s.path))
			}
			time.Sleep(20 * time.Millisecond)
			if s.path == "/until-released" {
				s.other.send(get("/release")).expect(200, "")
			}
			for _, p := range s.spinners {
				if s.path == "/until-client-leaves" {
					p.Close()
					equal(t, "the handler's last words", testkit.Receive(t, s.lines, "the handler to end"), "left")
				} else {
					p.expect(200, "")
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
			on(t, append(engines, http2Kinds...), func(t *testing.T, k kind) {
				var computing atomic.Bool
				defer computing.Store(false)
				site := k.start(t, &brisk.Server{WriteTimeout: time.Minute, Handler: brisk.Handler(func(c brisk.Ctx) error {
					for c.Path() == "/slow" && computing.Load() {
					}
					return c.Text(200, c.Path())
				})})
				if k.http2 {
					f := site.dial2()
					for id := uint32(1); id < 1000; id += 2 { // so that responses are being batched
						f.open(id, "/", true)
						f.await(fmt.Sprint(id, " data /"))
					}
					computing.Store(true)
					f.open(1001, "/quick", true)
					f.open(1003, "/slow", true)
					f.open(1005, "/slow", true)
					f.await("1001 data /quick")
					return
				}
				first, second := site.dial(), site.dial()
				warmUp := func() {
					for range 40 {
						first.send(strings.Repeat(get("/"), 2))
						second.send(get("/")).expect(200, "/")
						first.expect(200, "/")
						first.expect(200, "/")
					}
				}
				for range 5 {
					warmUp()
					computing.Store(true)
					first.send(get("/quick"))
					second.send(get("/slow"))
					first.expect(200, "/quick")
					computing.Store(false)
					second.expect(200, "/slow")

					warmUp()
					computing.Store(true)
					first.send(get("/quick")+get("/slow")).expect(200, "/quick")
					computing.Store(false)
					first.expect(200, "/slow")
				}
			})
		})
	}
}

// Each slow handler sees whether the response before it has been written.
func TestPipelinedRepliesGoAtOnceWhileHandlersStaySlow(t *testing.T) {
	l := &countingListener{Listener: defaultKind.listen(t)}
	var atQuick, waited atomic.Int64
	server := &brisk.Server{Handler: brisk.Handler(func(c brisk.Ctx) error {
		switch c.Path() {
		case "/quick":
			atQuick.Store(l.writes.Load())
		case "/slow":
			if l.writes.Load() == atQuick.Load() {
				waited.Add(1)
			}
			testkit.Compute(3 * time.Millisecond)
		}
		return pong(c)
	})}
	go server.Serve(l)
	defer server.Close()
	p := (&site{t: t, kind: defaultKind, listener: l}).dial()
	for i := range 60 {
		if i < 40 {
			p.send(get("/") + get("/"))
		} else {
			p.send(get("/quick") + get("/slow"))
		}
		p.expect(200, "pong")
		p.expect(200, "pong")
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
	site := defaultKind.serve(t, brisk.Handler(func(c brisk.Ctx) error {
		testkit.Compute(100 * time.Microsecond)
		answered.Add(1)
		return pong(c)
	}))
	var peers []*peer
	for range conns {
		p := site.dial()
		p.SetDeadline(time.Now().Add(6 * testkit.Patience))
		p.send(get("/")).expect(200, "pong")
		peers = append(peers, p)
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
		for _, p := range peers {
			p.send(get("/"))
		}
		for _, p := range peers {
			p.expect(200, "pong")
		}
	}
	if n := slices.Load(); n > conns*rounds/8 {
		t.Errorf("%d requests were spread over %d time slices", conns*rounds, n)
	}
}
