// Package errlog writes to a server's ErrorLog.
package errlog

import (
	"fmt"
	"log"
	"net/http"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
)

// Printf writes to l, or to the standard logger if l is nil.
func Printf(l *log.Logger, format string, args ...any) {
	if l == nil {
		l = log.Default()
	}
	l.Printf("brisk: "+format, args...)
}

// Panic logs a recovered value with the stack, unless it is http.ErrAbortHandler.
func Panic(l *log.Logger, remoteAddr string, v any) {
	if v != http.ErrAbortHandler {
		Printf(l, "panic serving %s: %q\n%s", remoteAddr, fmt.Sprint(v), debug.Stack())
	}
}

// UserCaller returns the nearest caller that is in neither package brisk nor
// package exchange, and is not one of the standard library's I/O helpers.
func UserCaller() runtime.Frame {
	var pcs [24]uintptr
	frames := runtime.CallersFrames(pcs[:runtime.Callers(1, pcs[:])])
	self, _ := frames.Next()
	module := strings.TrimSuffix(self.Function, "/internal/errlog.UserCaller")
	skipped := []string{module + ".", module + "/internal/exchange.", "io.", "fmt.", "net/http."}
	for {
		frame, more := frames.Next()
		if !more || !slices.ContainsFunc(skipped, func(prefix string) bool { return strings.HasPrefix(frame.Function, prefix) }) {
			return frame
		}
	}
}
