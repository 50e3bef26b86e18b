package client

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/http1"
	"github.com/briskhttp/brisk/internal/message"
)

// A Request is what to send. A call does not change it, so one that has no
// Stream may be sent again, and by several goroutines at once. Do not copy one.
type Request struct {
	// Method is GET if empty.
	Method string
	// URL starts with http:// or https://. Its path and query are sent as they
	// stand, so they must be escaped already. A user and password in it become
	// basic authentication.
	URL string
	// Target, unless empty, is sent in place of the URL's path and query.
	Target string
	// Header is sent as it stands, but for Content-Length and Transfer-Encoding,
	// which follow from the body. Host and User-Agent are added if absent; an
	// empty User-Agent is not sent. With "Expect: 100-continue", the body waits
	// up to a second for the server's 100 Continue.
	Header Header

	// Body is the body, unless there is a Stream.
	Body []byte
	// Stream is sent as it is read, on another goroutine, while the response is
	// awaited. If the response ends first, one Read may still be in progress when
	// the call is over. It is not closed.
	Stream io.Reader
	// ContentLength is the size of Stream. If zero or less, that goes in chunks.
	ContentLength int64
	// Trailer, if not nil, is called at the end of a Stream that went in chunks,
	// and returns the fields to send after it.
	Trailer func() http.Header

	// Interim, if not nil, is called with each 1xx response before the final one.
	// An error from it ends the call.
	Interim func(*Response) error
}

const userAgent = "Brisk"

// A call is a Request that has been validated.
type call struct {
	*Request
	origin
	method, authority, target string
	credentials               string // from the URL, encoded
	// These say what the header has.
	hasHost, hasUserAgent, hasAuthorization, expectsContinue, wantsClose bool

	// stream is Request.Stream, or what getBody last returned.
	stream  io.Reader
	getBody func() (io.ReadCloser, error) // nil if the stream can be read only once
	// release is called when an upload has finished with the stream.
	release    func(io.Reader)
	streamUsed bool // an upload has been given the stream
}

// newCall validates r. u caches the parts of the last URL that the caller sent,
// which is often this one.
func (r *Request) newCall(u *urlParts) (c call, err error) {
	c = call{Request: r, method: cmp.Or(r.Method, http.MethodGet), stream: r.Stream}
	if u.text != r.URL || u.text == "" {
		*u, err = splitURL(r.URL)
		if err != nil {
			return c, err
		}
		u.text = r.URL
	}
	c.origin, c.authority, c.target, c.credentials = u.origin, u.authority, cmp.Or(r.Target, u.target), u.credentials
	return c, c.validate()
}

// validate rejects a method, target or header field that could inject into the
// request, and records which fields the header has.
func (c *call) validate() error {
	if !message.IsToken(arena.View(c.method)) {
		return fmt.Errorf("%q is not a method", c.method)
	}
	if message.SkipTarget(arena.View(c.target), 0) < len(c.target) {
		return errors.New("the URL has a space or a control character; escape it, as url.PathEscape and url.QueryEscape do")
	}
	b := &c.Header.block
	for _, f := range b.Fields {
		name, value := b.Peek(f.Name), b.Bytes(f.Value)
		switch {
		case !message.IsToken(b.Bytes(f.Name)):
			return fmt.Errorf("%q is not a header's name", name)
		case message.SkipValue(value, 0) < len(value):
			return fmt.Errorf("the value of the header %s has a line break or another control character", name)
		case message.EqualFold(name, "Host"):
			if c.hasHost || len(value) == 0 || !message.IsHost(value) {
				return errors.New("the Host header is malformed or repeated")
			}
			c.hasHost, c.authority = true, b.Peek(f.Value)
		case message.EqualFold(name, "User-Agent"):
			c.hasUserAgent = true
		case message.EqualFold(name, "Authorization"):
			c.hasAuthorization = true
		case message.EqualFold(name, "Expect"):
			c.expectsContinue = c.expectsContinue || message.HasElement(b.Peek(f.Value), "100-continue")
		case message.EqualFold(name, "Connection"):
			c.wantsClose = c.wantsClose || message.HasElement(b.Peek(f.Value), "close")
		}
	}
	return nil
}

// bodySize returns the length of the body, or -1 if it goes in chunks.
func (c *call) bodySize() int64 {
	switch {
	case c.stream == nil:
		return int64(len(c.Body))
	case c.ContentLength > 0:
		return c.ContentLength
	}
	return -1
}

// rewindBody gets a new copy of a used stream, if the request may be repeated.
func (c *call) rewindBody() bool {
	if c.getBody == nil || !c.streamUsed || !message.Idempotent(c.method) {
		return false
	}
	stream, err := c.getBody()
	if err == nil {
		c.stream, c.streamUsed = stream, false
	}
	return err == nil
}

// appendHeader appends the request line and the header, for the given route.
func (c *call) appendHeader(dst []byte, via *route) []byte {
	dst = append(append(dst, c.method...), ' ')
	rootless := c.target == "" || c.target[0] == '?'
	if via.forwards && (rootless || c.target[0] == '/') {
		dst = append(append(dst, "http://"...), c.authority...) // RFC 9112 §3.2.2
	}
	if rootless {
		dst = append(dst, '/')
	}
	dst = append(append(dst, c.target...), " HTTP/1.1\r\nHost: "...)
	dst = append(append(dst, c.authority...), http1.CRLF...)
	if !c.hasUserAgent {
		dst = append(dst, "User-Agent: "+userAgent+http1.CRLF...)
	}
	if c.credentials != "" && !c.hasAuthorization {
		dst = appendField(dst, "Authorization", c.credentials)
	}
	if via.forwards && via.credentials != "" {
		dst = appendField(dst, "Proxy-Authorization", via.credentials)
	}
	b := &c.Header.block
	for _, f := range b.Fields {
		switch name, value := b.Peek(f.Name), b.Peek(f.Value); {
		case message.EqualFold(name, "Host"), message.EqualFold(name, "Content-Length"), message.EqualFold(name, "Transfer-Encoding"):
		case value != "" || !message.EqualFold(name, "User-Agent"):
			dst = appendField(dst, name, value)
		}
	}
	switch size := c.bodySize(); {
	case size < 0:
		dst = append(dst, "Transfer-Encoding: chunked\r\n"...)
	case size > 0 || c.method == http.MethodPost || c.method == http.MethodPut || c.method == http.MethodPatch: // RFC 9110 §8.6
		dst = append(strconv.AppendInt(append(dst, "Content-Length: "...), size, 10), http1.CRLF...)
	}
	return append(dst, http1.CRLF...)
}

func appendField(dst []byte, name, value string) []byte {
	dst = append(append(dst, name...), ": "...)
	return append(append(dst, strings.Trim(value, " \t")...), http1.CRLF...)
}

func basicAuth(user, password string) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user+":"+password))
}
