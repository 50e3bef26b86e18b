package proc

import (
	"os"
	"os/exec"
	"runtime"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// CPUs returns the CPUs that the lab may use.
func CPUs() (cpus []int) {
	var set unix.CPUSet
	unix.SchedGetaffinity(0, &set)
	for cpu := 0; len(cpus) < set.Count(); cpu++ {
		if set.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

// Pinned runs f on the given CPUs, or anywhere if there are none. A process
// that f starts inherits them.
func Pinned(cpus []int, f func()) {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if len(cpus) > 0 {
		var before, set unix.CPUSet
		for _, cpu := range cpus {
			set.Set(cpu)
		}
		unix.SchedGetaffinity(0, &before)
		unix.SchedSetaffinity(0, &set)
		defer unix.SchedSetaffinity(0, &before)
	}
	f()
}

// CPUTime returns a process's processor time, or 0 if it has ended. It reads the
// process's CPU clock (clock_getcpuclockid(3)); /proc counts in steps of 10 ms.
func CPUTime(pid int) time.Duration {
	const schedulerClock = 2
	var t unix.Timespec
	unix.ClockGettime(int32(^pid<<3|schedulerClock), &t)
	return time.Duration(t.Nano())
}

// isolate gives cmd a process group of its own, and has it die with the lab.
func isolate(cmd *exec.Cmd) {
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}

func killGroup(p *os.Process) { syscall.Kill(-p.Pid, syscall.SIGKILL) }
