package message

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"time"
)

// A Stream carries the body of one request in and its response out.
//
// One goroutine may be in Read while another is in Inform, Send or SendFile. The methods
// that never block (Arrived, CloseRead, NotifyHangup and the deadline setters) may be
// called concurrently with both, one at a time. Hijack, Finish and Abort are called with
// nothing else in progress, and nothing is called after them.
type Stream interface {
	// Read reads the body, first sending 100 Continue if the client waits for it.
	Read(p []byte) (int, error)
	// Arrived reports whether the rest of the body can be read without waiting.
	Arrived() bool
	// CloseRead ends any Read in progress, drops what has arrived of the body,
	// and reports whether that was all of it.
	CloseRead() (ended bool)
	// Trailer returns the request's trailers once Read has returned io.EOF.
	Trailer() http.Header

	// Inform sends an interim (1xx) response.
	Inform(status int, fields []Pair) error
	// Send sends header, unless it is nil, and then both pieces of the body. It returns
	// when it no longer needs them.
	Send(header *Response, first, second []byte) error
	// Finish is the last Send. It may hold the bytes back briefly, to write
	// them together with those of other responses.
	Finish(header *Response, body []byte, trailers []Pair)
	// Abort ends the response so that the client can tell that it is incomplete.
	Abort()
	// Hijack hands the connection over, or fails with http.ErrNotSupported.
	Hijack() (net.Conn, *bufio.ReadWriter, error)

	// NotifyHangup arranges for f to be called when the client disconnects, or at once if
	// it already has. f must not block, and may be called twice or after the stream's
	// end.
	NotifyHangup(f func())
	SetReadDeadline(t time.Time) error
	SetWriteDeadline(t time.Time) error
}

// A Watcher is a Stream that may know, at no cost, that its client is still connected.
type Watcher interface {
	// Present reports whether it knows that. It never blocks.
	Present() bool
}

// A FileSender is a Stream that can have the kernel copy a file to the client.
type FileSender interface {
	// SendFile is Send with the second piece read from src, a regular file that
	// is a syscall.Conn. The response's announced length must have room for src.N bytes.
	SendFile(header *Response, first []byte, src *io.LimitedReader) (int64, error)
}
