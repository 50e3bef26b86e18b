package http1

import (
	"net/http"
	"strconv"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/message"
)

// CRLF ends a line, and so also a head and a chunk.
const CRLF = "\r\n"

// AppendStatusLine appends the first line of an HTTP/1.1 reply, or of an
// HTTP/1.0 one if old. The status has three digits.
func AppendStatusLine(dst []byte, status int, old bool) []byte {
	if status == http.StatusOK && !old {
		return append(dst, "HTTP/1.1 200 OK\r\n"...)
	}
	minor := byte('1')
	if old {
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

// AppendReply appends the head of a final reply. extra is zero or more whole
// field lines of the connection's own.
func AppendReply(dst []byte, r *message.Reply, old bool, extra string) []byte {
	dst = AppendFields(AppendStatusLine(dst, r.Status, old), r.Fields)
	if r.ContentType != "" {
		dst = append(dst, "Content-Type: "...)
		dst = append(message.AppendValue(dst, r.ContentType), CRLF...)
	}
	if r.Date != "" {
		dst = append(dst, "Date: "...)
		dst = append(append(dst, r.Date...), CRLF...)
	}
	if r.Length >= 0 {
		dst = append(dst, "Content-Length: "...)
		dst = append(strconv.AppendInt(dst, r.Length, 10), CRLF...)
	}
	return append(append(dst, extra...), CRLF...)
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
