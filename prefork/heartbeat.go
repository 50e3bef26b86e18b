//go:build unix

package prefork

import (
	"cmp"
	"os"
	"sync/atomic"
	"syscall"
	"time"
)

// A worker's heartbeat shows that Go can still schedule goroutines in it, however
// many are waiting to run.
//
// A pong cannot show that. The goroutine that reads a ping joins the back of the
// run queue, and waits 10 ms or more for each computing goroutine before it. A
// goroutine that a timer wakes runs next instead, unless another timer fires
// later in the same time slice and sends it to the back. So each heartbeat has
// many attempts, and none of them waits for another or for a lock.
const (
	// This many goroutines wait on one ticker. It goes on ticking after the process
	// has been suspended, when all the retries have fired at once.
	tickReceivers = 8
	// Each retry is due 1% later than the one before, counted from the last
	// heartbeat. So 139 come within 4 intervals, and 231 within 10.
	heartbeatRetries = 400
	// fallbackInterval is for a supervisor that does not give one.
	fallbackInterval = 250 * time.Millisecond
)

// A heartbeat's goroutines and timers last as long as the process.
type heartbeat struct {
	send     func()
	interval time.Duration
	started  time.Time
	last     atomic.Int64 // when the last was sent, as a time.Duration since began
	retries  [heartbeatRetries]*time.Timer
}

func (w *worker) startHeartbeat() {
	h := &heartbeat{send: w.sendPong, interval: cmp.Or(w.role.Heartbeat, fallbackInterval), started: time.Now()}
	if w.role.Heartbeat > 0 {
		syscall.CloseOnExec(heartbeatFD)
		syscall.SetNonblock(heartbeatFD, true)
		h.send = writeHeartbeat
	}
	for i := range h.retries {
		h.retries[i] = time.AfterFunc(durationOrDefault(-1, 0), h.beat)
	}
	h.postponeRetries()
	ticks := time.Tick(h.interval)
	for range tickReceivers {
		go func() {
			for range ticks {
				h.beat()
			}
		}()
	}
}

// beat may run in many goroutines at once.
func (h *heartbeat) beat() {
	now := time.Since(h.started)
	if now-time.Duration(h.last.Load()) < h.interval/2 {
		return
	}
	h.send()
	h.postponeRetries()
	h.last.Store(int64(now))
}

func (h *heartbeat) postponeRetries() {
	delay := h.interval
	for _, retry := range h.retries {
		delay += delay / 100
		retry.Reset(delay)
	}
}

// writeHeartbeat avoids os.File, because a goroutine could be sent to the back of
// the run queue while it holds the file's lock. If the pipe is full, it already
// holds unread heartbeats.
func writeHeartbeat() { syscall.Write(heartbeatFD, []byte{0}) }

// sendPong is the heartbeat for a supervisor that has no pipe for them, and takes
// any pong as a sign of life. It sends nothing while another goroutine is writing
// to the control socket.
func (w *worker) sendPong() { w.trySend(message{Kind: msgPong}) }

// readHeartbeats empties the supervisor's end of a worker's pipe without
// blocking, and reports whether there was a heartbeat in it.
func readHeartbeats(pipe *os.File) (found bool) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return false
	}
	raw.Control(func(fd uintptr) {
		var buf [512]byte
		for {
			n, _ := syscall.Read(int(fd), buf[:])
			if n <= 0 {
				return
			}
			found = true
		}
	})
	return found
}
