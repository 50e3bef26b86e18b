package storetest

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/internal/testkit"
)

// Redis starts an empty redis-server on loopback, which ends with the test, and
// returns its address.
func Redis(t testing.TB) (addr string) {
	t.Helper()
	program := testkit.Program(t, "redis-server")
	// Redis cannot choose a port itself, and one found free may be taken before it starts.
	var output *testkit.Log
	for range 5 {
		addr, output = testkit.FreeAddr(t), new(testkit.Log)
		host, port, _ := net.SplitHostPort(addr)
		cmd := exec.Command(program, "--bind", host, "--port", port, "--save", "", "--appendonly", "no", "--dir", t.TempDir())
		cmd.Stdout, cmd.Stderr = output, output
		if err := cmd.Start(); err != nil {
			t.Fatal(err)
		}
		exited := make(chan struct{})
		go func() {
			cmd.Wait()
			close(exited)
		}()
		t.Cleanup(func() {
			cmd.Process.Kill()
			<-exited
		})
		// Its own word, since whatever answers on the port might be another's server.
		ready := false
		testkit.Eventually(t, "redis-server to start", func() bool {
			select {
			case <-exited:
				return true
			default:
				ready = strings.Contains(output.String(), "Ready to accept connections")
				return ready
			}
		})
		if ready {
			return addr
		}
	}
	t.Fatalf("redis-server did not start:\n%s", output)
	return ""
}
