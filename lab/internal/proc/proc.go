// Package proc starts programs on chosen CPUs and reads what they use.
package proc

import (
	"fmt"
	"os/exec"
	"slices"
	"sync"
	"time"

	psnet "github.com/shirou/gopsutil/v4/net"
	"github.com/shirou/gopsutil/v4/process"
)

// keptOutput is how much of the end of a program's output is kept.
const keptOutput = 4 << 10

// A Group is a program that the lab started, with its descendants.
type Group struct {
	cmd     *exec.Cmd
	exited  chan struct{}
	members []*process.Process

	mu     sync.Mutex
	output []byte
}

// Start starts cmd on the given CPUs, or on all if there are none.
func Start(cmd *exec.Cmd, cpus []int) (*Group, error) {
	g := &Group{cmd: cmd, exited: make(chan struct{})}
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = g, g, time.Second
	isolate(cmd)
	var err error
	Pinned(cpus, func() { err = cmd.Start() })
	if err != nil {
		return nil, err
	}
	go func() {
		cmd.Wait()
		close(g.exited)
	}()
	return g, nil
}

// Write takes the program's output.
func (g *Group) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.output = append(g.output, p...)
	g.output = g.output[max(0, len(g.output)-keptOutput):]
	return len(p), nil
}

// Output returns the end of what the program has printed.
func (g *Group) Output() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	return string(g.output)
}

// Ended returns an error, with the program's output, if it is no longer running.
func (g *Group) Ended() error {
	select {
	case <-g.exited:
		return fmt.Errorf("it ended (%v); its output:\n%s", g.cmd.ProcessState, g.Output())
	default:
		return nil
	}
}

// Stop kills the program and its descendants, and waits for it.
func (g *Group) Stop() {
	g.Refresh()
	killGroup(g.cmd.Process)
	for _, p := range g.members {
		p.Kill() // one that has left the process group
	}
	<-g.exited
}

// Refresh looks for descendants again, and returns the number of processes.
func (g *Group) Refresh() int {
	g.members = nil
	if g.Ended() == nil {
		g.members = []*process.Process{{Pid: int32(g.cmd.Process.Pid)}}
	}
	for i := 0; i < len(g.members); i++ {
		children, _ := g.members[i].Children() // none, if it has just ended
		g.members = append(g.members, children...)
	}
	return len(g.members)
}

// CPU returns the processor time of each process so far, by process id.
func (g *Group) CPU() map[int]time.Duration {
	times := make(map[int]time.Duration)
	for _, p := range g.members {
		times[int(p.Pid)] = CPUTime(int(p.Pid))
	}
	return times
}

// Resident returns the resident memory of all the processes, in bytes.
func (g *Group) Resident() (total int64) {
	for _, p := range g.members {
		if info, err := p.MemoryInfo(); err == nil {
			total += int64(info.RSS)
		}
	}
	return total
}

// Workers returns the processes that have no children or that hold a client's
// connection, each with the ports of its clients. A supervisor is neither.
func (g *Group) Workers() map[int][]int {
	workers := make(map[int][]int)
	for _, p := range g.members {
		var ports []int
		conns, _ := psnet.ConnectionsPid("tcp", p.Pid) // none, if it has just ended
		for _, c := range conns {
			if c.Status == "ESTABLISHED" {
				ports = append(ports, int(c.Raddr.Port))
			}
		}
		if len(ports) > 0 || !slices.ContainsFunc(g.members, func(q *process.Process) bool {
			parent, _ := q.Ppid()
			return parent == p.Pid
		}) {
			workers[int(p.Pid)] = ports
		}
	}
	return workers
}
