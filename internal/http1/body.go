package http1

import (
	"bytes"
	"fmt"
	"net/http"

	"github.com/briskhttp/brisk/internal/message"
)

const (
	// maxChunkLine bounds a chunk's size line, extensions included.
	maxChunkLine = 4096
	// A peer could send long size lines indefinitely, with very little data. Each chunk
	// is allowed freeOverhead bytes of them, plus twice its size. The excess over that
	// may add up to maxOverhead bytes.
	freeOverhead = 16
	maxOverhead  = 16 << 10
	// maxSizeDigits hexadecimal digits make a uint64.
	maxSizeDigits = 16
)

var (
	errChunkSize     = message.BadRequest("malformed chunk size")
	errChunkLine     = message.BadRequest(fmt.Sprintf("a chunk's size line is over the limit of %d bytes", maxChunkLine))
	errChunkExt      = message.BadRequest("control character in a chunk extension")
	errChunkEnd      = message.BadRequest("a chunk is not followed by CRLF")
	errChunkOverhead = message.BadRequest("the chunked body is mostly chunk extensions")
)

type bodyState uint8

const (
	atEnd bodyState = iota
	inData
	inSize
	afterSize
	inExtension
	wantSizeLF
	wantDataCR
	wantDataLF
	inTrailers
)

// A BodyDecoder removes the framing from a body. The zero value is at the end of an
// empty one.
type BodyDecoder struct {
	// Trailer holds the trailers of a chunked body once Done. It owns its bytes.
	Trailer message.Block
	// MaxTrailers bounds their number, if it is positive. Reset clears it.
	MaxTrailers int

	state    bodyState
	chunked  bool
	left     int64 // of the body, or of the chunk
	lineLen  int
	overhead int64
	limit    int
	fields   fieldParser
}

// Reset starts a body of the given length, or a chunked one (RFC 9112 §7.1) if
// that is -1. Trailers may take limit bytes.
func (d *BodyDecoder) Reset(length int64, limit int) {
	*d = BodyDecoder{limit: limit}
	switch {
	case length < 0:
		d.state, d.chunked = inSize, true
	case length > 0:
		d.state, d.left = inData, length
	}
}

// Done reports whether the whole body has been decoded.
func (d *BodyDecoder) Done() bool { return d.state == atEnd }

// Remaining returns how much of the body is still to come, or -1 if unknown.
func (d *BodyDecoder) Remaining() int64 {
	if d.chunked && !d.Done() {
		return -1
	}
	return d.left
}

// Plain returns how many of the next input bytes are data with no framing
// among them. The caller may take up to that many itself, and then call Took.
func (d *BodyDecoder) Plain() int64 {
	if d.state != inData {
		return 0
	}
	return d.left
}

// Took records that n > 0 plain bytes were taken.
func (d *BodyDecoder) Took(n int) {
	d.left -= int64(n)
	if d.left > 0 {
		return
	}
	d.state = atEnd
	if d.chunked {
		d.state = wantDataCR
	}
}

// Decode moves data from src to dst until the body ends, src is used up, or
// there is data that dst has no room for. It returns how much of each it used.
// After an error it must not be called again.
func (d *BodyDecoder) Decode(dst, src []byte) (wrote, read int, err error) {
	for read < len(src) && err == nil {
		switch d.state {
		case atEnd:
			return wrote, read, nil
		case inData:
			n := copy(dst[wrote:], src[read:read+int(min(d.left, int64(len(src)-read)))])
			if n == 0 {
				return wrote, read, nil
			}
			d.Took(n)
			wrote, read = wrote+n, read+n
		case inTrailers:
			var n int
			n, err = d.trailerLine(src[read:])
			read += n
		default:
			err = d.framingByte(src[read])
			read++
		}
	}
	return wrote, read, err
}

func (d *BodyDecoder) framingByte(c byte) error {
	switch d.state {
	case wantDataCR, wantDataLF:
		if c != "\r\n"[d.state-wantDataCR] {
			return errChunkEnd
		}
		d.state++
		if c == '\n' {
			d.state = inSize
		}
		return nil
	case wantSizeLF:
		if c != '\n' {
			return errBareCR
		}
		return d.startChunk()
	}
	d.lineLen++
	if d.lineLen >= maxChunkLine {
		return errChunkLine
	}
	if d.state == inSize {
		digit := message.Unhex(c)
		switch {
		case digit >= 0 && d.lineLen <= maxSizeDigits && d.left < 1<<59:
			d.left = d.left<<4 | int64(digit)
			return nil
		case digit >= 0 || d.lineLen == 1:
			return errChunkSize
		}
		d.state = afterSize
	}
	switch {
	case c == '\r':
		d.state = wantSizeLF
	case c == '\n':
		return errBareLF
	case message.IsSpace(c):
	case c == ';':
		d.state = inExtension
	case d.state == afterSize:
		return errChunkSize
	case c < ' ' || c == 0x7f:
		return errChunkExt
	}
	return nil
}

func (d *BodyDecoder) startChunk() error {
	d.overhead = max(0, d.overhead+int64(d.lineLen+len("\r\n"))-freeOverhead-2*min(d.left, maxOverhead))
	if d.overhead > maxOverhead {
		return errChunkOverhead
	}
	d.state, d.lineLen = inData, 0
	if d.left == 0 {
		d.state, d.fields.crlf = inTrailers, true
	}
	return nil
}

// trailerLine takes at most one line, so that it never copies bytes that
// belong to the next message.
func (d *BodyDecoder) trailerLine(src []byte) (int, error) {
	t := &d.Trailer
	if len(t.Buf) == 0 && bytes.HasPrefix(src, []byte("\r\n")) {
		d.state = atEnd
		return 2, nil
	}
	if i := bytes.IndexByte(src, '\n'); i >= 0 {
		src = src[:i+1]
	}
	src = src[:min(len(src), d.limit-len(t.Buf))]
	t.Buf = append(t.Buf, src...)
	done, err := d.fields.parse(t)
	switch {
	case err != nil:
		return 0, err
	case d.MaxTrailers > 0 && len(t.Fields) > d.MaxTrailers:
		return 0, message.TooManyFields("trailers", d.MaxTrailers)
	case done:
		for _, f := range t.Fields {
			if message.FramingField(t.Peek(f.Name)) {
				return 0, errTrailerName
			}
		}
		d.state = atEnd
	case len(t.Buf) == d.limit:
		return 0, &message.Error{
			Status: http.StatusRequestHeaderFieldsTooLarge,
			Reason: fmt.Sprintf("the trailers are over the limit of %d bytes", d.limit),
		}
	}
	return len(src), nil
}
