// Package message holds what every version of HTTP shares (RFC 9110): the
// syntax of fields and targets, the header of a request and of a response, and the
// [Stream] that carries one of each. It does no I/O.
package message

import (
	"bytes"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

// An Error is a fault in what the peer sent, with the status for the response. Its
// reason never quotes the peer.
type Error struct {
	Status int
	Reason string
}

func (e *Error) Error() string { return e.Reason }

// BadRequest returns an Error with status 400.
func BadRequest(reason string) *Error { return &Error{http.StatusBadRequest, reason} }

// TooManyFields returns an Error with status 431. what is a plural, such as "trailers".
func TooManyFields(what string, limit int) *Error {
	return &Error{http.StatusRequestHeaderFieldsTooLarge, fmt.Sprintf("the request has more than %d %s", limit, what)}
}

var (
	errTarget = BadRequest("malformed request target")
	errEscape = BadRequest("malformed percent-escape in the path")
	errHost   = BadRequest("malformed Host header")
)

// A Request is the header of a received request.
type Request struct {
	Block
	Method, Target Span
	Host           Span // the Host field's value; the zero Span if there is none
	Major, Minor   uint8

	// ContentLength is the size of the body, or -1 if that is unknown.
	ContentLength int64
	// Close reports that the client will send nothing after this request.
	Close bool
	// Continue reports that the client waits for a 100 before it sends the body.
	Continue bool
	// Irregular reports that there is a Pragma, Trailer or Transfer-Encoding
	// field, or a second Content-Length.
	Irregular bool

	// CheckTarget sets the rest.

	// URL is the parsed target if it is not in origin form. Path and Query
	// are set if it is.
	URL         *url.URL
	Path, Query Span
	// PlainPath reports that Path reads the same encoded and decoded.
	PlainPath bool
}

// Reset empties r and keeps its storage.
func (r *Request) Reset() {
	fields := r.Fields[:0]
	*r = Request{} // in place; a literal with Fields in it is built in a temporary and copied
	r.Fields = fields
}

// Is reports whether the request has the given method.
func (r *Request) Is(method string) bool { return r.Peek(r.Method) == method }

// CheckTarget checks and splits a non-empty target that holds no space or
// control byte. It accepts what net/http accepts.
func (r *Request) CheckTarget() error {
	target := r.Bytes(r.Target)
	if target[0] != '/' {
		return r.parseTarget(string(target))
	}
	end := len(target)
	r.PlainPath = allOfClass(target, classPath)
	if !r.PlainPath {
		if query := bytes.IndexByte(target, '?'); query >= 0 {
			end, r.PlainPath = query, allOfClass(target[:query], classPath)
		}
	}
	if !r.PlainPath {
		path := r.Peek(r.Target)[:end]
		for i := range len(path) {
			if path[i] == '%' && !escapeAt(path, i) {
				return errEscape
			}
		}
	}
	r.Path = Span{r.Target.Start, r.Target.Start + int32(end)}
	r.Query = Span{min(r.Path.End+1, r.Target.End), r.Target.End}
	return nil
}

// parseTarget handles the absolute, authority and asterisk forms.
func (r *Request) parseTarget(target string) error {
	authority := r.Is(http.MethodConnect)
	if authority {
		target = "http://" + target
	}
	u, err := url.ParseRequestURI(target)
	if err != nil {
		return errTarget
	}
	if authority {
		u.Scheme = ""
	}
	r.URL = u
	return nil
}

// CheckHost checks the value of the Host field.
func (r *Request) CheckHost() error {
	if !IsHost(r.Bytes(r.Host)) {
		return errHost
	}
	return nil
}

// FillURL sets u to what url.ParseRequestURI makes of the target. text is the
// result of [Block.Text].
func (r *Request) FillURL(u *url.URL, text string) {
	switch {
	case r.URL != nil:
		*u = *r.URL
	case r.PlainPath:
		u.Path, u.RawQuery = r.Path.In(text), r.Query.In(text)
		u.ForceQuery = u.RawQuery == "" && r.Path.End != r.Target.End
	default:
		// CheckTarget has ruled out every error.
		parsed, _ := url.ParseRequestURI(r.Target.In(text))
		*u = *parsed
	}
}

// FramingField reports whether a field may not be a trailer because it says
// where the message ends (RFC 9110 §6.5.1).
func FramingField(name string) bool {
	return EqualFold(name, "Content-Length") || EqualFold(name, "Transfer-Encoding") || EqualFold(name, "Trailer")
}

// QueryValue returns the first value of name in a raw query, decoded and appended to
// scratch. Like url.ParseQuery it skips a pair that has a semicolon or a bad escape.
func QueryValue(scratch []byte, query, name string) (value []byte, found bool) {
	for pair := range strings.SplitSeq(query, "&") {
		key, raw, _ := strings.Cut(pair, "=")
		if pair == "" || len(key) < len(name) {
			continue
		}
		if decoded, ok := Unescape(scratch, key, ' '); !ok || string(decoded) != name || strings.Contains(pair, ";") {
			continue
		}
		if value, ok := Unescape(scratch, raw, ' '); ok {
			return value, true
		}
	}
	return nil, false
}
