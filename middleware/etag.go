package middleware

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/briskhttp/brisk"
)

// maxETagBody is the longest body that is buffered to be hashed.
const maxETagBody = 1 << 20

// ETag tags each 200 to a GET or HEAD with a hash of its body, and answers 304 to
// a client that already has that. A tag that the handler sets is used instead.
// A response that is flushed, or is over 1 MiB, goes out untagged.
func ETag() brisk.Middleware {
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			method := c.Method()
			if method != http.MethodGet && method != http.MethodHead {
				return next(c)
			}
			w, r := c.HTTP()
			return (&bufferingWriter{ResponseWriter: w, limit: maxETagBody, commit: func(status int, body []byte, complete bool) io.Writer {
				h := w.Header()
				// A HEAD handler that writes nothing gives nothing to hash.
				if status == http.StatusOK && complete && h.Get("Etag") == "" && (len(body) > 0 || method == http.MethodGet) {
					sum := sha256.Sum256(body)
					h.Set("Etag", fmt.Sprintf(`"%x"`, sum[:12]))
				}
				if status == http.StatusOK && etagMatches(r.Header["If-None-Match"], h.Get("Etag")) {
					h.Del("Content-Encoding")
					w.WriteHeader(http.StatusNotModified)
					return io.Discard
				}
				w.WriteHeader(status)
				return w
			}}).run(c, next)
		}
	}
}

// etagMatches makes the weak comparison of RFC 9110 §13.1.2.
func etagMatches(lists []string, tag string) bool {
	for candidate := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		candidate = strings.TrimSpace(candidate)
		if tag != "" && (candidate == "*" || strings.TrimPrefix(candidate, "W/") == strings.TrimPrefix(tag, "W/")) {
			return true
		}
	}
	return false
}
