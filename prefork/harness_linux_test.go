package prefork_test

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/testkit"
)

// A service is a supervisor that a test has started.
type service struct {
	options
	t      *testing.T
	path   string
	cmd    *exec.Cmd
	log    testkit.Log
	exited chan error
}

func prepare(t *testing.T, o options, version string) *service {
	o.Addr, o.Workers = cmp.Or(o.Addr, "127.0.0.1:0"), cmp.Or(o.Workers, 2)
	s := &service{options: o, t: t, path: filepath.Join(t.TempDir(), "service"), exited: make(chan error, 1)}
	s.install(version)
	s.command(s.path)
	return s
}

func (s *service) command(program string, args ...string) {
	text, _ := json.Marshal(s.options)
	s.cmd = exec.Command(program, args...)
	s.cmd.Env = append(os.Environ(), optionsVariable+"="+string(text), "GORACE=atexit_sleep_ms=0")
	s.cmd.Stdout, s.cmd.Stderr, s.cmd.SysProcAttr = &s.log, &s.log, &syscall.SysProcAttr{Setpgid: true}
}

// install puts a version of the program on disk, by a link as deployments do.
func (s *service) install(version string) {
	self, err := os.ReadFile("/proc/self/exe")
	testkit.Check(s.t, err)
	if version == "garbage" {
		self = nil
	}
	// A process forked meanwhile would hold the file open for writing.
	syscall.ForkLock.RLock()
	err = os.WriteFile(s.path+"."+version, fmt.Appendf(self, "%*s", versionSize, version), 0o700)
	syscall.ForkLock.RUnlock()
	testkit.Check(s.t, err)
	testkit.Check(s.t, os.Symlink(s.path+"."+version, s.path+".new"))
	testkit.Check(s.t, os.Rename(s.path+".new", s.path))
}

func (s *service) launch() *service {
	testkit.Check(s.t, s.cmd.Start())
	gone := make(chan struct{})
	go func() {
		s.exited <- s.cmd.Wait()
		close(gone)
	}()
	s.t.Cleanup(func() {
		s.cmd.Process.Kill()
		testkit.Receive(s.t, gone, "every process to end")
		if s.t.Failed() || strings.Contains(s.log.String(), "DATA RACE") {
			s.t.Errorf("its output:\n%.6000s", &s.log)
		}
	})
	return s
}

func (s *service) await(text string, times int) {
	s.t.Helper()
	testkit.Eventually(s.t, fmt.Sprintf("%q, %d times", text, times), func() bool { return strings.Count(s.log.String(), text) >= times })
}

func (s *service) awaitServing() *service {
	s.await(" workers\n", 1)
	s.Addr = regexp.MustCompile(`serving (\S+)`).FindStringSubmatch(s.log.String())[1]
	return s
}

func start(t *testing.T, o options) *service { return prepare(t, o, "v1").launch().awaitServing() }

func bothModes(t *testing.T, test func(*testing.T, options)) {
	t.Run("reuseport", func(t *testing.T) { test(t, options{}) })
	t.Run("one socket", func(t *testing.T) { test(t, options{OneSocket: true}) })
}

func (s *service) signal(signal syscall.Signal) { testkit.Check(s.t, s.cmd.Process.Signal(signal)) }

func (s *service) reload() {
	s.t.Helper()
	done := strings.Count(s.log.String(), "reloaded")
	s.signal(syscall.SIGHUP)
	s.await("reloaded", done+1)
}

// end waits for the supervisor and for every worker, which share its output.
func (s *service) end() error {
	s.t.Helper()
	return testkit.Receive(s.t, s.exited, "every process to end")
}

// A clientConn is one connection, on which nothing is ever sent again.
type clientConn struct {
	net.Conn
	reader *bufio.Reader
}

func dial(addr string) (*clientConn, error) {
	c, err := net.DialTimeout("tcp", addr, testkit.Timeout)
	return &clientConn{c, bufio.NewReader(c)}, err
}

func (s *service) dial() *clientConn {
	p, err := dial(s.Addr)
	testkit.Check(s.t, err)
	s.t.Cleanup(func() { p.Close() })
	return p
}

func (p *clientConn) send(request, body string) (*http.Response, error) {
	p.SetDeadline(time.Now().Add(testkit.Timeout))
	fmt.Fprintf(p, "%s HTTP/1.1\r\nHost: a\r\nContent-Length: %d\r\n\r\n%s", request, len(body), body)
	return http.ReadResponse(p.reader, nil)
}

func (p *clientConn) fetch(request, body string) (*http.Response, string, error) {
	res, err := p.send(request, body)
	if err != nil {
		return nil, "", err
	}
	text, err := io.ReadAll(res.Body)
	return res, string(text), err
}

func (p *clientConn) identify() (who identity, err error) {
	_, text, err := p.fetch("GET /who", "")
	return who, cmp.Or(err, json.Unmarshal([]byte(text), &who))
}

func (s *service) get(path string) string {
	p := s.dial()
	defer p.Close()
	_, text, err := p.fetch("GET "+path, "")
	testkit.Check(s.t, err)
	return text
}

// workers asks on new connections until every index has answered.
func (s *service) workers() map[int]identity {
	s.t.Helper()
	all := map[int]identity{}
	testkit.Eventually(s.t, "every worker to answer", func() bool {
		p := s.dial()
		defer p.Close()
		if who, err := p.identify(); err == nil {
			all[who.Index] = who
		}
		return len(all) == s.Workers
	})
	return all
}

// awaitVersion waits until all workers run a version, and there are no others.
func (s *service) awaitVersion(version string) map[int]identity {
	s.t.Helper()
	testkit.Eventually(s.t, "the other workers to end", func() bool { return len(children(s.cmd.Process.Pid)) == s.Workers })
	all := s.workers()
	for _, who := range all {
		if who.Version != version {
			s.t.Fatalf("%+v is not %s", who, version)
		}
	}
	return all
}

// children includes zombies.
func children(parent int) (pids []int) {
	paths, _ := filepath.Glob("/proc/[0-9]*/stat")
	for _, path := range paths {
		text, _ := os.ReadFile(path)
		if fields := strings.Fields(string(text)[strings.LastIndexByte(string(text), ')')+1:]); len(fields) > 1 && fields[1] == strconv.Itoa(parent) {
			pid, _ := strconv.Atoi(filepath.Base(filepath.Dir(path)))
			pids = append(pids, pid)
		}
	}
	return pids
}

// kill ends a worker of the service, and waits until the supervisor has noticed.
func (s *service) kill(pid int) {
	s.t.Helper()
	testkit.Check(s.t, syscall.Kill(pid, syscall.SIGKILL))
	s.await(fmt.Sprintf("(pid %d)", pid), 1)
}
