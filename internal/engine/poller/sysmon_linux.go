package poller

import (
	"syscall"
	"time"

	"github.com/briskhttp/brisk/internal/engine/clock"
)

// Go's monitor thread (sysmon in runtime/proc.go) is what preempts a goroutine
// that computes, and what polls the network while every processor is busy. When
// all are idle it sleeps, until the next timer is due or a goroutine enters a
// system call. The engine's raw system calls do not count as that.
//
// Waking sysmon for each batch of events would cost a lone connection a sixth of its
// efficiency, because once woken it starts again at its shortest interval. So it is
// woken only after an idle period, and from then on a timer is kept pending, which
// bounds its sleep.

// sysmonInterval is how far ahead the timer is set. Sysmon runs about this often
// anyway.
const sysmonInterval = 10 * time.Millisecond

// A sysmonTimer belongs to the poller's goroutine. The zero value works.
type sysmonTimer struct {
	timer   *time.Timer
	renewAt clock.Instant
}

// keepAwake makes sure that sysmon runs within sysmonInterval.
func (s *sysmonTimer) keepAwake() {
	now := clock.Now()
	if now < s.renewAt {
		return
	}
	s.renewAt = now.Add(sysmonInterval / 2)
	if s.timer == nil {
		s.timer = time.AfterFunc(sysmonInterval, func() {})
	} else {
		wasPending := s.timer.Reset(sysmonInterval)
		if wasPending {
			return
		}
	}
	// Syscall tells the runtime of the call, which syscall.Getpid would not.
	syscall.Syscall(syscall.SYS_GETPID, 0, 0, 0)
}
