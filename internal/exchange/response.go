package exchange

import (
	"errors"
	"io"
	"net/http"

	"github.com/briskhttp/brisk/internal/buffer"
	"github.com/briskhttp/brisk/internal/errlog"
	"github.com/briskhttp/brisk/internal/message"
)

const (
	// bufferSize is how much of a body is held back. A response that fits gets a
	// Content-Length, and can be replaced by an error until the handler returns.
	bufferSize = 16 << 10
	// sniffSize is how much http.DetectContentType looks at.
	sniffSize = 512
)

// responseState is the response so far. It passes through these stages:
//
//   - begun, at the first write: the status and the length are settled.
//   - committed, when the buffer overflows, is flushed, or the handler returns:
//     the header goes to the stream.
//
// The methods in this file need x.mu, and no write in progress.
type responseState struct {
	headerState
	buf     []byte
	loan    buffer.Loan
	written int64
	err     error // fails every later write

	begun, committed bool
	failed           bool // Fail has been called
	hijacked         bool
}

func (r *responseState) reset() {
	clear(r.res.Fields)
	fields, buf := r.res.Fields[:0], r.loan.Reset(r.buf)
	if cap(fields) > maxKeptFields {
		fields = nil
	}
	*r = responseState{}
	r.res.Fields, r.buf = fields, buf
}

func (x *Exchange) begin() {
	if !x.out.begun {
		x.setStatusAndLength()
	}
}

func (x *Exchange) setStatusAndLength() {
	r := &x.out
	r.begun, r.res.Length = true, -1
	if r.res.Status == 0 {
		r.res.Status = http.StatusOK
	}
	if declared := r.get("Content-Length"); declared != "" {
		if n, ok := message.ParseLength(declared); ok {
			r.res.Length = n
		} else {
			errlog.Printf(x.errorLog, "dropped the invalid Content-Length %q of a reply", declared)
		}
	}
}

// checkWrite returns the error for writing n more bytes of body, if there is one.
func (x *Exchange) checkWrite(n int64) error {
	r := &x.out
	if r.hijacked {
		return http.ErrHijacked
	}
	x.begin()
	switch {
	case r.err != nil || n == 0:
		return r.err
	case !message.BodyAllowed(r.res.Status):
		return http.ErrBodyNotAllowed
	case r.res.Length >= 0 && n > r.res.Length-r.written:
		if r.written < r.res.Length {
			r.err = http.ErrContentLength // or a later write would leave a hole
		}
		return http.ErrContentLength
	}
	return nil
}

func (x *Exchange) write(p []byte) (int, error) {
	r := &x.out
	if err := x.checkWrite(int64(len(p))); err != nil {
		return 0, err
	}
	r.written += int64(len(p))
	if len(r.buf)+len(p) <= bufferSize {
		r.buf = append(r.loan.Grow(r.buf, len(p)), p...)
	} else if err := x.send(p); err != nil {
		return 0, err
	}
	return len(p), nil
}

// respondWhole gives the whole body.
func (x *Exchange) respondWhole(status int, contentType string, force bool, body []byte) error {
	r := &x.out
	switch {
	case r.hijacked:
		return http.ErrHijacked
	case r.written > 0 || r.whole || r.committed:
		return errResponded
	case force:
		r.del("Content-Type")
	}
	length := int64(len(body))
	if length == 0 && x.isHead() {
		x.begin()
		length = max(r.res.Length, 0) // the handler may have declared what a GET would get
	}
	r.begun, r.whole = true, true
	r.res.Status, r.res.ContentType, r.res.Length = status, contentType, length
	if len(body) <= bufferSize && r.err == nil {
		r.buf, r.written = append(r.loan.Grow(r.buf, len(body)), body...), int64(len(body))
		return nil
	}
	_, err := x.write(body)
	return err
}

func (x *Exchange) allowDuplex() {
	if !x.out.committed {
		x.out.res.Duplex = true
	}
}

func (x *Exchange) flush() error {
	if err := x.checkWrite(0); err != nil {
		return err
	}
	return x.send(nil)
}

