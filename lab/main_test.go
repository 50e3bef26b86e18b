package main

import (
	"bytes"
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/kballard/go-shellquote"

	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/lab/internal/results"
)

// The test binary doubles as a user's server, with a chosen flaw.
var (
	serveOn = flag.String("serve", "", "serve on this address and run no tests")
	flaw    = flag.String("flaw", "", "what is wrong with that server")
)

func TestMain(m *testing.M) {
	flag.Parse()
	if *serveOn == "" {
		os.Exit(m.Run())
	}
	body := "pong"
	switch *flaw {
	case "crash":
		log.Fatal("no licence \x1b[31mfile")
	case "shouts":
		body = "pong!"
	case "asleep":
		time.Sleep(time.Minute)
		return
	case "idlers":
		exec.Command(os.Args[0], "-serve=none", "-flaw=asleep").Start()
	}
	time.AfterFunc(2*time.Minute, func() { os.Exit(1) })
	var served atomic.Int64
	log.Fatal(http.ListenAndServe(*serveOn, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if *flaw == "drops" && served.Add(1)%100 == 0 {
			panic(http.ErrAbortHandler)
		}
		io.WriteString(w, body)
	})))
}

func own(name, address, path, flaw string) string {
	return "--own=" + shellquote.Join(name, "http://"+address+path, os.Args[0], "-serve="+address, "-flaw="+flaw)
}

// lab runs a command in this process, and returns its output and its error.
func lab(args ...string) string {
	var out bytes.Buffer
	root := rootCommand()
	root.SetArgs(args)
	root.SetOut(&out)
	root.SetErr(io.Discard)
	err := root.ExecuteContext(context.Background())
	return fmt.Sprint(&out, "error: ", err)
}

func skipIfShort(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("it builds and loads servers")
	}
}

func expect(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%.6000s", want, got)
		}
	}
}

func TestBadInputNamesWhatIsValid(t *testing.T) {
	expect(t, lab("list"), "ping", "ablation", "fiber-prefork", "error: <nil>")
	expect(t, lab("walk"), "list, run, load, diff")
	expect(t, lab("run", "pong"), `no experiment "pong"`, "ping, catalog, payload, prefork, inmemory, goroutines, ablation")
	expect(t, lab("run", "ping/x"), "pong, database")
	expect(t, lab("run", "--servers", "brisk,apache"), `no server "apache"`, "brisk, brisk-router")
	expect(t, lab("run", "--driver", "ab"), "builtin, vegeta, wrk")
	expect(t, lab("run", "--own", "mine"), "a name, a URL and a command")
	expect(t, lab("run", "--own", "mine http://example.invalid ./server"), "not on loopback")
	expect(t, lab("run", "--own", "gin http://127.0.0.1:1 ./server"), "already a server")
	expect(t, lab("load"), "give the URL")
	expect(t, lab("load", "ftp://127.0.0.1"), "not an http or https URL")
	expect(t, lab("load", "-d", "0", "127.0.0.1:1"), "such as 10s")
	expect(t, lab("load", "-H", "no colon", "127.0.0.1:1"), "Name: value")
	expect(t, lab("diff", "main.go", "main.go"), "not a results.json")
}

func TestRunWritesResultsThatDiffReads(t *testing.T) {
	skipIfShort(t)
	out := t.TempDir()
	expect(t, lab("run", "ping/pong", "goroutines", "--rounds=6", "--quick", "--servers", "brisk, FastHTTP", "--out", out),
		"efficiency vs fasthttp", "P99.9", "semaphore/100", "error: <nil>")
	path := filepath.Join(out, "results.json")
	f, err := results.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	r := f.Experiments[0].Cases[0].Run("brisk")
	if total := r.Total(); len(r.Rounds) != 6 || total.ServerCPU <= 0 || r.Memory.Before == 0 || r.Memory.After == 0 ||
		len(r.Workers) != 1 || r.Workers[0].Requests != total.Requests || f.Versions["fasthttp"] == "" || f.Machine.Cores == 0 {
		t.Errorf("%+v\n%+v", f, r)
	}
	expect(t, lab("diff", path, path), "0 changed beyond the noise", "error: <nil>")
}

