package http1

import (
	"bufio"
	"bytes"
	"net/http"
	"sync"

	"github.com/briskhttp/brisk/internal/message"
)

type stdReader struct {
	source bytes.Reader
	lines  bufio.Reader
}

var stdReaders sync.Pool // of *stdReader

// parseWithNetHTTP stands in for Parse under ablation.NetHTTPParser. It needs the
// whole header at once, and keeps only the request line and the framing.
func parseWithNetHTTP(r *message.Request, buf []byte) (int, error) {
	reader, ok := stdReaders.Get().(*stdReader)
	if !ok {
		reader = new(stdReader)
	}
	defer stdReaders.Put(reader)
	reader.source.Reset(buf)
	reader.lines.Reset(&reader.source)
	parsed, err := http.ReadRequest(&reader.lines)
	if err != nil {
		return 0, message.BadRequest("malformed or incomplete request")
	}
	size := len(buf) - reader.source.Len() - reader.lines.Buffered()
	r.Buf, r.Major, r.Minor = buf[:size], uint8(parsed.ProtoMajor), uint8(parsed.ProtoMinor)
	r.ContentLength, r.Close = parsed.ContentLength, parsed.Close
	r.Method = message.SpanOf(0, len(parsed.Method))
	r.Target = message.SpanOf(len(parsed.Method)+1, len(parsed.Method)+1+len(parsed.RequestURI))
	return size, r.CheckTarget()
}
