package http1

import (
	"bufio"
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/internal/message"
)

// parseResponse feeds a head to a parser, step bytes at a time.
func parseResponse(input []byte, step int) (head Response, size int, err error) {
	var parser ResponseParser
	for n := 0; n < len(input) && size == 0 && err == nil; {
		n = min(n+step, len(input))
		size, err = parser.Parse(&head, input[:n], testLimit)
	}
	return head, size, err
}

// net/http keeps whitespace before a colon as part of the name, and has its own
// count of the spaces that a fold becomes.
var mended = regexp.MustCompile(`[ \t]:|\n[ \t]`)

// FuzzResponseHeader checks that the cuts make no difference, and that net/http reads
// any head that is accepted in the same way.
func FuzzResponseHeader(f *testing.F) {
	for _, seed := range []string{
		"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nA: 1\r\na: 2\r\n\r\nok",
		"HTTP/1.0 404\nConnection: keep-alive\nContent-Length: 0\n\n",
		"HTTP/1.1  204 \r\nA: 1\r\n\t2 \r\n \r\nB : 3\r\n\r\n",
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: Chunked\r\nContent-Length: 5\r\nTrailer: A\r\n\r\n",
		"HTTP/1.1 200 OK\r\nContent-Length: 5\r\nContent-Length: 6\r\n\r\n",
		"HTTP/1.1 200 OK\r\n A: 1\r\n\r\n",
		"HTTP/1.1 20\r\n\r\n",
		"HTTP/1.1 200 OK\r\nA: " + strings.Repeat("a", testLimit) + "\r\n\r\n",
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		head, size, err := parseResponse(input, len(input))
		if cut, cutSize, cutErr := parseResponse(input, 1); fmt.Sprint(cut, cutSize, cutErr) != fmt.Sprint(head, size, err) {
			t.Fatalf("whole: %v %d %v\ncut: %v %d %v", head, size, err, cut, cutSize, cutErr)
		}
		if size == 0 || err != nil {
			return
		}
		for _, f := range head.Fields {
			if !message.IsToken(head.Bytes(f.Name)) || bytes.ContainsAny(head.Bytes(f.Value), "\r\n\x00") {
				t.Fatalf("accepted the field %q: %q", head.Bytes(f.Name), head.Bytes(f.Value))
			}
		}
		if mended.Match(input[:size]) {
			return
		}
		rest := bufio.NewReader(bytes.NewReader(input[:size]))
		theirs, err := http.ReadResponse(rest, &http.Request{Method: http.MethodHead})
		switch {
		case err != nil && head.Irregular: // it refuses some announced trailers, and 5 beside 05
		case err != nil || rest.Buffered() > 0:
			t.Fatalf("net/http: %v, with %d bytes left", err, rest.Buffered())
		case theirs.StatusCode != head.Status || !head.Chunked && theirs.ContentLength != head.ContentLength || head.Chunked != (theirs.TransferEncoding != nil):
			t.Fatalf("net/http: %+v\nours: %+v", theirs, head)
		default:
			ours := head.Header(head.Text(), message.Span{}, nil)
			for name, values := range theirs.Header {
				if !head.Irregular && !slices.Equal(values, ours[name]) {
					t.Fatalf("%s: net/http has %q, and we have %q", name, values, ours[name])
				}
			}
		}
	})
}
