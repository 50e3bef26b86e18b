package proxy_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/brisktest"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/proxy"
)

const roleVariable = "PROXY_TEST_ROLE"

// runChild is the main function of a process that a test has started: a proxy for a
// URL, or an upstream that notes each POST in a file.
func runChild(role string) {
	addr, arg, _ := strings.Cut(role, " ")
	if p, err := proxy.New(arg); err == nil {
		log.Fatal(brisk.ListenAndServe(addr, brisk.Handler(p.Serve)))
	}
	journal, err := os.OpenFile(arg, os.O_APPEND|os.O_CREATE|os.O_WRONLY, 0o600)
	if err != nil {
		log.Fatal(err)
	}
	log.Fatal(http.ListenAndServe(addr, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token, _ := io.ReadAll(r.Body)
		if r.Method == http.MethodPost && len(token) > 0 {
			fmt.Fprintf(journal, "%s\n", token)
		}
		time.Sleep(time.Millisecond)
		fmt.Fprintf(w, "%s from %s", token, addr)
	})))
}

func startProcess(t *testing.T, addr, arg string) (pid int, kill func()) {
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), roleVariable+"="+addr+" "+arg), t.Output()
	testkit.Check(t, cmd.Start())
	kill = func() {
		cmd.Process.Kill()
		cmd.Wait()
	}
	t.Cleanup(kill)
	testkit.Eventually(t, "the process to listen", func() bool { return testkit.Listening(addr) })
	return cmd.Process.Pid, kill
}

func TestKillingAnUpstreamUnderLoad(t *testing.T) {
	journal, steady, victim := filepath.Join(t.TempDir(), "journal"), testkit.FreeAddr(t), ""
	startProcess(t, steady, journal)
	victim = testkit.FreeAddr(t)
	g := overHTTP1.prepare(t, "http://"+steady, "http://"+victim)
	g.Cooldown = 20 * time.Millisecond
	g.serve(brisk.Handler(g.Serve))

	var stop atomic.Bool
	var fromVictim, lost atomic.Int32
	var answered sync.Map
	var clients sync.WaitGroup
	for n := range 16 {
		clients.Go(func() {
			for i := 0; !stop.Load(); i++ {
				token, method := fmt.Sprint(n, "-", i), []string{"GET", "PUT", "POST"}[i%3]
				got := g.fetch(method, "/", strings.NewReader(token))
				switch {
				case method == "POST" && strings.HasPrefix(got, "502"):
					lost.Add(1)
				case !strings.HasPrefix(got, "200 "+token+" from "):
					t.Errorf("%s: %s", method, got)
				case method == "POST":
					answered.Store(token, true)
				case strings.HasSuffix(got, victim):
					fromVictim.Add(1)
				}
			}
		})
	}
	func() {
		defer clients.Wait()
		defer stop.Store(true)
		for range 5 {
			_, kill := startProcess(t, victim, journal)
			fromVictim.Store(0)
			testkit.Eventually(t, "the restarted upstream to get its share", func() bool { return fromVictim.Load() > 100 })
			kill()
		}
	}()
	text, err := os.ReadFile(journal)
	testkit.Check(t, err)
	deliveries := map[string]int{}
	for _, token := range strings.Fields(string(text)) {
		deliveries[token]++
		if deliveries[token] > 1 {
			t.Errorf("the POST %s was delivered twice", token)
		}
	}
	for token := range answered.Range {
		if deliveries[token.(string)] == 0 {
			t.Errorf("the POST %s was answered, but not delivered", token)
		}
	}
	t.Logf("%d POSTs delivered; %d got a 502", len(deliveries), lost.Load())
}

func TestAHugeBodyTakesLittleMemory(t *testing.T) {
	if runtime.GOOS != "linux" || testkit.Race {
		t.Skip("this reads a process's peak memory from /proc, and the race detector adds to that")
	}
	var size int64 = 2 << 30
	if testing.Short() {
		size = 256 << 20
	}
	upstream, addr := brisktest.NewServer(t, http.HandlerFunc(echo)), testkit.FreeAddr(t)
	pid, _ := startProcess(t, addr, upstream.URL)
	res, err := upstream.Client().Post("http://"+addr, "", io.LimitReader(testkit.Zeros{}, size))
	testkit.Check(t, err)
	time.Sleep(200 * time.Millisecond) // a reader that lags must hold the writer back
	if n, err := io.Copy(io.Discard, res.Body); n != size || err != nil {
		t.Fatalf("%d bytes came back: %v", n, err)
	}
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	testkit.Check(t, err)
	peak, _ := strconv.Atoi(string(regexp.MustCompile(`VmHWM:\s*(\d+) kB`).FindSubmatch(status)[1]))
	t.Logf("the proxy's peak was %.1f MB", float64(peak)*1024/1e6)
	if peak*1024 > 64e6 {
		t.Fail()
	}
}
