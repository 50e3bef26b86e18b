//go:build unix

package prefork

import (
	"encoding/json"
	"net"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/stats"
)

// A worker inherits these descriptors.
const (
	controlFD       = 3 + iota // a socket that carries messages
	storeFD                    // a socket to the shared store
	listenerFD                 // the listening socket
	acceptCounterFD            // a file whose offset counts accepted connections; see balancer.go
	heartbeatFD                // a pipe to the supervisor, if the role has a Heartbeat
)

// A message is a line of JSON between a supervisor and a worker. After a reload
// the two are different programs, so kinds and fields may be added but not
// changed, and those that are unknown are ignored.
type message struct {
	Kind messageKind `json:"kind"`

	Role    *role          `json:"role,omitempty"`
	Error   string         `json:"error,omitempty"`
	Last    bool           `json:"last,omitempty"`
	Round   int            `json:"round,omitempty"`
	Report  *stats.Report  `json:"report,omitempty"`
	Service *stats.Service `json:"service,omitempty"`
	// Delay and Timeout are the worker's DrainDelay and DrainTimeout.
	Delay   time.Duration `json:"delay,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
}

type messageKind string

// From the supervisor.
const (
	msgHello    messageKind = "hello"    // the first message, with Role
	msgServe    messageKind = "serve"    // start accepting
	msgDrain    messageKind = "drain"    // go on accepting, but end each connection with its next response
	msgRetire   messageKind = "retire"   // stop accepting (if Last, once the queue is empty) and finish
	msgPing     messageKind = "ping"     // answer with a pong of the same Round
	msgGathered messageKind = "gathered" // with Service, and the Round of the msgGather
)

// From a worker.
const (
	msgReady   messageKind = "ready"   // with Delay and Timeout
	msgFailed  messageKind = "failed"  // with Error
	msgPong    messageKind = "pong"    // with Report, unless it is a heartbeat
	msgGather  messageKind = "gather"  // asks for all workers' reports
	msgLeaving messageKind = "leaving" // it has been signalled, and asks to be replaced
	msgDone    messageKind = "done"    // it has stopped serving for good
)

// A role is the configuration that the supervisor gives a worker.
type role struct {
	Index     int           `json:"index"`
	Count     int           `json:"count"`
	Shared    bool          `json:"shared"` // the other workers have the same socket
	IdleGrace time.Duration `json:"idle_grace"`
	// Heartbeat is how often to write a byte to heartbeatFD. An older supervisor
	// gives neither, and an older worker ignores both.
	Heartbeat time.Duration `json:"heartbeat,omitempty"`
}

// A controlConn is one end of the control socket.
type controlConn struct {
	conn net.Conn
	mu   sync.Mutex
}

// sendFunc builds the message while it holds the lock, so that reports are sent
// in the order in which they were made. If the peer has gone, readLoop finds out.
func (cc *controlConn) sendFunc(build func() message) {
	cc.mu.Lock()
	defer cc.mu.Unlock()
	json.NewEncoder(cc.conn).Encode(build())
}

func (cc *controlConn) send(m message) { cc.sendFunc(func() message { return m }) }

// trySend drops the message if another goroutine is sending.
func (cc *controlConn) trySend(m message) {
	if cc.mu.TryLock() {
		defer cc.mu.Unlock()
		json.NewEncoder(cc.conn).Encode(m)
	}
}

// readLoop calls handle with each message until the peer has gone.
func (cc *controlConn) readLoop(handle func(message)) {
	for decoder := json.NewDecoder(cc.conn); ; {
		var m message
		if err := decoder.Decode(&m); err != nil {
			return
		}
		handle(m)
	}
}