// send hands the header, the buffer and p to the stream.
func (x *Exchange) send(p []byte) (err error) {
	res, stream, buf := x.commit(p, false), x.stream, x.out.buf
	x.unlocked(&x.writing, func() { err = stream.Send(res, buf, p) })
	return x.sent(err)
}

// sendFile is send with the rest of the declared length taken from src.
func (x *Exchange) sendFile(stream message.FileSender, src *io.LimitedReader) (n int64, err error) {
	res, buf := x.commit(nil, false), x.out.buf
	x.unlocked(&x.writing, func() { n, err = stream.SendFile(res, buf, src) })
	x.out.written += n
	return n, x.sent(err)
}

func (x *Exchange) sent(err error) error {
	x.out.buf = x.out.loan.Reset(x.out.buf)
	// Another server's writer may be unable to flush, and none the worse for it.
	if err != nil && !errors.Is(err, http.ErrNotSupported) {
		x.out.err = err
		x.clientGone()
	}
	return err
}

// commit completes the header and returns it, or nil if that has been done. The
// body starts with the buffer and then p; if last, the buffer is all of it.
func (x *Exchange) commit(p []byte, last bool) *message.Response {
	r := &x.out
	if r.committed {
		return nil
	}
	r.committed = true
	res := &r.res
	r.freeze()
	has := r.scanHeaders()
	if has.coding && res.Length >= 0 {
		errlog.Printf(x.errorLog, "dropped the Content-Length of a reply that also has a Transfer-Encoding")
		res.Length = -1
	}
	if !has.date {
		res.Date = x.conn.Date()
	}
	if res.Status == http.StatusNotModified {
		res.ContentType = ""
	}
	if !message.BodyAllowed(res.Status) {
		res.Length, r.buf = -1, r.buf[:0]
		return res
	}
	if res.ContentType == "" && !has.contentType && !has.encoded && !has.hopCoding && len(r.buf)+len(p) > 0 {
		start := r.buf
		if len(start) < sniffSize && len(p) > 0 {
			start = append(start, p[:min(len(p), sniffSize)]...)
		}
		res.ContentType = http.DetectContentType(start)
	}
	switch {
	case len(r.trailers) > 0 && r.whole && !x.isHead():
		res.Length = -1 // HTTP/1 can send trailers only after chunks
	case !last || x.hosted() || res.Length >= 0 || has.length || has.hopCoding || has.trailers || len(r.trailers) > 0:
	case len(r.buf) > 0 || !x.isHead():
		// A HEAD handler that wrote nothing may have left the body out on purpose.
		res.Length = int64(len(r.buf))
	}
	return res
}

func (x *Exchange) isHead() bool {
	if x.hosted() {
		return x.in.request.Method == http.MethodHead
	}
	return x.parsed.Is(http.MethodHead)
}

// endResponse sends what is left once the handler is over, and reports whether the
// response is whole. Every Handle is stale by then, so it needs no lock.
func (x *Exchange) endResponse(returned bool) (whole bool) {
	r := &x.out
	if r.hijacked {
		return true
	}
	if !returned || r.err != nil && r.err != http.ErrContentLength {
		x.stream.Abort()
		return false
	}
	res := &r.res
	if r.lacksOnlyDate() {
		res.Date = x.conn.Date()
	} else {
		x.begin()
		if !x.hosted() && (r.header != nil || len(res.Fields) > 0) {
			r.gatherTrailers()
		}
		res = x.commit(nil, true)
	}
	if r.written < r.res.Length && !x.isHead() {
		x.stream.Send(res, r.buf, nil)
		x.stream.Abort()
		return false
	}
	x.stream.Finish(res, r.buf, r.trailers)
	return true
}

// lacksOnlyDate reports that commit would have nothing else to decide, as after a
// lone call of Text, Bytes or JSON.
func (r *responseState) lacksOnlyDate() bool {
	return r.whole && !r.committed && r.header == nil && len(r.res.Fields)+len(r.trailers) == 0 &&
		r.res.ContentType != "" && message.BodyAllowed(r.res.Status)
}

// sendInterim sends an interim response with the headers set so far.
func (x *Exchange) sendInterim(status int) {
	fields, stream := x.out.interimFields(), x.stream
	x.unlocked(&x.writing, func() { stream.Inform(status, fields) })
}