func TestFlawedServersAreCaught(t *testing.T) {
	skipIfShort(t)
	const hostile = `<script>document.title="run"</script>`
	out := t.TempDir()
	got := lab("run", "ping/database", "--rounds=2", "--servers=nethttp", "--out", out,
		own("crash", testkit.FreeAddr(t), "", "crash"), own("shouts", testkit.FreeAddr(t), "", "shouts"), own("drops", testkit.FreeAddr(t), "", "drops"),
		own("idlers", testkit.FreeAddr(t), "", "idlers"), own(hostile, testkit.FreeAddr(t), `/?"><img>`, ""))
	expect(t, got,
		"FAULT (start) crash: it ended (exit status 1)", "no licence  [31mfile",
		`FAULT (replies) shouts: not timed: /sleep/5 answers "pong!"`,
		"FAULT (errors) drops: some requests failed (read: ",
		"note (workers) idlers: 1 of its 2 processes sat idle",
		"note (spread) nethttp: 2 rounds",
		"error: some figures are wrong or missing")
	if !testkit.Race { // under which no server is quick enough to break the ceiling
		expect(t, got, "FAULT (delay) ")
	}

	page := filepath.Join(out, "report.html")
	html, _ := os.ReadFile(page)
	if text := string(html); strings.Contains(text, "<script") || strings.Contains(text, "<img>") || strings.Contains(text, `="http`) {
		t.Error("the page has a script, injected markup or an outside link")
	}
	t.Run("in a browser", func(t *testing.T) {
		dom := testkit.Browse(t, "file://"+filepath.ToSlash(page))
		expect(t, dom, "<title>Brisk lab", "<td>&lt;script&gt;document.title", `src="data:image/svg+xml`)
	})
}

func TestPortInUseIsNotMeasured(t *testing.T) {
	other := httptest.NewServer(http.NotFoundHandler())
	defer other.Close()
	expect(t, lab("run", "ping/pong", "--servers=mine", "--out", t.TempDir(), own("mine", other.Listener.Addr().String(), "", "")), "already listening")
}

func TestCtrlCStopsEveryChildAndKeepsWhatIsFinished(t *testing.T) {
	skipIfShort(t)
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send Ctrl-C to a child")
	}
	out, address := t.TempDir(), testkit.FreeAddr(t)
	cmd := exec.CommandContext(t.Context(), testkit.Build(t, "."), "run", "ping", "--rounds=15", "--servers=mine", "--out", out, own("mine", address, "", ""))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	path := filepath.Join(out, "results.json")
	listening := func() bool {
		c, err := net.Dial("tcp", address)
		return err == nil && c.Close() == nil
	}
	testkit.Eventually(t, "the first case's server", listening)
	testkit.Eventually(t, "the first case", func() bool { _, err := os.Stat(path); return err == nil })
	testkit.Eventually(t, "the second case's server", listening)
	cmd.Process.Signal(os.Interrupt)
	if err := cmd.Wait(); err == nil || listening() {
		t.Errorf("exit: %v; server still up: %v", err, listening())
	}
	f, err := results.Read(path)
	if _, pageErr := os.Stat(filepath.Join(out, "report.html")); err != nil || pageErr != nil || !f.Interrupted || len(f.Experiments[0].Cases) != 1 {
		t.Errorf("%+v, %v, %v", f, err, pageErr)
	}
}

func TestLoad(t *testing.T) {
	var seen testkit.Log
	s := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		fmt.Fprintln(&seen, r.Method, r.URL, r.Host, r.Header.Get("A"), string(body))
	}))
	defer s.Close()
	expect(t, lab("load", "-t1", "-c2", "-d0.2", "-R100", "--latency", "-H", "A: 1", "-H", "Host: h", "--body=hi", s.URL+"/p?q"), "requests/s", "P99.9", "never sent", "error: <nil>")
	targets := filepath.Join(t.TempDir(), "mix.txt")
	os.WriteFile(targets, []byte("GET /a\r\n\r\nDELETE /b\r\nA: own\r\n"), 0o600)
	expect(t, lab("load", "-c1", "-d100ms", "--pipeline=4", "-H", "A: common", "-H", "Host: h", "--targets", targets, s.URL), "error: <nil>")
	expect(t, seen.String(), "POST /p?q h 1 hi\n", "GET /a h common \n", "DELETE /b h own \n")
}

func TestTLSAndHTTP2Rows(t *testing.T) {
	skipIfShort(t)
	testkit.Program(t, "h2load")
	out := t.TempDir()
	expect(t, lab("run", "tls/small", "http2/streams", "http2/cleartext", "--rounds=2", "--quick", "--servers=brisk,fasthttp", "--out", out),
		"skipped fasthttp: it does not serve HTTP/2", "32 streams", "error: <nil>")
	f, err := results.Read(filepath.Join(out, "results.json"))
	if err != nil {
		t.Fatal(err)
	}
	for _, e := range f.Experiments {
		for _, c := range e.Cases {
			if r := c.Run("brisk"); r.Total().Requests == 0 || r.Latency.At(50) == 0 {
				t.Errorf("%s: %+v", c.Name, r)
			}
		}
	}
}

func TestFrameworkRowsHaveEqualReplies(t *testing.T) {
	skipIfShort(t)
	expect(t, lab("run", "framework/params", "framework/post", "framework/large-file", "--rounds=1", "--quick", "--out", t.TempDir()), "brisk-router", "error: <nil>")
}
