//go:build unix

package prefork

import (
	"encoding/json"
	"net"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/tally"
)

// A worker inherits these descriptors.
const (
	controlFD   = 3 + iota // a socket that carries notes
	storeFD                // a socket to the shared store
	listenerFD             // the listening socket
	ticketsFD              // see turns.go
	heartbeatFD            // a pipe to the supervisor, if the role has a Heartbeat
)

// A note is a line of JSON between a supervisor and a worker. After a reload
// the two are different programs, so kinds and fields may be added but not
// changed, and those that are unknown are ignored.
type note struct {
	Kind kind `json:"kind"`

	Role    *role          `json:"role,omitempty"`
	Error   string         `json:"error,omitempty"`
	Last    bool           `json:"last,omitempty"`
	Round   int            `json:"round,omitempty"`
	Report  *tally.Report  `json:"report,omitempty"`
	Service *tally.Service `json:"service,omitempty"`
	// Delay and Timeout are the worker's DrainDelay and DrainTimeout.
	Delay   time.Duration `json:"delay,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
}

type kind string

// From the supervisor.
const (
	hello    kind = "hello"    // the first, with Role
	serve    kind = "serve"    // start accepting
	drain    kind = "drain"    // go on accepting, but end each connection with its next response
	retire   kind = "retire"   // stop accepting, if Last once the queue is empty, and finish
	ping     kind = "ping"     // answer with a pong of the same Round
	gathered kind = "gathered" // with Service, and the Round of the gather
)

// From a worker.
const (
	ready   kind = "ready"   // with Delay and Timeout
	failed  kind = "failed"  // with Error
	pong    kind = "pong"    // with Report, unless it is a heartbeat
	gather  kind = "gather"  // asks for all workers' reports
	leaving kind = "leaving" // it has been signalled, and asks to be replaced
	done    kind = "done"    // it has stopped serving for good
)

// A role is a worker's part in the service.
type role struct {
	Index     int           `json:"index"`
	Count     int           `json:"count"`
	Shared    bool          `json:"shared"` // the other workers have the same socket
	IdleGrace time.Duration `json:"idle_grace"`
	// Heartbeat is how often to write a byte to heartbeatFD. An older supervisor
	// gives neither, and an older worker ignores both.
	Heartbeat time.Duration `json:"heartbeat,omitempty"`
}

// A line is one end of the control socket.
type line struct {
	conn net.Conn
	mu   sync.Mutex
}

// send makes the note while it has the line, so that reports go in the order
// in which they were made. If the other side has gone, the reader finds out.
func (l *line) send(make func() note) {
	l.mu.Lock()
	defer l.mu.Unlock()
	json.NewEncoder(l.conn).Encode(make())
}

func (l *line) say(n note) { l.send(func() note { return n }) }

// trySay drops the note if another goroutine has the line.
func (l *line) trySay(n note) {
	if l.mu.TryLock() {
		defer l.mu.Unlock()
		json.NewEncoder(l.conn).Encode(n)
	}
}

// listen calls hear with each note until the other side has gone.
func (l *line) listen(hear func(note)) {
	for decoder := json.NewDecoder(l.conn); ; {
		var n note
		if decoder.Decode(&n) != nil {
			return
		}
		hear(n)
	}
}
