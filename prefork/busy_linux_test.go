package prefork_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/testkit"
)

const (
	hangTimeout = time.Second
	// busyTime is long enough for a silent worker to be killed.
	busyTime = 5 * hangTimeout / 2
)

// computeInBackground keeps n goroutines runnable for d.
func computeInBackground(n int, d time.Duration) {
	end, begin := time.Now().Add(d), make(chan struct{})
	for range n {
		go func() {
			<-begin
			testkit.Compute(time.Until(end))
		}()
	}
	log.Print("computing")
	close(begin)
}

func addBusyRoutes(router *brisk.Router) {
	duration := func(c brisk.Ctx) time.Duration {
		d, _ := time.ParseDuration(c.Param("time"))
		return d
	}
	count := func(c brisk.Ctx) int {
		n, _ := strconv.Atoi(c.Param("count"))
		return n
	}
	router.Get("/compute/{time}", func(c brisk.Ctx) error {
		testkit.Compute(duration(c))
		return c.Text(200, "done")
	})
	// All these requests compute until the same moment.
	var once sync.Once
	var end time.Time
	router.Get("/together/{time}", func(c brisk.Ctx) error {
		once.Do(func() { end = time.Now().Add(duration(c)) })
		testkit.Compute(time.Until(end))
		return c.Text(200, "done")
	})
	router.Get("/background/{count}/{time}", func(c brisk.Ctx) error {
		n, d := count(c), duration(c)
		time.AfterFunc(100*time.Millisecond, func() { computeInBackground(n, d) }) // after the response
		return nil
	})
	router.Get("/timers/{count}/{time}", func(c brisk.Ctx) error {
		for i := range count(c) {
			time.AfterFunc(duration(c)*time.Duration(i)/time.Duration(count(c)), func() {})
		}
		return nil
	})
	router.Get("/spin", func(brisk.Ctx) error {
		if runtime.GOMAXPROCS(0) > 1 {
			time.AfterFunc(100*time.Millisecond, runtime.GC) // which cannot stop the world
		}
		for n := uint64(1); n != 0; n++ {
		}
		return nil
	})
}

// startOne starts a service with one worker, which has one processor unless env says otherwise.
func startOne(t *testing.T, o options, env ...string) *service {
	o.Workers, o.HangTimeout = 1, hangTimeout
	s := prepare(t, o, "v1")
	s.cmd.Env = append(append(s.cmd.Env, "GOMAXPROCS=1"), env...)
	return s.launch().awaitServing()
}

// startComputing returns when a worker has n goroutines that compute for d.
func (s *service) startComputing(n int, d time.Duration) {
	s.get(fmt.Sprintf("/background/%d/%v", n, d))
	s.await("computing", 1)
}

// expectNoKill also shows that the service still answers.
func (s *service) expectNoKill() {
	s.t.Helper()
	s.workers()
	if text := s.log.String(); strings.Contains(text, "(pid ") || strings.Contains(text, "SIGQUIT") {
		s.t.Error("a worker was killed")
	}
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it takes seconds")
	}
}

func TestAWorkerWithComputingHandlersAnswersThemAll(t *testing.T) {
	for _, test := range []struct {
		name, path string
		requests   int
	}{
		{"one long", fmt.Sprint("/compute/", busyTime), 1},
		{"many short", "/compute/25ms", 200},
		{"many long", fmt.Sprint("/together/", busyTime), 200},
	} {
		for _, mode := range []string{"default", "portable", "HTTP2"} {
			t.Run(test.name+"/"+mode, func(t *testing.T) {
				if test.name != "many long" || mode != "portable" {
					skipIfShort(t)
				}
				t.Parallel()
				s, protocols := startOne(t, options{Portable: mode == "portable"}), new(http.Protocols)
				protocols.SetHTTP1(mode != "HTTP2")
				protocols.SetUnencryptedHTTP2(mode == "HTTP2")
				client := &http.Client{Transport: &http.Transport{Protocols: protocols}, Timeout: time.Minute}
				defer client.CloseIdleConnections()
				get := func(path string) error {
					res, err := client.Get("http://" + s.Addr + path)
					if err != nil {
						return err
					}
					defer res.Body.Close()
					if body, err := io.ReadAll(res.Body); string(body) != "done" {
						return fmt.Errorf("got %q, %v", body, err)
					}
					return nil
				}
				testkit.Check(t, get("/compute/0s")) // so that HTTP/2 has one connection
				results := make(chan error, test.requests)
				for range test.requests {
					go func() { results <- get(test.path) }()
				}
				for range test.requests {
					testkit.Check(t, <-results)
				}
				s.expectNoKill()
			})
		}
	}
}

