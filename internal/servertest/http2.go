package servertest

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// An HTTP2Conn is an HTTP/2 connection whose every frame the test decides.
type HTTP2Conn struct {
	*RawConn
	*http2.Framer
	block   bytes.Buffer
	Encoder *hpack.Encoder
}

// DialHTTP2 opens a connection, and sends the preface and the settings.
func (s *Server) DialHTTP2(settings ...http2.Setting) *HTTP2Conn {
	c := &HTTP2Conn{RawConn: s.Dial().Send(http2.ClientPreface)}
	c.Framer, c.Encoder = http2.NewFramer(c.Conn, c.Reader), hpack.NewEncoder(&c.block)
	c.ReadMetaHeaders, c.AllowIllegalWrites = hpack.NewDecoder(4096, nil), true
	c.WriteSettings(settings...)
	return c
}

func (c *HTTP2Conn) encode(fields ...string) []byte {
	c.block.Reset()
	for i := 0; i < len(fields); i += 2 {
		c.Encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1]})
	}
	return c.block.Bytes()
}

// SendHeaders sends pairs of a name and a value as one header block.
func (c *HTTP2Conn) SendHeaders(id uint32, end bool, fields ...string) error {
	block := c.encode(fields...)
	n := min(len(block), 16384)
	err := c.WriteHeaders(http2.HeadersFrameParam{StreamID: id, BlockFragment: block[:n], EndStream: end, EndHeaders: n == len(block)})
	for block = block[n:]; len(block) > 0 && err == nil; block = block[n:] {
		n = min(len(block), 16384)
		err = c.WriteContinuation(id, n == len(block), block[:n])
	}
	return err
}

// Open starts a POST, or a GET if end.
func (c *HTTP2Conn) Open(id uint32, path string, end bool, fields ...string) error {
	method := map[bool]string{true: "GET", false: "POST"}[end]
	return c.SendHeaders(id, end, append([]string{":method", method, ":scheme", "https", ":authority", "x", ":path", path}, fields...)...)
}

// Next describes the next frame.
func (c *HTTP2Conn) Next() string {
	frame, err := c.ReadFrame()
	switch frame := frame.(type) {
	case *http2.MetaHeadersFrame:
		return fmt.Sprintf("%d headers %s", frame.StreamID, frame.PseudoValue("status"))
	case *http2.DataFrame:
		return fmt.Sprintf("%d data %.100s", frame.StreamID, frame.Data())
	case *http2.RSTStreamFrame:
		return fmt.Sprintf("%d reset %v", frame.StreamID, frame.ErrCode)
	case *http2.GoAwayFrame:
		return fmt.Sprintf("goaway %v %d %s", frame.ErrCode, frame.LastStreamID, frame.DebugData())
	case *http2.PingFrame:
		return fmt.Sprintf("ping %v %s", frame.IsAck(), frame.Data)
	case *http2.WindowUpdateFrame:
		return fmt.Sprintf("%d window %d", frame.StreamID, frame.Increment)
	case *http2.SettingsFrame:
		text := "settings"
		frame.ForeachSetting(func(s http2.Setting) error { text += " " + s.String(); return nil })
		return text
	}
	if netErr, ok := err.(net.Error); ok && netErr.Timeout() {
		return "timeout"
	}
	return "closed"
}

// Await reads up to the frame whose description starts with want.
func (c *HTTP2Conn) Await(want string) string {
	c.T.Helper()
	var passed []string
	for {
		got := c.Next()
		if strings.HasPrefix(got, want) {
			return got
		}
		if passed = append(passed, got); got == "closed" || got == "timeout" {
			c.T.Fatalf("no %q among %q", want, passed[max(0, len(passed)-10):])
		}
	}
}

// Sync returns once the server has read all that was sent.
func (c *HTTP2Conn) Sync() {
	c.T.Helper()
	c.WritePing(false, [8]byte{})
	c.Await("ping true")
}

// InOneWrite sends the frames that write makes in as few packets as it can.
func (c *HTTP2Conn) InOneWrite(write func()) {
	direct, batch := c.Framer, bufio.NewWriterSize(c.Conn, 1<<20)
	c.Framer = http2.NewFramer(batch, nil)
	write()
	c.Framer = direct
	batch.Flush()
}

// OpenAndReset opens streams from id on, resets each at once, and returns the next id.
func (c *HTTP2Conn) OpenAndReset(id uint32, calls int, path string, fields ...string) uint32 {
	c.InOneWrite(func() {
		for range calls {
			c.Open(id, path, true, fields...)
			c.WriteRSTStream(id, http2.ErrCodeCancel)
			id += 2
		}
	})
	return id
}

// Timeline describes when each stream's body and reset arrive, up to the end of
// the connection or of the wait.
func (c *HTTP2Conn) Timeline(began time.Time, wait time.Duration) string {
	c.SetDeadline(began.Add(wait))
	var events []string
	for event := c.Next(); event != "timeout" && event != "closed"; event = c.Next() {
		if strings.Contains(event, " data ") && !strings.HasSuffix(event, " data ") || strings.Contains(event, "reset INTERNAL") {
			events = append(events, fmt.Sprint(event, " at ", time.Since(began)))
		}
	}
	slices.Sort(events)
	return strings.Join(events, "; ")
}
