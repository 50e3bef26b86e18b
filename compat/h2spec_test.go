package compat

import (
	"io"
	"net"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestH2spec(t *testing.T) {
	h2spec := testkit.Build(t, "github.com/summerwind/h2spec/cmd/h2spec")
	// Some cases need a response of five bytes or more, and a request that is
	// still open when their next frame arrives.
	native := brisk.Handler(func(c brisk.Ctx) error {
		if _, err := c.Body(); err != nil {
			return err
		}
		return c.Text(200, "hello, h2spec")
	})
	plain := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		io.Copy(io.Discard, r.Body)
		io.WriteString(w, "hello, h2spec")
	})
	servertest.Run(t, servertest.HTTP2Modes, func(t *testing.T, mode servertest.Mode) {
		var h http.Handler = native
		if mode.Portable {
			h = plain
		}
		host, port, _ := net.SplitHostPort(mode.Serve(t, h).Addr())
		args, wants := []string{"--strict", "-h", host, "-p", port, "-o", "5"}, []string{"146 tests, 146 passed"}
		if mode.TLS {
			args = append(args, "--tls", "--insecure")
		} else {
			// On a port that also serves HTTP/1, a bad preface is a bad request.
			wants = []string{"146 tests, 145 passed, 0 skipped, 1 failed", "× 2: Sends invalid connection preface"}
		}
		out, _ := exec.CommandContext(t.Context(), h2spec, args...).CombinedOutput()
		for _, want := range wants {
			if !strings.Contains(string(out), want) {
				t.Fatalf("%q is missing from:\n%s", want, out[max(0, strings.Index(string(out), "Failures:")):])
			}
		}
	})
}
