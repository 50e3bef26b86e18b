package brisk

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"

	"github.com/briskhttp/brisk/internal/errlog"
)

// An Error is a handler's error that says what the client should be told. It is
// sent as problem details (RFC 9457), and may be wrapped.
type Error struct {
	// Status is the response's status. Anything outside 200 to 999 gives a 500.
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

// Fail answers with err now, as the server does when a handler returns it.
// Middleware that reports on responses calls it so as to see the real status, and
// then returns err as usual: only the first call for a request has any effect.
//
// An [*Error] gives its status and message, and an [*http.MaxBytesError] a 413.
// Any other error is logged and gives a 500 that does not show its text. If the
// response is not committed, its body and the headers that describe that are
// dropped. Otherwise the transfer is broken off, so that the client cannot take
// it for complete.
func (c Ctx) Fail(err error) {
	if err == nil {
		return
	}
	failure, first := c.h.BeginFailure()
	if !first {
		return
	}
	// Whoever ended the context may have said what the client is to be told.
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		if cause, ok := context.Cause(c.Context()).(*Error); ok {
			err = cause
		}
	}
	e := publicError(err)
	// Handlers fail when their client leaves, and that is not worth logging.
	gone := failure.ClientGone || errors.Is(err, context.Canceled) && c.Context().Err() != nil
	if e.Status >= 500 && e.Err != nil && !gone {
		errlog.Printf(c.h.ErrorLog(), "%s %q failed: %q", c.Method(), c.Path(), fmt.Sprint(err))
	}
	if failure.Committed {
		return
	}
	if failure.OnError != nil {
		c.SetStatus(e.Status)
		failure.OnError(c.h, err)
		if c.h.Answered() {
			return
		}
	}
	c.sendProblem(e)
}

// publicError returns what the client is told of err.
func publicError(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok && e != nil && e.Status >= 200 && e.Status <= 999 {
		return e
	}
	if e, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &Error{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("the request's body is over the limit of %d bytes", e.Limit)}
	}
	return &Error{Status: http.StatusInternalServerError, Err: err}
}

func (c Ctx) sendProblem(e *Error) {
	// Strings and a number always encode.
	body, _ := json.Marshal(struct {
		Title  string            `json:"title,omitempty"`
		Status int               `json:"status"`
		Detail string            `json:"detail,omitempty"`
		Fields map[string]string `json:"fields,omitempty"`
	}{http.StatusText(e.Status), e.Status, e.Message, e.Fields})
	c.SetHeader("X-Content-Type-Options", "nosniff")
	c.Bytes(e.Status, "application/problem+json", append(body, '\n'))
}
