package client

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/http1"
	"github.com/briskhttp/brisk/internal/message"
)

const (
	// continueTimeout is how long a body waits for 100 Continue, which not
	// every server sends (RFC 9110 §10.1.1).
	continueTimeout = time.Second
	// uploadGrace is how long a finished response waits for the end of its request.
	uploadGrace = 50 * time.Millisecond

	pieceSize = 32 << 10
	// sizeRoom is the room before a piece for the size line of its chunk.
	sizeRoom = len("8000\r\n")
)

type piece [sizeRoom + pieceSize + len(http1.CRLF)]byte

var pieces = sync.Pool{New: func() any { return new(piece) }}

// An upload writes a request's body on a goroutine of its own, because the
// server may answer before it has read that, or while it does.
type upload struct {
	// The goroutine has these until it sends on done.
	body    []byte
	stream  io.Reader
	size    int64
	trailer func() http.Header
	release func(io.Reader)
	expects bool

	run     func()    // made once, so that starting it allocates nothing
	verdict chan bool // whether the server wants the body
	done    chan bool // whether all of it was written
	grace   *time.Timer

	// These are the call's.
	borrows bool // body is the caller's, and the goroutine has not been seen to end
}

// A sourceError is the fault of the request's Stream, not of the server.
type sourceError struct{ error }

func (cn *conn) startUpload(call *call) {
	u := &cn.upload
	if u.run == nil {
		u.verdict, u.done = make(chan bool, 1), make(chan bool, 1)
		u.run = func() {
			err := cn.writeBody()
			if _, ok := err.(*sourceError); ok {
				cn.interrupt(err, nil)
			}
			// After a failure to write, the response may yet say why.
			cn.expect(true)
			stream, release := u.stream, u.release
			u.body, u.stream, u.trailer = nil, nil, nil
			if u.done <- err == nil; release != nil && stream != nil {
				release(stream)
			}
		}
	}
	select {
	case <-u.verdict:
	default:
	}
	u.body, u.stream, u.size, u.trailer, u.release, u.expects = call.Body, call.stream, call.size(), call.Trailer, call.release, call.expects
	cn.uploading, u.borrows = true, call.stream == nil
	go u.run()
}

// hear tells a body that is waiting for leave what the server has said.
func (u *upload) hear(res *Response) {
	if res.Status == http.StatusContinue || !res.interim() {
		u.tell(res.Status < 300)
	}
}

func (u *upload) tell(wanted bool) {
	select {
	case u.verdict <- wanted:
	default:
	}
}

// succeeds waits briefly for the upload, and reports whether it was complete.
func (u *upload) succeeds() bool {
	if u.grace == nil {
		u.grace = time.NewTimer(uploadGrace)
	}
	u.grace.Reset(uploadGrace)
	defer u.grace.Stop()
	select {
	case complete := <-u.done:
		u.borrows = false
		return complete
	case <-u.grace.C:
		return false
	}
}

// stop follows the closing of the connection. A Stream may block for ever, so
// it waits only for an upload that has the caller's bytes.
func (u *upload) stop() {
	if u.tell(false); u.borrows {
		<-u.done
		u.borrows = false
	}
}

func (cn *conn) writeBody() error {
	u := &cn.upload
	if u.expects {
		cn.expect(false)
		select {
		case wanted := <-u.verdict:
			if !wanted {
				return io.ErrShortWrite
			}
		case <-time.After(continueTimeout):
		}
	}
	if u.stream != nil {
		return cn.writeStream()
	}
	// In pieces, so that ResponseHeaderTimeout bounds a stall and not the whole upload.
	for part := range slices.Chunk(u.body, 8*pieceSize) {
		if err := cn.writePiece(part); err != nil {
			return err
		}
	}
	return nil
}

func (cn *conn) writePiece(p []byte) error {
	cn.expect(true)
	_, err := cn.Write(p)
	return err
}

func (cn *conn) writeStream() error {
	u, buf := &cn.upload, pieces.Get().(*piece)
	defer pieces.Put(buf)
	for sent := int64(0); ; {
		cn.expect(false)
		n, err := u.stream.Read(buf[sizeRoom : sizeRoom+pieceSize])
		// The last byte waits until the stream is known to end with it, or the
		// server would take a request that is too long for a whole one.
		if sent += int64(n); sent == u.size && err == nil {
			var extra int
			extra, err = io.ReadFull(u.stream, buf[:1])
			sent += int64(extra)
		}
		switch {
		case err != nil && err != io.EOF:
			return &sourceError{err}
		case u.size >= 0 && (sent > u.size || sent < u.size && err != nil):
			return &sourceError{fmt.Errorf("the request's body is not of its declared length of %d bytes", u.size)}
		case n > 0:
			data := buf[sizeRoom : sizeRoom+n]
			if u.size < 0 {
				line := http1.AppendChunkSize(make([]byte, 0, sizeRoom), n)
				data = append(buf[sizeRoom-len(line):sizeRoom+n], http1.CRLF...)
				copy(data, line)
			}
			if err := cn.writePiece(data); err != nil {
				return err
			}
		}
		if err != nil {
			return cn.endStream(buf[:0])
		}
	}
}

func (cn *conn) endStream(buf []byte) error {
	u := &cn.upload
	if u.size >= 0 {
		return nil
	}
	var trailers []message.Pair
	if u.trailer != nil {
		for name, values := range u.trailer() {
			for _, value := range values {
				if !message.IsToken(arena.View(name)) || message.FramingField(name) || message.SkipValue(arena.View(value), 0) < len(value) {
					return &sourceError{fmt.Errorf("the trailer %q has an invalid name or value", name)}
				}
				trailers = append(trailers, message.Pair{Name: name, Value: value})
			}
		}
	}
	return cn.writePiece(http1.AppendLastChunk(buf, trailers))
}
