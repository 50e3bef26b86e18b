//go:build !linux

package proc

import (
	"os"
	"os/exec"
	"time"

	"github.com/shirou/gopsutil/v4/process"
)

// CPUs returns nothing, because only Linux lets the lab choose among them.
func CPUs() []int { return nil }

// Pinned runs f.
func Pinned(_ []int, f func()) { f() }

// Confine does nothing.
func Confine([]int) (release func()) { return func() {} }

// CPUTime returns a process's processor time, or 0 if it has ended.
func CPUTime(pid int) time.Duration {
	t, err := (&process.Process{Pid: int32(pid)}).Times()
	if err != nil {
		return 0
	}
	return time.Duration((t.User + t.System) * float64(time.Second))
}

func isolate(*exec.Cmd) {}

func killGroup(p *os.Process) { p.Kill() }
