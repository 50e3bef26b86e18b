package prefork_test

import (
	"crypto/tls"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/selfsigned"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/prefork"
)

func TestReloadsAndAStopLoseNothing(t *testing.T) {
	bothModes(t, func(t *testing.T, o options) {
		s := start(t, o)
		var stopping atomic.Bool
		var answered, closes atomic.Int64
		var clients sync.WaitGroup
		// post returns false when the service refuses a connection, or fails.
		post := func(p **clientConn, token string, keep bool) bool {
			var err error
			if *p == nil {
				*p, err = dial(s.Addr)
				if err != nil {
					if !stopping.Load() || !errors.Is(err, syscall.ECONNREFUSED) {
						t.Errorf("cannot connect: %v", err)
					}
					return false
				}
			}
			res, text, err := (*p).fetch("POST /echo", token)
			if err != nil || text != token {
				t.Errorf("lost %s (stopping: %v): %q, %v", token, stopping.Load(), text, err)
				return false
			}
			answered.Add(1)
			if res.Close {
				closes.Add(1)
			}
			if res.Close || !keep {
				(*p).Close()
				*p = nil
			}
			return true
		}
		for n := range 24 {
			clients.Go(func() {
				var p *clientConn
				for i := 0; post(&p, fmt.Sprint(n, "-", i), n%3 > 0) && t.Context().Err() == nil; i++ {
					time.Sleep([]time.Duration{time.Millisecond, 0, 40 * time.Millisecond}[n%3])
				}
			})
		}
		t.Cleanup(clients.Wait)
		for range 10 {
			before := answered.Load()
			testkit.Eventually(t, "load", func() bool { return answered.Load() > before+300 })
			s.reload()
		}
		stopping.Store(true)
		testkit.Check(t, syscall.Kill(-s.cmd.Process.Pid, syscall.SIGTERM)) // every process, as systemd does
		testkit.Check(t, s.end())
		clients.Wait()
		if t.Logf("%d requests; %d replies closed their connection", answered.Load(), closes.Load()); closes.Load() < 100 {
			t.Error("the reloads should have moved the connections")
		}
	})
}

func TestHTTP2ClientsSurviveReloads(t *testing.T) {
	s, h2c := start(t, options{}), new(http.Protocols)
	h2c.SetUnencryptedHTTP2(true)
	client := &http.Client{Transport: &http.Transport{Protocols: h2c}}
	defer client.CloseIdleConnections()
	var over atomic.Bool
	var clients sync.WaitGroup
	defer clients.Wait()
	defer over.Store(true)
	for range 8 {
		clients.Go(func() {
			for !over.Load() {
				res, err := client.Post("http://"+s.Addr+"/echo", "", strings.NewReader("x"))
				if err != nil {
					t.Error(err)
					return
				}
				if body, err := io.ReadAll(res.Body); string(body) != "x" {
					t.Error(err)
				}
			}
		})
	}
	for range 3 {
		s.reload()
		s.awaitVersion("v1")
	}
}

func TestAReloadRunsWhatIsOnDiskIfThatWorks(t *testing.T) {
	s := start(t, options{StartTimeout: 2 * time.Second})
	s.install("v2")
	s.reload()
	before := s.awaitVersion("v2")
	for i, test := range [][2]string{{"refuses", `could not start: "no database"`}, {"panics", "status 2"}, {"stalls", "StartTimeout"}, {"garbage", "exec format error"}} {
		s.install(test[0])
		s.signal(syscall.SIGHUP)
		s.await("the old workers stay", i+1)
		if after := s.awaitVersion("v2"); fmt.Sprint(after) != fmt.Sprint(before) || !strings.Contains(s.log.String(), test[1]) {
			t.Fatalf("%s: %v became %v", test[0], before, after)
		}
	}
	// What is on disk is broken, and the good program has been deleted.
	testkit.Check(t, os.Remove(s.path+".v2"))
	s.kill(before[0].PID)
	s.awaitVersion("v2")
}

func TestAReloadPicksUpACertificate(t *testing.T) {
	dir := t.TempDir()
	o := options{Cert: filepath.Join(dir, "key"), Key: filepath.Join(dir, "cert")} // in fasthttp's order
	issue := func() *http.Client {
		cert, roots := selfsigned.Certificate("localhost")
		block, key := pem.Decode(selfsigned.PEM(cert))
		testkit.Check(t, errors.Join(os.WriteFile(o.Key, pem.EncodeToMemory(block), 0o600), os.WriteFile(o.Cert, key, 0o600)))
		return &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, ForceAttemptHTTP2: true}}
	}
	issue()
	s, client := start(t, o), issue()
	defer client.CloseIdleConnections()
	if _, err := client.Get("https://" + s.Addr + "/who"); err == nil {
		t.Fatal("the old certificate should still be in use")
	}
	s.reload()
	testkit.Eventually(t, "HTTP/2 with the new certificate", func() bool {
		res, err := client.Get("https://" + s.Addr + "/who")
		return err == nil && res.Body.Close() == nil && res.ProtoMajor == 2
	})
}

