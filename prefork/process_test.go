//go:build unix

package prefork

import (
	"os/exec"
	"slices"
	"testing"

	"github.com/briskhttp/brisk/internal/testkit"
)

func TestAWorkerThatIsSlowToReadLosesNoOrder(t *testing.T) {
	child := exec.Command("sleep", "60")
	testkit.Check(t, child.Start())
	defer child.Wait()
	defer child.Process.Kill()
	w := &process{pid: child.Process.Pid, sendQueue: make(chan message, 256)}
	for range 1000 {
		w.send(message{Kind: msgPing})
		w.send(message{Kind: msgGathered})
	}
	want := []messageKind{msgServe, msgDrain, msgRetire}
	for _, order := range want {
		w.send(message{Kind: order})
	}
	close(w.sendQueue)
	var sent []messageKind
	for n := range w.sendQueue {
		sent = append(sent, n.Kind)
	}
	if last := sent[len(sent)-len(want):]; !slices.Equal(last, want) || w.exitReason != "" {
		t.Errorf("the last messages are %v, and the exit reason is %q", last, w.exitReason)
	}
}
