package middleware

import (
	"cmp"
	"log/slog"
	"net/http"
	"net/netip"
	"time"

	"github.com/briskhttp/brisk"
)

// AccessLogOptions tunes [AccessLog].
type AccessLogOptions struct {
	// Logger is [slog.Default] if nil.
	Logger *slog.Logger
}

// AccessLog logs each request when its handler ends. The status and the bytes
// are those that the client gets, after errors and compression. A status of 500
// or more is logged as an error.
//
// The attributes are method, path, status, bytes, took and client, and request_id
// and error where there are those. The query is left out, since it may hold secrets.
func AccessLog(o AccessLogOptions) brisk.Middleware {
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) (err error) {
			start, returned := time.Now(), false
			defer func() {
				status := c.Status()
				if !returned && !c.Committed() {
					status = http.StatusInternalServerError // the handler is panicking
				}
				logRequest(cmp.Or(o.Logger, slog.Default()).Handler(), c, start, status, err)
			}()
			err = next(c)
			c.Fail(err)
			returned = true
			return err
		}
	}
}

func logRequest(sink slog.Handler, c brisk.Ctx, start time.Time, status int, err error) {
	level, ctx := slog.LevelInfo, c.Context()
	if status >= 500 {
		level = slog.LevelError
	}
	if !sink.Enabled(ctx, level) {
		return
	}
	client, method, sent := c.RemoteAddr(), c.Method(), c.Written()
	if forwarded, ok := ctx.Value(clientKey{}).(netip.Addr); ok {
		client = forwarded.String()
	}
	if method == http.MethodHead || status == http.StatusNoContent || status == http.StatusNotModified {
		sent = 0
	}
	took := time.Since(start)
	attrs := append(make([]slog.Attr, 0, 8),
		slog.String("method", method), slog.String("path", c.Path()), slog.Int("status", status),
		slog.Int64("bytes", sent), slog.Duration("took", took), slog.String("client", client))
	if id := c.ResponseHeader(requestIDHeader); id != "" {
		attrs = append(attrs, slog.String("request_id", id))
	}
	if err != nil {
		attrs = append(attrs, slog.Any("error", err))
	}
	// Call the slog.Handler directly: a Logger would walk the stack to find this line.
	record := slog.NewRecord(start.Add(took), level, "request", 0)
	record.AddAttrs(attrs...)
	sink.Handle(ctx, record)
}
