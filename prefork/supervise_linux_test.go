package prefork_test

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/testkit"
)

func TestEveryWorkerGetsItsShare(t *testing.T) {
	bothModes(t, func(t *testing.T, o options) {
		o.Workers = 4
		s := start(t, o)
		for _, atOnce := range []int{1, 512} {
			var mu sync.Mutex
			var clients sync.WaitGroup
			var shares [4]int
			for range atOnce {
				clients.Go(func() {
					for range 512 / atOnce {
						who, _ := s.dial().identify()
						mu.Lock()
						shares[who.Index]++
						mu.Unlock()
					}
				})
			}
			clients.Wait()
			t.Logf("%d at once: %v", atOnce, shares)
			for _, n := range shares {
				if n < 64 || n > 256 {
					t.Fail()
				}
			}
		}
	})
}

func TestAKilledWorkerLosesOnlyItsOwnConnections(t *testing.T) {
	bothModes(t, func(t *testing.T, o options) {
		s, owners := start(t, o), map[*clientConn]int{}
		for range 40 {
			p := s.dial()
			who, err := p.identify()
			testkit.Check(t, err)
			owners[p] = who.PID
		}
		// While it is stopped, connections queue up for it.
		victim := s.workers()[0].PID
		testkit.Check(t, syscall.Kill(victim, syscall.SIGSTOP))
		testkit.Eventually(t, "the worker to stop", func() bool {
			threads, _ := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/stat", victim))
			for _, path := range threads {
				if stat, _ := os.ReadFile(path); !strings.Contains(string(stat), ") T ") {
					return false
				}
			}
			return true
		})
		for range 40 {
			owners[s.dial()] = 0
		}
		s.kill(victim)
		for p, owner := range owners {
			if _, err := p.identify(); (err != nil) != (owner == victim) {
				t.Errorf("a connection of %d, after %d was killed: %v", owner, victim, err)
			}
		}
	})
}

func TestAHungOrSignalledWorkerIsReplaced(t *testing.T) {
	s := start(t, options{HangTimeout: time.Second})
	before := s.workers()
	testkit.Check(t, syscall.Kill(before[0].PID, syscall.SIGSTOP))
	testkit.Check(t, syscall.Kill(before[1].PID, syscall.SIGTERM))
	s.await("HangTimeout of 1s; replacing it", 1)
	if after := s.awaitVersion("v1"); after[0].PID == before[0].PID || after[1].PID == before[1].PID || strings.Count(s.log.String(), "replacing") != 1 {
		t.Errorf("%v became %v", before, after)
	}
}

func TestASuspendedServiceIsNotTakenForHung(t *testing.T) {
	t.Parallel()
	s := start(t, options{HangTimeout: time.Second})
	before := fmt.Sprint(s.workers())
	testkit.Check(t, syscall.Kill(-s.cmd.Process.Pid, syscall.SIGSTOP))
	time.Sleep(1500 * time.Millisecond)
	testkit.Check(t, syscall.Kill(-s.cmd.Process.Pid, syscall.SIGCONT))
	time.Sleep(500 * time.Millisecond)
	if after := fmt.Sprint(s.workers()); after != before {
		t.Errorf("%s became %s", before, after)
	}
}

func TestTheCrashBudgetRecovers(t *testing.T) {
	t.Parallel()
	s := start(t, options{Workers: 3, RecoverThreshold: 2, CrashWindow: 1500 * time.Millisecond})
	for range 2 {
		all := s.workers()
		s.kill(all[0].PID)
		s.kill(all[1].PID)
		time.Sleep(s.CrashWindow)
	}
	s.await("replacing it after 0s", 2)
	s.await("replacing it after 100ms", 2)
	for _, who := range s.workers() {
		testkit.Check(t, syscall.Kill(who.PID, syscall.SIGKILL))
	}
	if s.end() == nil {
		t.Error("it should have failed")
	}
	s.await("ErrOverRecovery: true", 1)
}

func TestNoWorkerOutlivesItsSupervisor(t *testing.T) {
	s := start(t, options{})
	testkit.Check(t, syscall.Kill(s.workers()[0].PID, syscall.SIGSTOP))
	s.signal(syscall.SIGKILL)
	s.end()
	testkit.Eventually(t, "the port to close", func() bool { return !testkit.Listening(s.Addr) })
}