func TestAStopDrains(t *testing.T) {
	t.Parallel()
	s := start(t, options{DrainDelay: time.Second})
	slow, idle := s.dial(), s.dial()
	res, err := slow.send("GET /sleep/2500ms", "")
	testkit.Check(t, err)
	idle.identify()
	s.signal(syscall.SIGINT)
	s.signal(syscall.SIGHUP)
	testkit.Eventually(t, "readiness to fail on a new connection", func() bool { return strings.Contains(s.get("/ready"), "503") })
	if body, err := io.ReadAll(res.Body); string(body) != "awake" || s.end() != nil {
		t.Errorf("%q, %v", body, err)
	}
	if _, err := idle.reader.ReadByte(); err != io.EOF || testkit.Listening(s.Addr) {
		t.Errorf("the idle connection: %v", err)
	}
}

func TestAStopIsBounded(t *testing.T) {
	t.Parallel()
	for _, timeout := range []time.Duration{time.Millisecond, time.Hour} {
		s := start(t, options{DrainTimeout: timeout})
		_, err := s.dial().send("GET /sleep/1h", "")
		testkit.Check(t, err)
		s.signal(syscall.SIGTERM)
		if timeout == time.Hour {
			s.await("draining", 1)
			time.Sleep(1100 * time.Millisecond) // a second signal within a second counts as the first
			s.signal(syscall.SIGINT)
		}
		s.end()
		s.await(map[bool]string{false: "DrainTimeout", true: "interrupted again"}[timeout == time.Hour], 1)
	}
}

func TestAMainThatCallsShutdownLosesNothing(t *testing.T) {
	t.Parallel()
	s := start(t, options{OwnSignals: true})
	s.reload()
	s.awaitVersion("v1")
	res, err := s.dial().send("GET /sleep/1500ms", "")
	testkit.Check(t, err)
	s.signal(syscall.SIGTERM)
	if body, err := io.ReadAll(res.Body); string(body) != "awake" || s.end() != nil {
		t.Errorf("%q, %v", body, err)
	}
}

func TestShutdownHeedsItsContextAndCloseKillsTheWorkers(t *testing.T) {
	t.Parallel()
	s := start(t, options{OwnSignals: true, ShutdownTimeout: 100 * time.Millisecond, DrainTimeout: -1})
	res, err := s.dial().send("GET /sleep/1h", "")
	testkit.Check(t, err)
	s.signal(syscall.SIGTERM)
	s.await("Shutdown: context deadline exceeded; Close: <nil>; workers left: 0\n", 1)
	if _, err := io.ReadAll(res.Body); err != io.ErrUnexpectedEOF {
		t.Errorf("the request in progress ended with %v", err)
	}
}

func TestRunInTheSupervisorWaitsForTheWorkers(t *testing.T) {
	t.Parallel()
	s := start(t, options{AlsoRuns: true, DrainDelay: 500 * time.Millisecond, DrainTimeout: 500 * time.Millisecond})
	res, err := s.dial().send("GET /sleep/1500ms", "")
	testkit.Check(t, err)
	s.signal(syscall.SIGUSR1)
	if body, err := io.ReadAll(res.Body); string(body) != "awake" || s.end() != nil {
		t.Errorf("%q, %v", body, err)
	}
}

func TestAStoppedServerStartsNoWorkers(t *testing.T) {
	t.Parallel()
	server := new(brisk.Server)
	server.Close()
	if err := prefork.New(server).ListenAndServe("127.0.0.1:0"); err != http.ErrServerClosed {
		t.Errorf("ListenAndServe returned %v", err)
	}
}

func TestKeptConnectionsDuringAReload(t *testing.T) {
	t.Parallel()
	s := start(t, options{})
	probe, streaming := s.dial(), s.dial()
	probe.identify()
	res, err := streaming.send("GET /sleep/2s", "")
	testkit.Check(t, err)
	s.reload()
	testkit.Eventually(t, "the old worker to drain", func() bool {
		res, text, err := probe.fetch("GET /ready", "")
		if text != "ready\n" {
			t.Fatalf("%q, %v", text, err)
		}
		return res.Close
	})
	// That response outlasts IdleGrace, and began too early to say that it was the last.
	io.Copy(io.Discard, res.Body)
	if res, text, err := streaming.fetch("POST /echo", "x"); text != "x" || !res.Close {
		t.Errorf("%q, %v", text, err)
	}
}
