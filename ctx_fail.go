package brisk

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
)

// errBrokenOff fails the writes that follow an error in mid-reply.
var errBrokenOff = errors.New("brisk: the reply was broken off after an error")

// describe returns what the client is told of err.
func describe(err error) *Error {
	if e, ok := errors.AsType[*Error](err); ok && e != nil && e.Status >= 200 && e.Status <= 999 {
		return e
	}
	if e, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return &Error{Status: http.StatusRequestEntityTooLarge, Message: fmt.Sprintf("the request's body is over the limit of %d bytes", e.Limit)}
	}
	return &Error{Status: http.StatusInternalServerError, Err: err}
}

// Fail answers with err now, as the server does when a handler returns it.
// Middleware that reports on replies calls it so as to see the real status, and
// then returns err as usual: only the first call for a request has any effect.
//
// An [*Error] gives its status and message, and an [*http.MaxBytesError] a 413.
// Any other error is logged and gives a 500 that does not show its text. If the
// reply is not committed, its body and the headers that describe that are
// dropped. Otherwise the transfer is broken off, so that the client cannot take
// it for complete.
func (c Ctx) Fail(err error) {
	if err == nil {
		return
	}
	x := c.lock()
	if x == nil {
		return
	}
	first := !x.out.failed
	x.out.failed = true
	if x.mu.Unlock(); !first {
		return
	}
	late := c.detour != nil && !c.detour.restart()
	if x = c.lockWriter(); x == nil {
		return
	}
	r, render, gone := &x.out, x.in.settings.onError, x.in.gone
	switch late = late || r.committed || r.hijacked; {
	case late:
		r.err = errBrokenOff
	case c.detour != nil:
		r.restart(c.detour.encoding)
	default:
		r.restart(x.in.hostEncoding)
	}
	x.mu.Unlock()

	// Whoever ended the context may have said what the client is to be told.
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		if cause, ok := context.Cause(c.Context()).(*Error); ok {
			err = cause
		}
	}
	e := describe(err)
	// A client that leaves makes handlers fail, and that is no news.
	gone = gone || errors.Is(err, context.Canceled) && c.Context().Err() != nil
	if e.Status >= 500 && e.Err != nil && !gone {
		logTo(x.errorLog, "%s %q failed: %q", c.Method(), c.Path(), fmt.Sprint(err))
	}
	if late {
		return
	}
	if render != nil {
		c.SetStatus(e.Status)
		if render(c, err); c.answered() {
			return
		}
	}
	c.sendProblem(e)
}

// answered reports whether the reply has been given a body, even an empty one.
func (c Ctx) answered() bool {
	if c.Committed() {
		return true
	}
	x := c.lock()
	if x == nil {
		return true
	}
	defer x.mu.Unlock()
	return x.out.begun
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
