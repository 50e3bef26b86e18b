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
// Waking it for each batch of events would cost a lone connection a sixth of its
// efficiency, because a monitor that has been woken starts again at its shortest
// interval. So it is woken only after an idle spell, and from then on a timer is
// kept pending, which bounds its sleep.

// alarmDelay is how far ahead the timer is set. The monitor looks about this
// often anyway.
const alarmDelay = 10 * time.Millisecond

// A monitorAlarm belongs to the poller's goroutine. The zero value works.
type monitorAlarm struct {
	timer   *time.Timer
	renewAt clock.Instant
}

// keepAwake makes sure that the monitor runs within alarmDelay.
func (a *monitorAlarm) keepAwake() {
	now := clock.Now()
	if now < a.renewAt {
		return
	}
	a.renewAt = now.Add(alarmDelay / 2)
	if a.timer == nil {
		a.timer = time.AfterFunc(alarmDelay, func() {})
	} else if a.timer.Reset(alarmDelay) {
		return
	}
	// Syscall tells the runtime of the call, which syscall.Getpid would not.
	syscall.Syscall(syscall.SYS_GETPID, 0, 0, 0)
}
