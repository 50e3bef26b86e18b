package testkit

import (
	"runtime"
	"slices"
	"strings"
	"testing"
)

// blockedStates are those of a goroutine that waits for input or for another goroutine.
var blockedStates = []string{"IO wait", "select", "chan receive", "sync.Cond.Wait"}

// GoUntilBlocked runs f in a new goroutine, and returns once that is blocked. It
// does on real sockets what synctest.Wait does in memory. A handler may call it.
func GoUntilBlocked(t testing.TB, f func()) {
	t.Helper()
	started := make(chan string, 1)
	go func() {
		buf := make([]byte, 64)
		name, _, _ := strings.Cut(string(buf[:runtime.Stack(buf, false)]), "[")
		started <- name // such as "goroutine 7 "
		f()
	}()
	name := <-started
	blocked := func(stack string) bool {
		return slices.ContainsFunc(blockedStates, func(state string) bool { return strings.HasPrefix(stack, name+"["+state) })
	}
	if !poll(func() bool { return slices.ContainsFunc(otherGoroutines(), blocked) }) {
		t.Errorf("%sdid not block", name)
	}
}
