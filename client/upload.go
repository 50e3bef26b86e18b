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

	copyBufferSize = 32 << 10
	// chunkSizeRoom is the room at the start of a copyBuffer for a chunk's size line.
	chunkSizeRoom = len("8000\r\n")
)

type copyBuffer [chunkSizeRoom + copyBufferSize + len(http1.CRLF)]byte

var copyBufferPool = sync.Pool{New: func() any { return new(copyBuffer) }}

// An upload writes a request's body on a goroutine of its own, because the
// server may answer before it has read that, or while it does.
type upload struct {
	// The goroutine has these until it sends on done.
	body            []byte
	stream          io.Reader
	size            int64
	trailer         func() http.Header
	release         func(io.Reader)
	expectsContinue bool

	run        func()    // made once, so that starting it allocates nothing
	continueCh chan bool // whether the server wants the body
	done       chan bool // whether all of it was written
	grace      *time.Timer

	// This belongs to the call.
	usesCallerBody bool // body is the caller's, and the goroutine has not been seen to end
}

// A requestBodyError is the fault of the request's Stream, not of the server.
type requestBodyError struct{ error }

func (cn *conn) startUpload(call *call) {
	u := &cn.upload
	if u.run == nil {
		u.continueCh, u.done = make(chan bool, 1), make(chan bool, 1)
		u.run = func() {
			err := cn.writeBody()
			if _, ok := err.(*requestBodyError); ok {
				cn.abort(err, nil)
			}
			// After a failure to write, the response may yet say why.
			cn.resetHeaderTimeout(true)
			stream, release := u.stream, u.release
			u.body, u.stream, u.trailer = nil, nil, nil
			u.done <- err == nil
			if release != nil && stream != nil {
				release(stream)
			}
		}
	}
	select {
	case <-u.continueCh:
	default:
	}
	u.body, u.stream, u.size, u.trailer, u.release, u.expectsContinue = call.Body, call.stream, call.bodySize(), call.Trailer, call.release, call.expectsContinue
	cn.uploading, u.usesCallerBody = true, call.stream == nil
	go u.run()
}

// handleResponse tells an upload that is waiting for 100 Continue whether to send
// the body.
func (u *upload) handleResponse(res *Response) {
	if res.Status == http.StatusContinue || !res.interim() {
		u.signalContinue(res.Status < 300)
	}
}

func (u *upload) signalContinue(wanted bool) {
	select {
	case u.continueCh <- wanted:
	default:
	}
}

// wait waits briefly for the upload, and reports whether it was complete.
func (u *upload) wait() bool {
	if u.grace == nil {
		u.grace = time.NewTimer(uploadGrace)
	}
	u.grace.Reset(uploadGrace)
	defer u.grace.Stop()
	select {
	case complete := <-u.done:
		u.usesCallerBody = false
		return complete
	case <-u.grace.C:
		return false
	}
}

// stop is called after the connection is closed. A Stream may block for ever, so
// it waits only for an upload that has the caller's bytes.
func (u *upload) stop() {
	u.signalContinue(false)
	if u.usesCallerBody {
		<-u.done
		u.usesCallerBody = false
	}
}

func (cn *conn) writeBody() error {
	u := &cn.upload
	if u.expectsContinue {
		cn.resetHeaderTimeout(false)
		select {
		case wanted := <-u.continueCh:
			if !wanted {
				return io.ErrShortWrite
			}
		case <-time.After(continueTimeout):
		}
	}
	if u.stream != nil {
		return cn.writeStream()
	}
	// Write in parts, so that ResponseHeaderTimeout bounds a stall and not the whole
	// upload.
	for part := range slices.Chunk(u.body, 8*copyBufferSize) {
		if err := cn.writeBodyPart(part); err != nil {
			return err
		}
	}
	return nil
}

func (cn *conn) writeBodyPart(p []byte) error {
	cn.resetHeaderTimeout(true)
	_, err := cn.Write(p)
	return err
}

func (cn *conn) writeStream() error {
	u, buf := &cn.upload, copyBufferPool.Get().(*copyBuffer)
	defer copyBufferPool.Put(buf)
	for sent := int64(0); ; {
		cn.resetHeaderTimeout(false)
		n, err := u.stream.Read(buf[chunkSizeRoom : chunkSizeRoom+copyBufferSize])
		// The last byte waits until the stream is known to end with it, or the
		// server would mistake the start of an overlong body for a complete request.
		sent += int64(n)
		if sent == u.size && err == nil {
			var extra int
			extra, err = io.ReadFull(u.stream, buf[:1])
			sent += int64(extra)
		}
		switch {
		case err != nil && err != io.EOF:
			return &requestBodyError{err}
		case u.size >= 0 && (sent > u.size || sent < u.size && err != nil):
			return &requestBodyError{fmt.Errorf("the request's body is not of its declared length of %d bytes", u.size)}
		case n > 0:
			data := buf[chunkSizeRoom : chunkSizeRoom+n]
			if u.size < 0 {
				line := http1.AppendChunkSize(make([]byte, 0, chunkSizeRoom), n)
				data = append(buf[chunkSizeRoom-len(line):chunkSizeRoom+n], http1.CRLF...)
				copy(data, line)
			}
			if err := cn.writeBodyPart(data); err != nil {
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
					return &requestBodyError{fmt.Errorf("the trailer %q has an invalid name or value", name)}
				}
				trailers = append(trailers, message.Pair{Name: name, Value: value})
			}
		}
	}
	return cn.writeBodyPart(http1.AppendLastChunk(buf, trailers))
}
