package client

import (
	"errors"
	"fmt"
	"net/http"
)

// A Stage is a part of a call.
type Stage uint8

// The stages, in order.
const (
	StageRequest Stage = iota // checking the request, or reading its Stream
	StageWait                 // waiting for a connection under MaxConnsPerHost
	StageDial                 // connecting to the server or the proxy
	StageTunnel               // asking the proxy for a tunnel
	StageTLS                  // the handshake
	StageSend                 // writing the request
	StageHead                 // waiting for the reply's head, and parsing it
	StageBody                 // reading the reply's body
)

func (s Stage) String() string {
	names := [...]string{
		"preparing the request", "waiting for a connection", "connecting", "opening a tunnel through the proxy",
		"in the TLS handshake", "sending the request", "reading the reply's head", "reading the reply's body",
	}
	if int(s) >= len(names) {
		return fmt.Sprintf("Stage(%d)", uint8(s))
	}
	return names[s]
}

// An Error says where a call failed, and whether to try again is safe.
type Error struct {
	Stage Stage
	// Host is the server's host and port, if the URL got that far.
	Host string
	// Retryable reports that the same Request can be sent again and do no harm:
	// its Stream is untouched, and either none of it was written or its method
	// is idempotent (GET, HEAD, OPTIONS, TRACE, PUT or DELETE).
	Retryable bool
	// Err is the cause. It is the context's if that ended, and an
	// [http.MaxBytesError] for a body over MaxBodyBytes.
	Err error
}

func (e *Error) Error() string {
	text := "client: "
	if e.Host != "" {
		text += e.Host + ": "
	}
	if large, ok := e.Err.(*http.MaxBytesError); ok && e.Stage == StageBody {
		return fmt.Sprintf("%sthe reply's body is over the limit of %d bytes; raise MaxBodyBytes, or stream it with Open", text, large.Limit)
	}
	return fmt.Sprintf("%s%v: %v", text, e.Stage, e.Err)
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error { return e.Err }

// Timeout reports whether a timeout or the context's deadline was the cause.
func (e *Error) Timeout() bool {
	var timed interface{ Timeout() bool }
	return errors.As(e.Err, &timed) && timed.Timeout()
}
