package prefork

import (
	"fmt"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

func sharePort(fd uintptr) error {
	return os.NewSyscallError("setsockopt", unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1))
}

// blockNewConns has a listening socket ignore new connections, and finish the
// handshakes that have begun. Closing it would reset those, and all that are
// queued. A client that was ignored tries again a second later, and is refused.
func blockNewConns(socket *os.File) error {
	const flagsOffset, syn, ack = 13, 0x02, 0x10 // the filter sees the TCP header
	filter := []unix.SockFilter{
		{Code: unix.BPF_LD | unix.BPF_B | unix.BPF_ABS, K: flagsOffset},
		{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: syn | ack},
		{Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: syn, Jf: 1},
		{Code: unix.BPF_RET | unix.BPF_K, K: 0},
		{Code: unix.BPF_RET | unix.BPF_K, K: 1<<32 - 1},
	}
	return unix.SetsockoptSockFprog(int(socket.Fd()), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]})
}

// dieWithParent has the kernel kill a worker when the thread that started it
// ends, even a worker that is stopped.
func dieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }

// pinCPUs moves the calling thread, and so what it starts, to a worker's share of
// the CPUs, until undo is called.
func pinCPUs(index, workers int) (undo func(), err error) {
	var all, share unix.CPUSet
	if err := unix.SchedGetaffinity(0, &all); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	groups := min(workers, all.Count())
	for cpu, n := 0, 0; n < all.Count(); cpu++ {
		if all.IsSet(cpu) {
			if n*groups/all.Count() == index%groups {
				share.Set(cpu)
			}
			n++
		}
	}
	return func() { unix.SchedSetaffinity(0, &all) }, os.NewSyscallError("sched_setaffinity", unix.SchedSetaffinity(0, &share))
}

// pathOf returns a name for an open file that has been unlinked, or "".
func pathOf(file *os.File) string { return fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), file.Fd()) }
