package brisk

import (
	"cmp"
	"net/http"
	"strconv"
)

// An Error is a handler's error that says what the client should be told. It is
// sent as problem details (RFC 9457), and may be wrapped.
type Error struct {
	// Status is the reply's status. Anything outside 200 to 999 gives a 500.
	Status int
	// Message is shown to the client.
	Message string
	// Fields is shown too. It maps the names of inputs to what is wrong with them.
	Fields map[string]string
	// Err is the cause. It is never shown, and is logged if Status is 500 or more.
	Err error
}

func (e *Error) Error() string {
	text := strconv.Itoa(e.Status) + " " + cmp.Or(e.Message, http.StatusText(e.Status))
	if e.Err != nil {
		text += ": " + e.Err.Error()
	}
	return text
}

// Unwrap returns e.Err.
func (e *Error) Unwrap() error {
	if e == nil {
		return nil
	}
	return e.Err
}
