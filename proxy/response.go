package proxy

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/message"
)

const (
	copyBufferSize = 32 << 10
	// flushDelay is how long a response of known length is buffered while the rest
	// arrives. One that is complete by then goes in one write, can still be replaced
	// if its upstream fails, and does not look like a stream to middleware.
	flushDelay = 10 * time.Millisecond
)

type copyBuffer [copyBufferSize]byte

var copyBufferPool = sync.Pool{New: func() any { return new(copyBuffer) }}

// A responseCopier is the state of copying a response to the client.
type responseCopier struct {
	buf         *copyBuffer
	buffered    int  // bytes of buf that the client has not been given
	wroteHeader bool // the Ctx has the status and the headers
	unflushed   bool

	timer   *time.Timer
	flushed chan any // receives the timer goroutine's panic value, or nil
}

// parseConnectionOptions returns the names that a response's Connection fields hold.
func parseConnectionOptions(h *client.Header) (options connectionOptions) {
	for name, value := range h.All() {
		if message.EqualFold(name, "Connection") {
			options.add(value)
		}
	}
	return options
}

// rewriteResponse calls the hook. The upstream's Connection field must not remove
// what the hook sets, so the fields that it names are removed before the hook
// runs.
func (pr *proxyRequest) rewriteResponse() error {
	rewrite, res := pr.proxy.RewriteResponse, &pr.res
	pr.connOptions = parseConnectionOptions(&res.Header)
	pr.trailerConnOptions = pr.connOptions
	if rewrite == nil {
		return nil
	}
	if pr.connOptions != nil {
		var kept client.Header
		for name, value := range res.Header.All() {
			if !pr.connOptions.isHopByHop(name) {
				kept.Add(name, value)
			}
		}
		res.Header, pr.connOptions = kept, nil
	}
	hadBody := res.Stream != http.NoBody
	res.Body = nil
	err := rewrite(pr.c, res)
	switch {
	case res.Body != nil && message.BodyAllowed(res.Status):
		res.Stream, res.ContentLength, res.Body = io.NopCloser(bytes.NewReader(res.Body)), int64(len(res.Body)), nil
	case res.Stream == nil || hadBody && (res.Stream == http.NoBody || !message.BodyAllowed(res.Status)):
		res.Stream, res.ContentLength, res.Body = http.NoBody, 0, nil
	}
	return err
}

// copyResponse passes on a final response whose header has arrived.
func (pr *proxyRequest) copyResponse() error {
	r := &pr.copier
	if err := pr.rewriteResponse(); err != nil {
		return err
	}
	if pr.proxy.RewriteResponse != nil {
		defer pr.res.Stream.Close() // the hook may have replaced it
	}
	r.buf, r.buffered, r.wroteHeader, r.unflushed = copyBufferPool.Get().(*copyBuffer), 0, false, true
	defer func() { copyBufferPool.Put(r.buf); r.buf = nil }()
	for {
		n, err := pr.readBody()
		r.buffered, r.unflushed = r.buffered+n, r.unflushed || n > 0
		switch {
		case err == io.EOF:
			for name, value := range pr.res.Trailer.All() {
				if !pr.trailerConnOptions.isHopByHop(name) {
					pr.c.AddTrailer(name, value)
				}
			}
			return pr.writeBuffered()
		case err != nil:
			err = pr.classifyError(err, client.StageBody, pr.replayable())
			if failure, ok := err.(*upstreamError); ok && r.wroteHeader {
				failure.Retryable = false
			}
			return err
		case r.buffered == copyBufferSize || r.wroteHeader || pr.res.ContentLength < 0:
			if err := pr.writeBuffered(); err != nil {
				return err
			}
		}
	}
}

// readBody reads more of the body into the buffer. If the read has to wait, what
// is buffered is flushed: at once if the length is unknown, and otherwise after
// flushDelay.
func (pr *proxyRequest) readBody() (n int, err error) {
	r, stream := &pr.copier, pr.res.Stream
	if ready, ok := stream.(interface{ Ready() bool }); !r.unflushed || stream == http.NoBody || ok && ready.Ready() {
		return stream.Read(r.buf[r.buffered:])
	}
	if pr.res.ContentLength < 0 {
		pr.flush()
		return stream.Read(r.buf[r.buffered:])
	}
	buf, start := r.buf, r.buffered
	if r.timer == nil {
		r.flushed = make(chan any)
		r.timer = time.AfterFunc(time.Hour, func() {
			defer func() { r.flushed <- recover() }()
			pr.flush()
		})
	}
	r.timer.Reset(flushDelay)
	defer func() {
		if !r.timer.Stop() {
			if v := <-r.flushed; v != nil {
				panic(v)
			}
			copy(r.buf[r.buffered:], r.buf[start:start+n])
		}
	}()
	n, err = stream.Read(buf[start:])
	return n, err
}

// flush leaves a failure for the next write to report.
func (pr *proxyRequest) flush() {
	pr.writeBuffered()
	pr.c.Flush()
	pr.copier.unflushed = false
}

// writeBuffered writes the header, if it has not been written, and the buffered
// bytes.
func (pr *proxyRequest) writeBuffered() (err error) {
	r := &pr.copier
	if !r.wroteHeader {
		r.wroteHeader = true
		pr.writeHeader()
	}
	if r.buffered > 0 {
		_, err = pr.c.Write(r.buf[:r.buffered])
		r.buffered = 0
	}
	return err
}

func (pr *proxyRequest) writeHeader() {
	c, res := pr.c, &pr.res
	c.SetStatus(res.Status)
	var hasContentType, trailers bool
	length := ""
	for name, value := range res.Header.All() {
		if message.EqualFold(name, "Content-Length") {
			length = value
			continue
		}
		if pr.connOptions.isHopByHop(name) {
			continue
		}
		hasContentType = hasContentType || message.EqualFold(name, "Content-Type")
		trailers = trailers || message.EqualFold(name, "Trailer")
		c.AddHeader(name, value)
	}
	// HTTP/1 can send trailers only after chunks.
	if res.ContentLength >= 0 && (!trailers || res.Stream == http.NoBody) {
		if n, ok := message.ParseLength(length); !ok || n != res.ContentLength {
			length = strconv.FormatInt(res.ContentLength, 10)
		}
		c.SetHeader("Content-Length", length)
	}
	if !hasContentType && res.Stream != http.NoBody {
		if w, _ := c.HTTP(); w != nil && w.Header()["Content-Type"] == nil {
			w.Header()["Content-Type"] = nil // the upstream sent none, so prevent sniffing
		}
	}
}

// writeInterim passes on a 1xx response, without the headers meant for the final
// one. The server sends 100 Continue itself, when the body is first read.
func writeInterim(c brisk.Ctx, status int, fields *client.Header) {
	w, _ := c.HTTP()
	if status == http.StatusContinue || w == nil {
		return
	}
	header, options := w.Header(), parseConnectionOptions(fields)
	final := maps.Clone(header)
	clear(header)
	for name, value := range fields.All() {
		if !options.isHopByHop(name) {
			header.Add(name, value)
		}
	}
	w.WriteHeader(status)
	clear(header)
	maps.Copy(header, final)
}
