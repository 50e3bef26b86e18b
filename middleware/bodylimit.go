package middleware

import (
	"net/http"
	"strconv"

	"github.com/briskhttp/brisk"
)

// BodyLimit answers 413 to a request whose body is over n bytes, however the
// handler reads it. One whose Content-Length is over n never reaches the handler,
// so to allow one route more than the rest, keep it outside the smaller limit's
// group.
func BodyLimit(n int64) brisk.Middleware {
	if n < 0 {
		panic("middleware: BodyLimit needs a number of bytes; for no limit, call Ctx.SetBodyLimit(-1)")
	}
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			if declared := c.Raw().Header("Content-Length"); declared != nil {
				if length, _ := strconv.ParseInt(string(declared), 10, 64); length > n {
					return &http.MaxBytesError{Limit: n}
				}
			}
			c.SetBodyLimit(n)
			return next(c)
		}
	}
}
