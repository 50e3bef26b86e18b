package http1

import (
	"net/http"

	"github.com/briskhttp/brisk/internal/message"
)

var (
	errNoHost           = message.BadRequest("missing Host header")
	errTwoHosts         = message.BadRequest("more than one Host header")
	errLength           = message.BadRequest("malformed Content-Length")
	errTwoLengths       = message.BadRequest("conflicting Content-Length headers")
	errBothFramings     = message.BadRequest("both Content-Length and Transfer-Encoding")
	errChunkedHTTP10    = message.BadRequest("Transfer-Encoding in an HTTP/1.0 request")
	errTrailerName      = message.BadRequest("a trailer may not be Content-Length, Transfer-Encoding or Trailer")
	errTransferEncoding = &message.Error{Status: http.StatusNotImplemented, Reason: "the only supported Transfer-Encoding is chunked"}
	errExpectation      = &message.Error{Status: http.StatusExpectationFailed, Reason: "the only supported Expect is 100-continue"}
)

// controlFields holds the values of the fields that control a message's framing, routing
// and connection. Requests and responses share one scan, and then apply their own rules
// to the result.
type controlFields struct {
	host, length              message.Span // the zero Span if there is no such field
	contentLength             int64
	chunked, close, keepAlive bool
	expectation, expects100   bool
	badTrailer                bool // Trailer announces a field that governs framing
	irregular                 bool // as in message.Request
}

// A direction is which kind of message is scanned.
type direction uint8

const (
	ofRequest direction = iota
	ofResponse
)

// firstLetters has, for each length, a bit for the first letter of each name that
// controlFields.record looks for.
var firstLetters = func() (table [len("transfer-encoding") + 1]uint32) {
	for _, name := range []string{"host", "expect", "pragma", "trailer", "connection", "content-length", "transfer-encoding"} {
		table[len(name)] |= 1 << (name[0] & 31)
	}
	return table
}()

// validateRequest checks a header whose syntax is valid, and determines where its body
// ends (RFC 9112 §6.3) and whether the connection persists (§9.3).
func validateRequest(r *message.Request) error {
	if err := r.CheckTarget(); err != nil {
		return err
	}
	if r.Major != 1 {
		// The HTTP/2 preface starts with what parses as a request.
		if string(r.Buf) != "PRI * HTTP/2.0\r\n\r\n" {
			return errMajor
		}
		r.Close = true
		return nil
	}
	var c controlFields
	if err := c.scan(&r.Block, ofRequest); err != nil {
		return err
	}
	r.Host, r.ContentLength, r.Continue, r.Irregular = c.host, c.contentLength, c.expects100, c.irregular
	http10 := r.Minor == 0
	switch {
	case r.Host == message.Span{} && !http10:
		return errNoHost
	case c.chunked && http10:
		return errChunkedHTTP10
	case c.chunked && c.length != message.Span{}:
		return errBothFramings
	case c.chunked && c.badTrailer:
		return errTrailerName
	case c.expectation && !r.Continue:
		return errExpectation
	case c.chunked:
		r.ContentLength = -1
	}
	r.Close = c.close || http10 && !c.keepAlive
	r.Continue = r.Continue && !http10 && r.ContentLength != 0
	return r.CheckHost()
}

func (c *controlFields) scan(b *message.Block, of direction) error {
	for _, f := range b.Fields {
		// Most fields are ruled out by their length, or their first letter.
		name := b.Bytes(f.Name)
		if len(name) >= len(firstLetters) || firstLetters[len(name)]>>(name[0]&31)&1 == 0 {
			continue
		}
		if string(name) == "Host" && c.host.End == 0 {
			c.host = f.Value
			continue
		}
		if err := c.record(b, f, of); err != nil {
			return err
		}
	}
	return nil
}

func (c *controlFields) record(b *message.Block, f message.Field, of direction) error {
	name, value := b.Peek(f.Name), b.Peek(f.Value)
	switch {
	case isField(name, "Content-Length"):
		return c.recordLength(b, f.Value, of)
	case isField(name, "Connection"):
		if value == "keep-alive" {
			c.keepAlive = true
			break
		}
		c.close = c.close || message.HasElement(value, "close")
		c.keepAlive = c.keepAlive || message.HasElement(value, "keep-alive")
	case isField(name, "Host") && of == ofRequest:
		if c.host != (message.Span{}) {
			return errTwoHosts
		}
		c.host = f.Value
	case isField(name, "Transfer-Encoding"):
		if c.chunked || !message.EqualFold(value, "chunked") {
			return errTransferEncoding
		}
		c.chunked, c.irregular = true, true
	case isField(name, "Trailer"):
		c.irregular = true
		for announced := range message.Elements(value) {
			c.badTrailer = c.badTrailer || message.FramingField(announced)
		}
	case isField(name, "Pragma"):
		c.irregular = true
	case isField(name, "Expect") && value != "":
		c.expectation = true
		c.expects100 = c.expects100 || message.HasElement(value, "100-continue")
	}
	return nil
}

func isField(name, canonical string) bool {
	return len(name) == len(canonical) && (name == canonical || message.EqualFold(name, canonical))
}

// recordLength accepts a repeated length if it is the same. In a request it must be
// spelt the same too, because a proxy in front may read another spelling differently.
func (c *controlFields) recordLength(b *message.Block, value message.Span, of direction) error {
	n, ok := message.ParseLength(b.Peek(value))
	if !ok {
		return errLength
	}
	if c.length != (message.Span{}) {
		c.irregular = true
		if n != c.contentLength || of == ofRequest && b.Peek(c.length) != b.Peek(value) {
			return errTwoLengths
		}
	}
	c.length, c.contentLength = value, n
	return nil
}
