package brisk

import (
	"errors"
	"log"
	"runtime"
	"strings"
	"sync"
)

// A Ctx is a native handler's request and its reply. Pass it by value.
//
// The strings, the body, the request and the context that its methods return
// may be kept for ever; only [Ctx.Raw] lends. The methods may be called from
// several goroutines at once.
//
// A Ctx is good until the handler returns. After that it is stale: it cannot
// reach another request, its getters return zero values, its I/O fails with
// [ErrStale], and the line that used it is logged once.
type Ctx struct {
	x          *exchange
	generation uint64
	detour     *detour // set by WithWriter
}

// ErrStale is the error of I/O on a [Ctx] whose handler has returned.
var ErrStale = errors.New("brisk: the request's handler has returned")

// staleCallers holds the program counters that have been logged.
var staleCallers sync.Map

func (c Ctx) logStale() {
	caller := outsideCaller()
	if _, logged := staleCallers.LoadOrStore(caller.PC, struct{}{}); logged {
		return
	}
	var errorLog *log.Logger
	if c.x != nil {
		errorLog = c.x.errorLog
	}
	logTo(errorLog, "%s:%d used a Ctx after its handler returned; take what a goroutine needs from the Ctx before that", caller.File, caller.Line)
}

// outsideCaller returns the nearest caller that is neither in this package nor
// one of the standard library's ways of passing I/O along.
func outsideCaller() runtime.Frame {
	var pcs [24]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs[:])])
	self, _ := frames.Next()
	ours := strings.TrimSuffix(self.Function, "outsideCaller")
	for {
		frame, more := frames.Next()
		pkg, _, _ := strings.Cut(frame.Function, ".")
		if !more || !strings.HasPrefix(frame.Function, ours) && pkg != "io" && pkg != "fmt" && pkg != "net/http" {
			return frame
		}
	}
}
