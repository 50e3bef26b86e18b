package pipeline

import (
	"testing"
	"time"
)

func TestRepliesAreHeldOnlyAfterQuickTurns(t *testing.T) {
	var h History
	quickTurnsNeeded := func() (n int) {
		for ; !h.mayHold(); n++ {
			h.record(16, 16*time.Microsecond)
		}
		return n
	}
	if n := quickTurnsNeeded(); n != 1 {
		t.Errorf("a new connection needs %d quick turns", n)
	}
	for range 1000 {
		h.record(100, 2*time.Millisecond)
	}
	if !h.mayHold() {
		t.Error("many quick requests count as a slow turn")
	}
	for i, want := range []int{1, quickTurnsAfterSlow, quickTurnsAfterSlow} {
		h.record(2, 2*time.Millisecond)
		if n := quickTurnsNeeded(); n != want {
			t.Errorf("after slow turn %d it needs %d, want %d", i+1, n, want)
		}
	}
}