func TestAStartThatCannotWorkIsAnError(t *testing.T) {
	for _, test := range []struct {
		options
		version, want string
	}{
		{options{Addr: start(t, options{}).Addr}, "v1", "address already in use"},
		{options{Addr: "127.0.0.1"}, "v1", "missing port"},
		{options{Workers: -1}, "v1", "cannot run -1 workers"},
		{options{Cert: "none.pem"}, "v1", "none.pem"},
		{options{}, "refuses", "no database"},
		{options{LocalLimit: true}, "v1", "would count apart in each prefork worker"},
	} {
		s := prepare(t, test.options, test.version).launch()
		if s.end() == nil || !strings.Contains(s.log.String(), test.want) || strings.Contains(s.log.String(), "serving") {
			t.Errorf("%+v:\n%s", test, &s.log)
		}
	}
}

func TestWhatAWorkerIsGiven(t *testing.T) {
	s := start(t, options{Workers: runtime.NumCPU(), Pin: true})
	for index, who := range s.workers() {
		if who.Count != s.Workers || who.Procs != 1 || who.CPUs != 1 || index >= s.Workers {
			t.Errorf("%+v", who)
		}
	}
	if got := s.get("/helper"); got != "false 0" {
		t.Errorf("a program that a worker runs should be no worker, and have no socket: %s", got)
	}
}

func TestAsPID1(t *testing.T) {
	s := prepare(t, options{}, "v1")
	s.cmd.SysProcAttr.Cloneflags = syscall.CLONE_NEWPID | syscall.CLONE_NEWUSER
	s.cmd.SysProcAttr.UidMappings = []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}}
	s.cmd.SysProcAttr.GidMappings = []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}}
	probe := exec.Command(s.path, "helper")
	probe.Env, probe.SysProcAttr = s.cmd.Env, s.cmd.SysProcAttr
	if probe.Run() != nil {
		t.Skip("this user may not make a PID namespace")
	}
	s.launch().awaitServing()
	for range 3 {
		s.get("/orphan")
	}
	s.reload()
	s.awaitVersion("v1") // which counts zombies
	s.signal(syscall.SIGTERM)
	testkit.Check(t, s.end())
}

func TestUnderSystemd(t *testing.T) {
	activate, addr, path := testkit.Program(t, "systemd-socket-activate"), testkit.FreeAddr(t), filepath.Join(t.TempDir(), "n")
	notices, err := net.ListenPacket("unixgram", path)
	testkit.Check(t, err)
	defer notices.Close()
	expect := func(want string) {
		t.Helper()
		buf := make([]byte, 1024)
		notices.SetDeadline(time.Now().Add(testkit.Timeout))
		if n, _, err := notices.ReadFrom(buf); !strings.HasPrefix(string(buf[:n]), want) {
			t.Fatalf("got %q, %v; want %q", buf[:n], err, want)
		}
	}
	s := prepare(t, options{Addr: "not used"}, "v1")
	s.command(activate, "-l", addr, "-E", optionsVariable, "-E", "GORACE", "-E", "NOTIFY_SOCKET="+path, s.path)
	s.launch().Addr = addr
	var first *clientConn
	testkit.Eventually(t, "the socket", func() bool { first, err = dial(addr); return err == nil })
	defer first.Close()
	_, err = first.identify()
	testkit.Check(t, err)
	expect("READY=1")
	s.workers()
	s.reload()
	expect("RELOADING=1\nMONOTONIC_USEC=")
	expect("READY=1")
	s.signal(syscall.SIGTERM)
	expect("STOPPING=1")
	testkit.Check(t, s.end())
}

func TestACrashDuringAReloadOrAStopLeavesNoQueueUnserved(t *testing.T) {
	t.Parallel()
	for signal, logged := range map[syscall.Signal]string{syscall.SIGHUP: "stalling in Setup", syscall.SIGTERM: "draining"} {
		s := start(t, options{DrainDelay: 2 * time.Second})
		victim := s.workers()[0].PID
		s.install("stalls")
		s.signal(signal)
		s.await(logged, 1)
		s.kill(victim)
		for range 20 {
			_, err := s.dial().identify()
			testkit.Check(t, err)
		}
	}
}

func TestAReplacementThatCannotStartStopsNoOtherWorker(t *testing.T) {
	t.Parallel()
	s := prepare(t, options{RecoverThreshold: 1}, "v1")
	s.cmd.Dir = t.TempDir()
	before := s.launch().awaitServing().workers()
	testkit.Check(t, os.Remove(s.cmd.Dir))
	testkit.Check(t, os.WriteFile(s.path+".down", nil, 0o600))
	s.kill(before[0].PID)
	s.await("could not start", 2)
	testkit.Check(t, os.Remove(s.path+".down"))
	if after := s.workers(); after[1] != before[1] {
		t.Errorf("%v became %v", before, after)
	}
}
