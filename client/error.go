package client

import (
	"errors"
	"fmt"
)

// ErrBodyTooLarge is the cause when a response's body is over MaxBodyBytes.
var ErrBodyTooLarge = errors.New("the body is over the limit")

// A Stage is a part of a call.
type Stage uint8

// The stages. More may be added, so do not rely on their order.
const (
	StageRequest Stage = iota // checking the request, or reading its Stream
	StageWait                 // waiting for a connection under MaxConnsPerHost
	StageDial                 // connecting to the server or the proxy
	StageTunnel               // asking the proxy for a tunnel
	StageTLS                  // the handshake
	StageSend                 // writing the request
	StageHead                 // waiting for the response's header, and parsing it
	StageBody                 // reading the response's body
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
	// Err is the cause. It is, or wraps, the context's error if that ended.
	Err error
}

func (e *Error) Error() string {
	text := "client: "
	if e.Host != "" {
		text += e.Host + ": "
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
