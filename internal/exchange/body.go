package exchange

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/briskhttp/brisk/internal/message"
)

// bodyState is how far the request's body has been read.
type bodyState struct {
	read    int64
	err     error // of the stream; io.EOF at the end
	closed  bool
	trailer http.Header
	limit   int64 // of SetBodyLimit, if limited
	limited bool
	timeout time.Duration // of SetBodyTimeout

	// After Handle.Body, whole is its result and replay feeds later reads.
	buffering, buffered bool
	whole               []byte
	wholeErr            error
	replay              bytes.Reader
}

// readBody reads from the stream. It needs x.mu, and no read in progress.
func (x *Exchange) readBody(p []byte) (n int, err error) {
	b := &x.in.body
	switch {
	case x.out.hijacked || b.closed:
		return 0, http.ErrBodyReadAfterClose
	case b.err != nil:
		return 0, b.err
	case b.limited && max(b.read, x.contentLength()) > b.limit:
		// Before any read, so that a client waiting for 100 Continue sends nothing.
		b.err = &http.MaxBytesError{Limit: b.limit}
		return 0, b.err
	case b.limited && int64(len(p)) > b.limit-b.read:
		p = p[:b.limit-b.read+1]
	}
	stream := x.stream
	x.unlocked(&x.reading, func() { n, err = stream.Read(p) })
	b.read += int64(n)
	if b.limited && b.read > b.limit {
		b.err = &http.MaxBytesError{Limit: b.limit}
		return max(0, n-int(b.read-b.limit)), b.err
	}
	b.err = err
	_, malformed := err.(*message.Error)
	switch {
	case err == io.EOF:
		x.takeTrailer()
	case err == nil || malformed || b.closed || x.out.hijacked || err == http.ErrBodyReadAfterClose:
	case !x.hosted() && x.parsed.Major == 1:
		x.clientGone() // HTTP/1 cannot go on after a failed read
	}
	return n, err
}

func (x *Exchange) contentLength() int64 {
	if x.hosted() {
		return x.in.request.ContentLength
	}
	return x.parsed.ContentLength
}

func (x *Exchange) takeTrailer() {
	trailer := x.stream.Trailer()
	x.in.body.trailer = trailer
	if len(trailer) == 0 || x.in.bridge == nil {
		return
	}
	if r := &x.in.bridge.request; r.Trailer == nil {
		r.Trailer = trailer
	} else {
		maps.Copy(r.Trailer, trailer) // copies of the request share this map
	}
}

// closeBody makes reads fail, the one in progress too.
func (x *Exchange) closeBody() {
	b := &x.in.body
	if !b.closed && !x.out.hijacked && b.err == nil && x.stream.CloseRead() && !x.reading {
		x.takeTrailer()
	}
	b.closed = true
}
