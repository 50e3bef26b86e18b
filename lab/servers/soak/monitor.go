package main

import (
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync/atomic"

	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/lab/internal/results"
	"github.com/briskhttp/brisk/lab/servers/work"
)

// A monitor reports the process's vitals. net/http serves it, so that it works
// in a supervisor and whatever state Brisk is in.
type monitor struct {
	pool    *client.Client // the proxy's; nil in a supervisor
	reloads atomic.Int64
}

// Printf takes the supervisor's messages, and prints those that tell of trouble.
func (m *monitor) Printf(format string, args ...any) {
	switch text := fmt.Sprintf(format, args...); {
	case text == "prefork: reloaded":
		m.reloads.Add(1)
	case !strings.HasPrefix(text, "prefork: serving "):
		log.Print(text)
	}
}

func (m *monitor) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	if m.pool != nil {
		m.pool.CloseIdleConnections() // kept on purpose, so no leak
	}
	live := work.LiveMemory()
	debug.FreeOSMemory()
	descriptors, err := os.ReadDir("/proc/self/fd")
	status, statusErr := os.ReadFile("/proc/self/status")
	if err != nil || statusErr != nil {
		http.Error(w, fmt.Sprint(err, statusErr), http.StatusInternalServerError)
		return
	}
	v := results.Vitals{
		Goroutines: int64(runtime.NumGoroutine()), Descriptors: int64(len(descriptors)),
		Live: live, Reloads: m.reloads.Load(),
	}
	for line := range strings.Lines(string(status)) {
		// Each scan fills its field on one line and fails on the rest.
		fmt.Sscanf(line, "VmRSS: %d", &v.Resident)
		fmt.Sscanf(line, "VmHWM: %d", &v.Peak)
	}
	v.Resident, v.Peak = v.Resident<<10, v.Peak<<10
	w.Header().Set("Connection", "close")
	json.NewEncoder(w).Encode(v)
}
