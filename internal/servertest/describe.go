package servertest

import (
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"maps"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/briskhttp/brisk/internal/testkit"
)

// Fetch describes a response, with any interim ones, as Go's client sees it.
func (s *Server) Fetch(client *http.Client, method, path string, header http.Header, body io.Reader, trailer http.Header) string {
	text := ""
	trace := &httptrace.ClientTrace{Got1xxResponse: func(code int, h textproto.MIMEHeader) error { text += fmt.Sprintln(code, h); return nil }}
	req, err := http.NewRequestWithContext(httptrace.WithClientTrace(context.Background(), trace), method, s.URL(path), body)
	testkit.Check(s.t, err)
	req.Trailer = trailer
	if header != nil {
		req.Header = header.Clone()
	}
	res, err := client.Transport.RoundTrip(req)
	if err != nil {
		return "failed"
	}
	defer res.Body.Close()
	return text + Describe(res)
}

// LastRequest follows a test's requests, to show whether the connection survived.
const LastRequest = "GET /last HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"

// Transcript sends the pieces and then LastRequest, and describes every response
// in a form that does not depend on the clock or on the order of headers.
func (s *Server) Transcript(pieces ...string) string {
	conn := s.Dial()
	defer conn.Close()
	go func() {
		for i, piece := range pieces {
			if i == len(pieces)-1 {
				piece += LastRequest
			}
			if i > 0 {
				time.Sleep(time.Millisecond) // so that the pieces arrive in separate reads
			}
			io.WriteString(conn, piece)
		}
	}()
	var out strings.Builder
	method, _, _ := strings.Cut(strings.Join(pieces, ""), " ")
	for {
		res, err := http.ReadResponse(conn.Reader, &http.Request{Method: method})
		if err != nil {
			fmt.Fprintf(&out, "end (timed out: %v)\n", errors.Is(err, os.ErrDeadlineExceeded))
			return out.String()
		}
		if res.StatusCode >= 200 {
			method = http.MethodGet
		}
		out.WriteString(Describe(res))
	}
}

// Describe reads a response, and returns it as text that does not depend on the
// clock or on the order of header fields.
func Describe(res *http.Response) string {
	body, err := io.ReadAll(res.Body)
	_, dateErr := http.ParseTime(res.Header.Get("Date"))
	if dateErr == nil {
		res.Header.Set("Date", "now")
	}
	text := fmt.Sprintf("%s %d close=%v %v\n", res.Proto, res.StatusCode, res.Close, res.TransferEncoding)
	for _, name := range slices.Sorted(maps.Keys(res.Header)) {
		text += fmt.Sprintf("  %s: %q\n", name, res.Header[name])
	}
	if len(body) > 2000 {
		body = fmt.Appendf(nil, "%d bytes, checksum %x", len(body), crc32.ChecksumIEEE(body))
	}
	return text + fmt.Sprintf("  body %q broken=%v trailers %q\n", body, err != nil, res.Trailer)
}
