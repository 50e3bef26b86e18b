package proc

import (
	"os"
	"os/exec"
	"runtime"
	"strconv"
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
		var before unix.CPUSet
		unix.SchedGetaffinity(0, &before)
		unix.SchedSetaffinity(0, setOf(cpus))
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

// Confine keeps all of this process on the given CPUs, if there are any, until
// release is called. It is for load that many goroutines send.
func Confine(cpus []int) (release func()) {
	if len(cpus) == 0 {
		return func() {}
	}
	before, processors := setOf(CPUs()), runtime.GOMAXPROCS(len(cpus))
	moveThreads(setOf(cpus))
	return func() {
		moveThreads(before)
		runtime.GOMAXPROCS(processors)
	}
}

// moveThreads looks again after moving any, since that one may have just started another.
func moveThreads(to *unix.CPUSet) {
	moved := map[int]bool{}
	for again := true; again; {
		again = false
		threads, _ := os.ReadDir("/proc/self/task") // without /proc, the load runs anywhere
		for _, thread := range threads {
			id, _ := strconv.Atoi(thread.Name())
			if !moved[id] {
				unix.SchedSetaffinity(id, to)
				moved[id], again = true, true
			}
		}
	}
}

func setOf(cpus []int) *unix.CPUSet {
	set := new(unix.CPUSet)
	for _, cpu := range cpus {
		set.Set(cpu)
	}
	return set
}
