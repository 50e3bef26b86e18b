package soak

import (
	"bufio"
	"bytes"
	"fmt"
	"net"
	"strconv"

	h2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"
)

// The defaults of RFC 9113, section 6.5.2.
const (
	frameSize     = 16 << 10
	initialWindow = 65535
	tableSize     = 4096
)

// An http2 speaks HTTP/2 frame by frame, since a stock client hides refused
// streams by retrying. It opens all the streams of one exchange before it sends
// any body, so that their handlers run together. Errors in writing stay in out,
// and surface when that is flushed.
type http2 struct {
	out     *bufio.Writer
	framer  *h2.Framer
	block   bytes.Buffer
	encoder *hpack.Encoder
	scheme  string

	next                 uint32
	window, streamWindow int // what the server lets it send
	open                 map[uint32]*stream
	goneAway             bool
}

type stream struct {
	*call
	unsent   []byte
	window   int
	got      int // the status
	gotToken string
	gotBody  []byte
}

func newHTTP2(c net.Conn, secure bool) *http2 {
	h := &http2{
		out: bufio.NewWriterSize(c, 2*frameSize), scheme: "http", next: 1,
		window: initialWindow, streamWindow: initialWindow, open: map[uint32]*stream{},
	}
	if secure {
		h.scheme = "https"
	}
	h.framer, h.encoder = h2.NewFramer(h.out, bufio.NewReaderSize(c, 2*frameSize)), hpack.NewEncoder(&h.block)
	h.framer.ReadMetaHeaders = hpack.NewDecoder(tableSize, nil)
	h.out.WriteString(h2.ClientPreface)
	h.framer.WriteSettings()
	return h
}

func (h *http2) exchange(calls ...*call) (bool, error) {
	var uploads []uint32
	for _, c := range calls {
		id := h.begin(c)
		if c.cancel {
			h.framer.WriteRSTStream(id, h2.ErrCodeCancel)
			continue
		}
		h.open[id] = &stream{call: c, unsent: c.sentBody(), window: h.streamWindow}
		if c.body != nil {
			uploads = append(uploads, id)
		}
	}
	for len(h.open) > 0 {
		uploads = h.upload(uploads)
		if err := h.out.Flush(); err == errLeft {
			return false, err
		}
		// After any other failure to write, the responses may still be there: a server
		// that has said GOAWAY closes as soon as it has sent the last.
		frame, err := h.framer.ReadFrame()
		if err == nil {
			err = h.take(frame)
		}
		if err != nil {
			return false, err
		}
	}
	return !h.goneAway, nil
}

// begin sends a call's head, and returns its stream's id.
func (h *http2) begin(c *call) uint32 {
	id := h.next
	h.next += 2
	fields := append([]field{{":method", c.method()}, {":scheme", h.scheme}, {":authority", "localhost"}, {":path", c.path}, {TokenField, c.token}}, c.fields...)
	if c.body != nil && !c.unsized {
		fields = append(fields, field{"content-length", strconv.Itoa(len(c.body))})
	}
	for _, f := range fields {
		h.encoder.WriteField(hpack.HeaderField{Name: f.name, Value: f.value})
	}
	first := h.block.Next(frameSize)
	h.framer.WriteHeaders(h2.HeadersFrameParam{StreamID: id, BlockFragment: first, EndStream: c.body == nil, EndHeaders: h.block.Len() == 0})
	for h.block.Len() > 0 {
		piece := h.block.Next(frameSize)
		h.framer.WriteContinuation(id, h.block.Len() == 0, piece)
	}
	return id
}

// upload sends what the windows allow, and returns the streams that have more.
func (h *http2) upload(ids []uint32) (waiting []uint32) {
	for _, id := range ids {
		for s := h.open[id]; s != nil && len(s.unsent) > 0; {
			n := min(len(s.unsent), frameSize, s.window, h.window)
			if n <= 0 {
				waiting = append(waiting, id)
				break
			}
			h.framer.WriteData(id, n == len(s.unsent) && !s.stall, s.unsent[:n])
			s.unsent, s.window, h.window = s.unsent[n:], s.window-n, h.window-n
		}
	}
	return waiting
}

func (h *http2) take(frame h2.Frame) error {
	id := frame.Header().StreamID
	s := h.open[id]
	switch f := frame.(type) {
	case *h2.SettingsFrame:
		if size, ok := f.Value(h2.SettingInitialWindowSize); ok {
			for _, s := range h.open {
				s.window += int(size) - h.streamWindow
			}
			h.streamWindow = int(size)
		}
		if !f.IsAck() {
			h.framer.WriteSettingsAck()
		}
	case *h2.PingFrame:
		h.framer.WritePing(true, f.Data)
	case *h2.GoAwayFrame:
		h.goneAway = true
		for id, s := range h.open {
			if id > f.LastStreamID || f.ErrCode != h2.ErrCodeNo {
				return fmt.Errorf("%s: stream %d was lost to a GOAWAY (%v) after stream %d", s.path, id, f.ErrCode, f.LastStreamID)
			}
		}
	case *h2.WindowUpdateFrame:
		if id == 0 {
			h.window += int(f.Increment)
		} else if s != nil {
			s.window += int(f.Increment)
		}
	case *h2.RSTStreamFrame:
		delete(h.open, id)
		if s != nil && !s.mayBreak {
			return s.check(s.got, s.gotToken, s.gotBody, fmt.Errorf("the stream was reset: %v", f.ErrCode))
		}
	case *h2.MetaHeadersFrame:
		if s == nil {
			break
		}
		s.got, _ = strconv.Atoi(f.PseudoValue("status")) // zero is no right status
		for _, field := range f.RegularFields() {
			if field.Name == TokenField {
				s.gotToken = field.Value
			}
		}
		if f.StreamEnded() {
			return h.end(id, s)
		}
	case *h2.DataFrame:
		if f.Length > 0 {
			h.framer.WriteWindowUpdate(0, f.Length)
		}
		if s == nil {
			break
		}
		s.gotBody = append(s.gotBody, f.Data()...)
		if f.StreamEnded() {
			return h.end(id, s)
		}
		if f.Length > 0 {
			h.framer.WriteWindowUpdate(id, f.Length)
		}
	}
	return nil
}

func (h *http2) end(id uint32, s *stream) error {
	delete(h.open, id)
	if len(s.unsent) > 0 || s.stall {
		h.framer.WriteRSTStream(id, h2.ErrCodeCancel)
	}
	return s.check(s.got, s.gotToken, s.gotBody, nil)
}
