package message

import (
	"net/http"
	"slices"
	"strconv"

	"github.com/briskhttp/brisk/internal/arena"
)

// A Pair is a field to be sent, as the handler gave it. An encoder drops it if
// its name is not a token, and passes its value through [AppendValue].
type Pair struct{ Name, Value string }

// A Response is the header of a final response.
type Response struct {
	Status int
	// Fields never holds Content-Length.
	Fields []Pair
	// ContentType and Date are sent after Fields unless they are empty.
	ContentType, Date string
	// Length is the Content-Length to send, or -1. It is -1 if Status allows no body.
	Length int64
	// HopFields reports that Fields holds Connection or Transfer-Encoding.
	HopFields bool
	// Duplex reports that the handler may go on reading the request's body.
	Duplex bool
}

// WantsClose reports whether the handler set "Connection: close".
func (r *Response) WantsClose() bool {
	return slices.ContainsFunc(r.Fields, func(f Pair) bool { return EqualFold(f.Name, "Connection") && HasElement(f.Value, "close") })
}

// Response returns the response that reports the error to the peer.
func (e *Error) Response(date string) (header Response, text string) {
	text = strconv.Itoa(e.Status) + " " + http.StatusText(e.Status) + ": " + e.Reason + "\n"
	return Response{Status: e.Status, ContentType: "text/plain; charset=utf-8", Date: date, Length: int64(len(text))}, text
}

// BodyAllowed reports whether a response with this status can have content
// (RFC 9110 §6.4.1).
func BodyAllowed(status int) bool {
	return status >= 200 && status != http.StatusNoContent && status != http.StatusNotModified
}

// headerOnly is the fields that govern framing, routing, authentication or the
// content's format, and so come too late after it (RFC 9110 §6.5.1).
var headerOnly = []string{
	"Authorization", "Cache-Control", "Connection", "Content-Encoding", "Content-Length", "Content-Range", "Content-Type",
	"Expect", "Host", "Keep-Alive", "Max-Forwards", "Pragma", "Proxy-Authenticate", "Proxy-Authorization",
	"Proxy-Connection", "Range", "Te", "Trailer", "Transfer-Encoding", "Www-Authenticate",
}

// MayTrail reports whether a field may be sent as a trailer.
func MayTrail(name string) bool {
	conditional := len(name) > 3 && EqualFold(name[:3], "If-")
	return !conditional && !slices.ContainsFunc(headerOnly, func(field string) bool { return EqualFold(field, name) })
}

// AppendValue appends a field value with each control byte turned into a
// space and with no space at either end, so that it stays one value.
func AppendValue(dst []byte, value string) []byte {
	for value != "" && (value[0] <= ' ' || value[0] == 0x7f) {
		value = value[1:]
	}
	for n := len(value); n > 0 && (value[n-1] <= ' ' || value[n-1] == 0x7f); n-- {
		value = value[:n-1]
	}
	start := len(dst)
	dst = append(dst, value...)
	for i := SkipValue(arena.View(value), 0); i < len(value); i = SkipValue(arena.View(value), i+1) {
		dst[start+i] = ' '
	}
	return dst
}

// CleanValue returns what AppendValue would append.
func CleanValue(value string) string {
	if n := len(value); n == 0 || value[0] > ' ' && value[n-1] > ' ' && SkipValue(arena.View(value), 0) == n {
		return value
	}
	return string(AppendValue(nil, value))
}
