package testkit

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Browser returns a command that opens url in headless Chromium, with the
// given flags. The browser ends with the test, or after a minute.
func Browser(t testing.TB, url string, flags ...string) *exec.Cmd {
	t.Helper()
	program := Program(t, "chromium")
	// Not t.TempDir: the browser's helpers may write to it for a moment longer.
	profile, err := os.MkdirTemp("", "chromium")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(profile) })
	flags = append(flags, "--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--no-proxy-server",
		"--disable-background-networking", "--disable-component-update", "--disable-sync", "--user-data-dir="+profile)
	if os.Geteuid() == 0 {
		flags = append(flags, "--no-sandbox") // it refuses to start as root otherwise
	}
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, program, append(flags, url)...)
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = Timeout
	return cmd
}

// Browse returns the document that the browser makes of url.
func Browse(t testing.TB, url string) string {
	t.Helper()
	var stderr bytes.Buffer
	cmd := Browser(t, url, "--dump-dom")
	cmd.Stderr = &stderr
	dom, err := cmd.Output()
	if err != nil {
		t.Fatalf("chromium: %v\n%s", err, &stderr)
	}
	return string(dom)
}
