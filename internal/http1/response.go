package http1

import (
	"bytes"
	"fmt"
	"net/http"

	"github.com/briskhttp/brisk/internal/message"
)

func badResponse(reason string) *message.Error {
	return &message.Error{Status: http.StatusBadGateway, Reason: reason}
}

var (
	errNotHTTP               = badResponse("the reply does not start with HTTP/1.x")
	errTLSResponse           = badResponse("the server speaks TLS; use https://")
	errStatusLine            = badResponse("malformed status line")
	errChunkedHTTP10Response = badResponse("Transfer-Encoding in an HTTP/1.0 reply")
)

// A Response is the header of a received response. It owns its bytes.
type Response struct {
	message.Block
	Status int
	Phrase message.Span // the status and its reason, as in "200 OK"
	Minor  uint8

	// ContentLength is the declared length, or -1. With neither that nor
	// Chunked, a body ends with the connection.
	ContentLength int64
	Chunked       bool
	// Close reports that the connection cannot carry another request.
	Close bool
	// Irregular reports that there is a Pragma, Trailer or Transfer-Encoding
	// field, or a second Content-Length.
	Irregular bool
}

// A ResponseParser reads the header of one response. The zero value is ready.
type ResponseParser struct {
	line int // where the current line starts
	pos  int // the first byte that has not been searched
}

// Parse is [RequestParser.Parse] for a response. It copies the header into r, whose
// storage it reuses.
func (p *ResponseParser) Parse(r *Response, buf []byte, limit int) (int, error) {
	const start, tlsAlertRecord = "HTTP/1.", 21
	if n := min(len(buf), len(start)); string(buf[:n]) != start[:n] {
		if buf[0] == tlsAlertRecord {
			return 0, errTLSResponse
		}
		return 0, errNotHTTP
	}
	size := p.findEnd(buf[:min(len(buf), limit)])
	switch {
	case size > 0:
		*r = Response{Block: message.Block{Buf: append(r.Buf[:0], buf[:size]...), Fields: r.Fields[:0]}, ContentLength: -1}
		return size, r.parse()
	case len(buf) >= limit:
		return 0, badResponse(fmt.Sprintf("the reply's head is over the limit of %d bytes", limit))
	}
	return 0, nil
}

// findEnd returns the offset that follows the first empty line, or 0.
func (p *ResponseParser) findEnd(buf []byte) int {
	for {
		i := bytes.IndexByte(buf[p.pos:], '\n')
		if i < 0 {
			p.pos = len(buf)
			return 0
		}
		p.pos += i + 1
		if n := p.pos - p.line; n == 1 || n == 2 && buf[p.line] == '\r' {
			return p.pos
		}
		p.line = p.pos
	}
}

func (r *Response) parse() error {
	first, err := r.statusLine()
	if err != nil {
		return err
	}
	fields := fieldParser{line: first, pos: first}
	_, err = fields.parse(&r.Block)
	if err == errFolded || err == errSpaceInName {
		r.Buf, r.Fields, fields = normalizeFields(r.Buf, first), r.Fields[:0], fieldParser{line: first, pos: first}
		_, err = fields.parse(&r.Block)
	}
	if err != nil {
		return err
	}
	return r.readFraming()
}

// statusLine returns the length of the line, which is known to have an end.
func (r *Response) statusLine() (int, error) {
	const version = len("HTTP/1.1")
	end := message.SkipValue(r.Buf, 0)
	line := r.Buf[:end]
	if end <= version || line[version-1]-'0' > 9 || line[version] != ' ' || r.Buf[end] != '\r' && r.Buf[end] != '\n' {
		return 0, errStatusLine
	}
	at := version
	for at < end && line[at] == ' ' {
		at++
	}
	status, ok := message.ParseLength(r.Peek(message.SpanOf(at, min(at+3, end))))
	if !ok || status < 100 || at+3 < end && line[at+3] != ' ' {
		return 0, errStatusLine
	}
	r.Status, r.Minor, r.Phrase = int(status), line[version-1]-'0', message.SpanOf(at, end)
	n, err := lineEnd(r.Buf, end, false)
	return end + n, err
}

// normalizeFields joins folded lines and removes whitespace before colons, in place,
// from the offset first on. A server must reject both, but a client must accept them
// (RFC 9112 §5.1 and §5.2).
func normalizeFields(header []byte, first int) []byte {
	out := header[:first]
	for line := range bytes.Lines(header[first:]) {
		if message.IsSpace(line[0]) && len(out) > first {
			out = bytes.TrimRight(bytes.TrimSuffix(out[:len(out)-1], []byte("\r")), " \t")
			out, line = append(out, ' '), bytes.TrimLeft(line, " \t")
		} else if colon := bytes.IndexByte(line, ':'); colon > 0 && !message.IsSpace(line[0]) {
			out, line = append(out, bytes.TrimRight(line[:colon], " \t")...), line[colon:]
		}
		out = append(out, line...)
	}
	return out
}

// readFraming determines where the body ends (RFC 9112 §6.3) and whether the connection
// persists (§9.3).
func (r *Response) readFraming() error {
	var c controlFields
	if err := c.scan(&r.Block, ofResponse); err != nil {
		return err
	}
	http10, hasLength := r.Minor == 0, c.length != message.Span{}
	if c.chunked && http10 {
		return errChunkedHTTP10Response
	}
	r.Chunked, r.Irregular = c.chunked, c.irregular
	// Chunks override a length, but a connection that sent both is not reused.
	r.Close = c.close || http10 && !c.keepAlive || c.chunked && hasLength
	if hasLength && !c.chunked {
		r.ContentLength = c.contentLength
	}
	return nil
}