func TestAWorkerWithComputingGoroutinesIsNotReplaced(t *testing.T) {
	for name, run := range map[string]func(*testing.T) *service{
		"thousands": func(t *testing.T) *service {
			s := startOne(t, options{})
			s.startComputing(5000, busyTime)
			return s
		},
		"from the start": func(t *testing.T) *service { return startOne(t, options{BusyAtStart: 1000}) },
		"with other timers": func(t *testing.T) *service {
			s := startOne(t, options{})
			s.get(fmt.Sprint("/timers/250/", busyTime))
			s.startComputing(1000, busyTime)
			return s
		},
		"after a suspension": func(t *testing.T) *service {
			s := startOne(t, options{})
			s.get("/timers/100/2s")
			s.startComputing(1000, 2*busyTime)
			s.suspend(-s.cmd.Process.Pid, busyTime)
			return s
		},
		"after the supervisor's suspension": func(t *testing.T) *service {
			s := startOne(t, options{})
			s.startComputing(1000, 2*busyTime)
			s.suspend(s.cmd.Process.Pid, busyTime)
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			skipIfShort(t)
			t.Parallel()
			s := run(t)
			time.Sleep(busyTime)
			s.expectNoKill()
		})
	}
}

func (s *service) suspend(pid int, d time.Duration) {
	testkit.Check(s.t, syscall.Kill(pid, syscall.SIGSTOP))
	time.Sleep(d)
	testkit.Check(s.t, syscall.Kill(pid, syscall.SIGCONT))
}

func TestABusyWorkerDrains(t *testing.T) {
	for _, signal := range []syscall.Signal{syscall.SIGHUP, syscall.SIGTERM} {
		t.Run(signal.String(), func(t *testing.T) {
			skipIfShort(t)
			t.Parallel()
			s := startOne(t, options{})
			res, err := s.dial().send("GET /sleep/2s", "")
			testkit.Check(t, err)
			s.startComputing(150, 2*busyTime)
			// These wait in the socket's queue.
			var clients sync.WaitGroup
			defer clients.Wait()
			for range 20 {
				p := s.dial()
				clients.Go(func() {
					if _, err := p.identify(); err != nil {
						t.Error(err)
					}
				})
			}
			s.signal(signal)
			if body, err := io.ReadAll(res.Body); string(body) != "awake" {
				t.Errorf("%q, %v", body, err)
			}
			if signal == syscall.SIGHUP {
				s.awaitVersion("v1")
				s.expectNoKill()
			} else {
				testkit.Check(t, s.end())
			}
		})
	}
}

func TestABusyWorkerAnswersAScrape(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	s := startOne(t, options{})
	// The answer to the worker's question comes when its run queue is full.
	s.signal(syscall.SIGSTOP)
	p := s.dial()
	_, _, err := p.fetch("GET /background/1000/5s", "")
	testkit.Check(t, err)
	resume := time.AfterFunc(time.Second, func() { s.cmd.Process.Signal(syscall.SIGCONT) })
	defer resume.Stop()
	if _, text, err := p.fetch("GET /metrics", ""); !strings.Contains(text, `brisk_worker_up{worker="0"} 1`) {
		t.Errorf("%.300q, %v", text, err)
	}
	s.expectNoKill()
}

func TestABusyWorkerHoldsUpNoOther(t *testing.T) {
	skipIfShort(t)
	t.Parallel()
	s := prepare(t, options{HangTimeout: hangTimeout}, "v1")
	s.cmd.Env = append(s.cmd.Env, "GOMAXPROCS=2")
	s.launch().awaitServing()
	conns := map[int]*clientConn{}
	testkit.Eventually(t, "a connection to each worker", func() bool {
		p := s.dial()
		who, err := p.identify()
		testkit.Check(t, err)
		conns[who.Index] = p
		return len(conns) == 2
	})
	_, _, err := conns[0].fetch("GET /background/5000/1m", "")
	testkit.Check(t, err)
	s.await("computing", 1)
	for end := time.Now().Add(busyTime); time.Now().Before(end); {
		for path, want := range map[string]string{"/limited": `"Index":1`, "/metrics": `brisk_worker_restarts_total{worker="0"} 0`} {
			if _, text, err := conns[1].fetch("GET "+path, ""); !strings.Contains(text, want) {
				t.Fatalf("%s lacks %s: %v", path, want, err)
			}
		}
	}
}

func TestAWorkerThatCanRunNothingIsReplaced(t *testing.T) {
	for name, procs := range map[string]string{"a spin": "1", "an endless stop of the world": "2"} {
		t.Run(name, func(t *testing.T) {
			if procs == "2" {
				skipIfShort(t)
			}
			t.Parallel()
			s := startOne(t, options{}, "GODEBUG=asyncpreemptoff=1", "GOMAXPROCS="+procs)
			before, began := s.workers()[0], time.Now()
			if _, _, err := s.dial().fetch("GET /spin", ""); err == nil {
				t.Error("the spin ended")
			}
			s.await("HangTimeout of 1s; replacing it", 1)
			t.Logf("replaced after %v", time.Since(began))
			if s.workers()[0] == before {
				t.Errorf("%+v still serves", before)
			}
		})
	}
}
