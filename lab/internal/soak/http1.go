package soak

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"slices"
)

// An http1 speaks HTTP/1.1, and pipelines the calls of one exchange.
type http1 struct {
	in  *bufio.Reader
	out *bufio.Writer
}

func newHTTP1(c net.Conn) *http1 {
	return &http1{in: bufio.NewReaderSize(c, 16<<10), out: bufio.NewWriterSize(c, 16<<10)}
}

func (h *http1) exchange(calls ...*call) (bool, error) {
	if err := h.send(calls); err != nil {
		return false, err
	}
	return h.receive(calls)
}

func (h *http1) send(calls []*call) error {
	for _, c := range calls {
		fmt.Fprintf(h.out, "%s %s HTTP/1.1\r\nHost: localhost\r\n%s: %s\r\n", c.method(), c.path, TokenField, c.token)
		for _, f := range c.fields {
			fmt.Fprintf(h.out, "%s: %s\r\n", f.name, f.value)
		}
		switch {
		case c.body == nil:
			h.out.WriteString("\r\n")
		case c.unsized:
			h.out.WriteString("Transfer-Encoding: chunked\r\n\r\n")
			for chunk := range slices.Chunk(c.body, 10_000) {
				fmt.Fprintf(h.out, "%x\r\n%s\r\n", len(chunk), chunk)
			}
			h.out.WriteString("0\r\n\r\n")
		default:
			fmt.Fprintf(h.out, "Content-Length: %d\r\n\r\n", len(c.body))
			h.out.Write(c.sentBody())
		}
	}
	return h.out.Flush() // which has any earlier error
}

// receive stops at "Connection: close": the server rightly ignores the requests
// that were pipelined behind it (RFC 9112, section 9.6).
func (h *http1) receive(calls []*call) (bool, error) {
	for _, c := range calls {
		res, err := http.ReadResponse(h.in, nil)
		if err != nil {
			if c.mayBreak && !errors.Is(err, os.ErrDeadlineExceeded) {
				return false, nil
			}
			return false, c.check(0, "", nil, err)
		}
		body, err := io.ReadAll(res.Body)
		if err := c.check(res.StatusCode, res.Header.Get(TokenField), body, err); err != nil || res.Close {
			return false, err
		}
	}
	return true, nil
}
