package http1

import (
	"net/http"
	"strconv"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/message"
)

// CRLF ends a line, and so also a header and a chunk.
const CRLF = "\r\n"

// AppendStatusLine appends the first line of an HTTP/1.1 response, or of an HTTP/1.0 one
// if http10 is set. The status has three digits.
func AppendStatusLine(dst []byte, status int, http10 bool) []byte {
	minor := byte('1')
	if http10 {
		minor = '0'
	}
	dst = append(dst, "HTTP/1."...)
	dst = append(dst, minor, ' ', '0'+byte(status/100), '0'+byte(status/10%10), '0'+byte(status%10), ' ')
	dst = append(dst, http.StatusText(status)...)
	return append(dst, CRLF...)
}

// AppendFields appends a line for each field whose name is valid. No value can
// break out of its line.
func AppendFields(dst []byte, fields []message.Pair) []byte {
	for _, f := range fields {
		if message.IsToken(arena.View(f.Name)) {
			dst = append(append(dst, f.Name...), ": "...)
			dst = append(message.AppendValue(dst, f.Value), CRLF...)
		}
	}
	return dst
}

// A ResponseEncoder writes the headers of final responses. Consecutive responses mostly
// have the same Content-Type and Date, so it caches those lines, checked and formatted.
// The zero value works.
type ResponseEncoder struct {
	contentType, date string
	lines             []byte // the two lines, and then lengthName
}

const lengthName = "Content-Length: "

// Append appends the status line and header of r. extra is zero or more whole field
// lines that the connection adds.
func (e *ResponseEncoder) Append(dst []byte, r *message.Response, http10 bool, extra string) []byte {
	if r.ContentType != e.contentType || r.Date != e.date || e.lines == nil {
		e.cacheLines(r)
	}
	if r.Status == http.StatusOK && !http10 {
		dst = append(dst, "HTTP/1.1 200 OK\r\n"...)
	} else {
		dst = AppendStatusLine(dst, r.Status, http10)
	}
	if len(r.Fields) > 0 {
		dst = AppendFields(dst, r.Fields)
	}
	dst = append(dst, e.lines...)
	if r.Length < 0 {
		dst = dst[:len(dst)-len(lengthName)]
	} else {
		dst = append(appendDecimal(dst, r.Length), CRLF...)
	}
	if extra != "" {
		dst = append(dst, extra...)
	}
	return append(dst, CRLF...)
}

func appendDecimal(dst []byte, n int64) []byte {
	var digits [19]byte
	i := len(digits) - 1
	for rest := uint64(n); ; i-- {
		digits[i], rest = '0'+byte(rest%10), rest/10
		if rest == 0 {
			break
		}
	}
	for ; i < len(digits); i++ {
		dst = append(dst, digits[i])
	}
	return dst
}

func (e *ResponseEncoder) cacheLines(r *message.Response) {
	lines := e.lines[:0]
	if r.ContentType != "" {
		lines = append(message.AppendValue(append(lines, "Content-Type: "...), r.ContentType), CRLF...)
	}
	if r.Date != "" {
		lines = append(append(append(lines, "Date: "...), r.Date...), CRLF...)
	}
	e.contentType, e.date, e.lines = r.ContentType, r.Date, append(lines, lengthName...)
}

// AppendChunkSize appends the line that opens a chunk of n > 0 bytes. The data
// and a CRLF follow it.
func AppendChunkSize(dst []byte, n int) []byte {
	return append(strconv.AppendInt(dst, int64(n), 16), CRLF...)
}

// AppendLastChunk appends the end of a chunked body.
func AppendLastChunk(dst []byte, trailers []message.Pair) []byte {
	return append(AppendFields(append(dst, "0\r\n"...), trailers), CRLF...)
}
