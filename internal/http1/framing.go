package http1

import (
	"net/http"

	"github.com/briskhttp/brisk/internal/message"
)

var (
	errNoHost       = message.BadRequest("missing Host header")
	errTwoHosts     = message.BadRequest("more than one Host header")
	errLength       = message.BadRequest("malformed Content-Length")
	errTwoLengths   = message.BadRequest("conflicting Content-Length headers")
	errBothFramings = message.BadRequest("both Content-Length and Transfer-Encoding")
	errOldChunked   = message.BadRequest("Transfer-Encoding in an HTTP/1.0 request")
	errTrailerName  = message.BadRequest("a trailer may not be Content-Length, Transfer-Encoding or Trailer")
	errCoding       = &message.Error{Status: http.StatusNotImplemented, Reason: "the only supported Transfer-Encoding is chunked"}
	errExpectation  = &message.Error{Status: http.StatusExpectationFailed, Reason: "the only supported Expect is 100-continue"}
)

// controls is what the fields that govern a message have said so far.
type controls struct {
	length                    message.Span
	chunked, close, keepAlive bool
	expectation, badTrailer   bool
}

// initials has, for each length, a bit for the first letter of each name that
// controls.note looks for.
var initials = func() (table [len("transfer-encoding") + 1]uint32) {
	for _, name := range []string{"host", "expect", "pragma", "trailer", "connection", "content-length", "transfer-encoding"} {
		table[len(name)] |= 1 << (name[0] & 31)
	}
	return table
}()

// interpret checks a head whose syntax is right, and works out where its body
// ends (RFC 9112 §6.3) and whether the connection goes on (§9.3).
func interpret(r *message.Request) error {
	if err := r.CheckTarget(); err != nil {
		return err
	}
	if r.Major != 1 {
		// The HTTP/2 preface opens with something shaped like a request.
		if string(r.Buf) != "PRI * HTTP/2.0\r\n\r\n" {
			return errMajor
		}
		r.Close = true
		return nil
	}
	var c controls
	for _, f := range r.Fields {
		// Most fields are ruled out by their length, or their first letter.
		name := r.Bytes(f.Name)
		if len(name) >= len(initials) || initials[len(name)]>>(name[0]&31)&1 == 0 {
			continue
		}
		if string(name) == "Host" && r.Host.End == 0 {
			r.Host = f.Value
			continue
		}
		if err := c.note(r, f); err != nil {
			return err
		}
	}
	old := r.Minor == 0
	switch {
	case r.Host == message.Span{} && !old:
		return errNoHost
	case c.chunked && old:
		return errOldChunked
	case c.chunked && c.length != message.Span{}:
		return errBothFramings
	case c.chunked && c.badTrailer:
		return errTrailerName
	case c.expectation && !r.Continue:
		return errExpectation
	case c.chunked:
		r.ContentLength = -1
	}
	r.Close = c.close || old && !c.keepAlive
	r.Continue = r.Continue && !old && r.ContentLength != 0
	return r.CheckHost()
}

func (c *controls) note(r *message.Request, f message.Field) error {
	name, value := r.Peek(f.Name), r.Peek(f.Value)
	switch name[0] | 0x20 {
	case 'h':
		if message.EqualFold(name, "Host") {
			if r.Host != (message.Span{}) {
				return errTwoHosts
			}
			r.Host = f.Value
		}
	case 'c':
		if message.EqualFold(name, "Connection") {
			if value == "keep-alive" {
				c.keepAlive = true
				break
			}
			c.close = c.close || message.HasElement(value, "close")
			c.keepAlive = c.keepAlive || message.HasElement(value, "keep-alive")
		} else if message.EqualFold(name, "Content-Length") {
			n, ok := message.ParseLength(value)
			if !ok {
				return errLength
			}
			if c.length != (message.Span{}) {
				if r.Irregular = true; r.Peek(c.length) != value {
					return errTwoLengths
				}
			}
			c.length, r.ContentLength = f.Value, n
		}
	case 't':
		if message.EqualFold(name, "Transfer-Encoding") {
			if c.chunked || !message.EqualFold(value, "chunked") {
				return errCoding
			}
			c.chunked, r.Irregular = true, true
		} else if message.EqualFold(name, "Trailer") {
			r.Irregular = true
			for announced := range message.Elements(value) {
				c.badTrailer = c.badTrailer || message.FramingField(announced)
			}
		}
	case 'p':
		r.Irregular = r.Irregular || message.EqualFold(name, "Pragma")
	case 'e':
		if message.EqualFold(name, "Expect") && value != "" {
			c.expectation = true
			r.Continue = r.Continue || message.HasElement(value, "100-continue")
		}
	}
	return nil
}
