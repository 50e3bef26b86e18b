package middleware

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"

	"github.com/andybalholm/brotli"
	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/briskhttp/brisk"
)

// CompressOptions tunes [Compress]. The zero value is a good choice.
type CompressOptions struct {
	// Encodings holds "zstd", "br" and "gzip", or some of them, in the order in
	// which they are preferred. That is also the default.
	Encodings []string
	// MinBytes is the shortest response that is compressed; 1024 bytes if zero.
	MinBytes int
}

type encoder interface {
	io.WriteCloser
	Flush() error
	Reset(io.Writer)
}

// The levels suit responses that are made afresh each time, and the windows keep a
// long-lived stream from holding megabytes.
var encoders = map[string]*sync.Pool{
	"gzip": {New: func() any { return gzip.NewWriter(nil) }},
	"br":   {New: func() any { return brotli.NewWriterOptions(nil, brotli.WriterOptions{Quality: 4, LGWin: 18}) }},
	"zstd": {New: func() any {
		// It fails only for an option that is out of range.
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<18))
		return w
	}},
}

// Compress compresses text, JSON, XML and the like, as it is written, for
// clients that accept that. A flush goes out at once. It leaves alone a response
// that has no body, is a range, is already encoded, or says "no-transform".
//
// A compressed page that holds both a secret and text chosen by an attacker can
// leak the secret through its length (BREACH). Mark such a page "no-transform".
func Compress(o CompressOptions) brisk.Middleware {
	offers := o.Encodings
	if len(offers) == 0 {
		offers = []string{"zstd", "br", "gzip"}
	}
	for _, name := range offers {
		if encoders[name] == nil {
			panic(fmt.Sprintf(`middleware: Compress knows "zstd", "br" and "gzip", not %q`, name))
		}
	}
	if o.MinBytes < 0 {
		panic("middleware: Compress needs a MinBytes of zero or more; zero picks the default")
	}
	minBytes := cmp.Or(o.MinBytes, 1024)
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			encoding := c.Negotiate("Accept-Encoding", offers...)
			if encoding == "" {
				return next(c)
			}
			w, _ := c.HTTP()
			var active encoder
			releaseEncoder := func() {
				if active != nil {
					active.Reset(io.Discard)
					encoders[encoding].Put(active)
					active = nil
				}
			}
			err := (&bufferingWriter{ResponseWriter: w, limit: minBytes - 1, rollback: releaseEncoder, commit: func(status int, start []byte, complete bool) io.Writer {
				defer w.WriteHeader(status)
				if complete || !compressible(status, w.Header(), start) {
					return w
				}
				setEncodingHeaders(w.Header(), encoding)
				active = encoders[encoding].Get().(encoder)
				active.Reset(w)
				return active
			}}).run(c, next)
			if active != nil {
				// If the response was aborted the writer refuses this, so the stream stays
				// unfinished.
				active.Close()
				releaseEncoder()
			}
			return err
		}
	}
}

// compressible also sets a missing Content-Type, which could not be sniffed after
// compression.
func compressible(status int, h http.Header, start []byte) bool {
	if !hasBody(status) || status == http.StatusPartialContent ||
		h.Get("Content-Encoding") != "" || h.Get("Content-Range") != "" || strings.Contains(strings.Join(h["Cache-Control"], ","), "no-transform") {
		return false
	}
	if _, set := h["Content-Type"]; !set && len(start) > 0 {
		h.Set("Content-Type", http.DetectContentType(start))
	}
	kind, _, _ := strings.Cut(strings.ToLower(h.Get("Content-Type")), ";")
	kind = strings.TrimSpace(kind)
	return strings.HasPrefix(kind, "text/") || strings.HasSuffix(kind, "json") || strings.HasSuffix(kind, "xml") ||
		strings.HasSuffix(kind, "javascript") || strings.HasSuffix(kind, "yaml") || kind == "application/wasm"
}

func setEncodingHeaders(h http.Header, encoding string) {
	h.Set("Content-Encoding", encoding)
	h.Del("Content-Length")
	h.Del("Accept-Ranges")
	if !strings.Contains(strings.Join(h["Vary"], ","), "Accept-Encoding") {
		h.Add("Vary", "Accept-Encoding") // the handler has replaced it
	}
	// A strong ETag promises identical bytes, which no longer holds.
	if tag := h.Get("Etag"); strings.HasPrefix(tag, `"`) {
		h.Set("Etag", "W/"+tag)
	}
}
