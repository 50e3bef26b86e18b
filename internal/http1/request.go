package http1

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/briskhttp/brisk/internal/ablation"
	"github.com/briskhttp/brisk/internal/message"
)

var (
	errMethod      = message.BadRequest("malformed request method")
	errTLS         = message.BadRequest("a TLS handshake was sent to a port that serves plain HTTP")
	errRequestLine = message.BadRequest("malformed request line")
	errVersion     = message.BadRequest("malformed HTTP version")
	errMajor       = &message.Error{Status: http.StatusHTTPVersionNotSupported, Reason: "unsupported HTTP version"}
)

// The parts of a request's header, in order.
const (
	inBlankLines = iota
	inMethod
	inTarget
	inVersion
	inFields
)

// A RequestParser reads the header of one request. The zero value is ready.
type RequestParser struct {
	fieldParser
	part uint8
}

// Started reports whether the parser has met anything but whole empty lines,
// which may come before a request (RFC 9112 §2.2).
func (p *RequestParser) Started(buf []byte) bool {
	return p.part != inBlankLines || p.pos < len(buf)
}

// Parse reads the header at the start of buf into r, which starts out empty and
// borrows buf. It returns the header's length, or 0 if more input is needed: then
// call it again with the same bytes and more. A header may take limit bytes,
// which must fit an int32.
func (p *RequestParser) Parse(r *message.Request, buf []byte, limit int) (int, error) {
	if ablation.NetHTTPParser {
		return parseWithNetHTTP(r, buf)
	}
	r.Buf = buf[:min(len(buf), limit)]
	done, err := true, error(nil)
	if p.part != inFields {
		done, err = p.requestLine(r)
	}
	if done {
		done, err = p.parse(&r.Block)
	}
	switch {
	case err != nil:
		return 0, err
	case done:
		r.Buf = buf[:p.pos]
		return p.pos, validateRequest(r)
	case len(buf) >= limit:
		return 0, &message.Error{
			Status: http.StatusRequestHeaderFieldsTooLarge,
			Reason: fmt.Sprintf("the request line and headers are over the limit of %d bytes", limit),
		}
	}
	return 0, nil
}

// CheckFieldCount fails if r has more than limit fields, or is chunked and announces
// more than limit trailers. Call it after every Parse, and prefer its error to that
// of Parse, so that the result does not depend on how the input was cut.
func CheckFieldCount(r *message.Request, limit int) error {
	if len(r.Fields) > limit {
		return message.TooManyFields("header fields", limit)
	}
	if r.ContentLength >= 0 {
		return nil
	}
	names := 0
	for i := r.Find("Trailer", 0); i >= 0; i = r.Find("Trailer", i+1) {
		names += strings.Count(r.Peek(r.Fields[i].Value), ",") + 1
	}
	if names > limit {
		return message.TooManyFields("trailers", limit)
	}
	return nil
}

func (p *RequestParser) requestLine(r *message.Request) (done bool, err error) {
	buf := r.Buf
	if p.pos == 0 && len(buf) > 4 && string(buf[:4]) == "GET " {
		r.Method, p.part, p.pos = message.SpanOf(0, 3), inTarget, 4
	}
	switch p.part {
	case inBlankLines:
		for p.pos < len(buf) && (buf[p.pos] == '\r' || buf[p.pos] == '\n') {
			n, err := lineEnd(buf, p.pos, false)
			if n == 0 {
				return false, err
			}
			p.pos += n
		}
		if p.pos == len(buf) {
			return false, nil
		}
		p.part, p.line = inMethod, p.pos
		fallthrough
	case inMethod:
		p.pos = message.SkipToken(buf, p.pos)
		if p.pos == len(buf) {
			return false, nil
		}
		if p.pos == p.line || buf[p.pos] != ' ' {
			const tlsHandshakeRecord = 22
			if buf[0] == tlsHandshakeRecord {
				return false, errTLS
			}
			return false, errMethod
		}
		r.Method = message.SpanOf(p.line, p.pos)
		p.part, p.pos = inTarget, p.pos+1
		fallthrough
	case inTarget:
		p.pos = message.SkipTarget(buf, p.pos)
		if p.pos == len(buf) {
			return false, nil
		}
		r.Target = message.SpanOf(int(r.Method.End)+1, p.pos)
		if r.Target.Start == r.Target.End || buf[p.pos] != ' ' {
			return false, errRequestLine
		}
		p.part, p.pos = inVersion, p.pos+1
	}
	n, err := version(r, buf[p.pos:])
	if n == 0 {
		return false, err
	}
	p.pos += n
	p.part, p.line = inFields, p.pos
	return true, nil
}

// version reads the end of the request line and returns its length, or 0.
func version(r *message.Request, b []byte) (int, error) {
	const common, pattern = "HTTP/1.1\r\n", "HTTP/0.0"
	if len(b) >= len(common) && string(b[:len(common)]) == common {
		r.Major, r.Minor = 1, 1
		return len(common), nil
	}
	for i, c := range b[:min(len(b), len(pattern))] {
		if c != pattern[i] && (pattern[i] != '0' || c-'0' > 9) {
			return 0, errVersion
		}
	}
	if len(b) <= len(pattern) {
		return 0, nil
	}
	if c := b[len(pattern)]; c != '\r' && c != '\n' {
		return 0, errVersion
	}
	n, err := lineEnd(b, len(pattern), false)
	if n == 0 {
		return 0, err
	}
	r.Major, r.Minor = b[5]-'0', b[7]-'0'
	return len(pattern) + n, nil
}
