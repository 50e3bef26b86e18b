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
	w := &process{pid: child.Process.Pid, writeBatch: make(chan note, 256)}
	for range 1000 {
		w.tell(note{Kind: ping})
		w.tell(note{Kind: gathered})
	}
	want := []kind{serve, drain, retire}
	for _, order := range want {
		w.tell(note{Kind: order})
	}
	close(w.writeBatch)
	var sent []kind
	for n := range w.writeBatch {
		sent = append(sent, n.Kind)
	}
	if last := sent[len(sent)-len(want):]; !slices.Equal(last, want) || w.fault != "" {
		t.Errorf("the last notes are %v, and the fault is %q", last, w.fault)
	}
}
