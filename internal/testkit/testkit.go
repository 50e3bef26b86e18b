// Package testkit holds what the tests of several packages need.
package testkit

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"
)

// Timeout is how long a test waits for something that should come at once.
const Timeout = 10 * time.Second

// Program returns the path of an outside program. Where it is missing the test
// is skipped, except in CI, where it fails.
func Program(t testing.TB, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	switch {
	case err == nil:
	case os.Getenv("CI") != "":
		t.Fatalf("%s is not installed, and CI must run this test", name)
	default:
		t.Skipf("%s is not installed", name)
	}
	return path
}

// Build compiles a main package and returns the path of the program.
func Build(t testing.TB, pkg string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "program.exe")
	if out, err := exec.Command("go", "build", "-o", path, pkg).CombinedOutput(); err != nil {
		t.Fatalf("go build %s: %v\n%s", pkg, err, out)
	}
	return path
}

// Receive returns the next value from ch, and fails the test if none comes.
func Receive[T any](t testing.TB, ch <-chan T, what string) T {
	t.Helper()
	select {
	case v := <-ch:
		return v
	case <-time.After(Timeout):
		t.Fatalf("still waiting for %s", what)
		panic("unreachable")
	}
}

// Eventually fails the test unless holds comes to return true.
func Eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	if !poll(holds) {
		t.Fatalf("still waiting for %s", what)
	}
}

func poll(holds func() bool) bool {
	for end := time.Now().Add(Timeout); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(end) {
			return false
		}
	}
	return true
}

// A Log is an io.Writer that can be read while it is being written to.
type Log struct {
	mu  sync.Mutex
	buf bytes.Buffer
}

func (l *Log) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.Write(p)
}

func (l *Log) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.buf.String()
}

// Descriptors returns how many sockets and epoll sets the process has open, or
// 0 on a system that has no /proc.
func Descriptors() (n int) {
	paths, _ := filepath.Glob("/proc/self/fd/*")
	for _, path := range paths {
		if target, _ := os.Readlink(path); strings.HasPrefix(target, "socket:") || target == "anon_inode:[eventpoll]" {
			n++
		}
	}
	return n
}

// MainWithoutLeaks is a TestMain that also fails if the tests leave goroutines
// or descriptors behind.
func MainWithoutLeaks(m *testing.M) {
	time.Sleep(time.Nanosecond) // makes Go open its own epoll set
	descriptors := Descriptors()
	code := m.Run()
	var leaked []string
	if code == 0 && !poll(func() bool { leaked = otherGoroutines(); return leaked == nil && Descriptors() <= descriptors }) {
		fmt.Printf("FAIL: leaked %d descriptors and %d goroutines\n%s\n", Descriptors()-descriptors, len(leaked), strings.Join(leaked, "\n\n"))
		code = 1
	}
	os.Exit(code)
}

// otherGoroutines returns the stacks of the other goroutines, but for the signal loop.
func otherGoroutines() (stacks []string) {
	buf := make([]byte, 4<<20)
	for _, stack := range strings.Split(string(buf[:runtime.Stack(buf, true)]), "\n\n")[1:] {
		if !strings.Contains(stack, "os/signal.") {
			stacks = append(stacks, stack)
		}
	}
	return stacks
}

// Compute keeps the processor busy for d, with no system call.
func Compute(d time.Duration) {
	for began := time.Now(); time.Since(began) < d; {
	}
}

// LiveHeap returns the bytes in use once garbage and pooled items are freed.
func LiveHeap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second empties the pools
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// Zeros is a reader that never ends. For speed, it leaves the buffer as it is.
type Zeros struct{}

func (Zeros) Read(p []byte) (int, error) { return len(p), nil }
