package http2

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	xhttp2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/briskhttp/brisk/internal/engine"
	"github.com/briskhttp/brisk/internal/message"
	"github.com/briskhttp/brisk/internal/testkit"
)

// A bench is a socket that records what is written, and runs tasks on goroutines.
type bench struct {
	engine.Conn
	tasks   sync.WaitGroup
	written testkit.Log
}

func (b *bench) Write(p []byte) (int, error)      { return b.written.Write(p) }
func (b *bench) Go(t engine.Task)                 { b.tasks.Go(t.Run) }
func (b *bench) GoWrite(t engine.Task)            { b.Go(t) }
func (b *bench) SetWriteDeadline(time.Time) error { return nil }
func (b *bench) SetIdleTimeout(time.Duration)     {}
func (b *bench) Wake()                            {}
func (b *bench) Close() error                     { return nil }

// answer uses a stream in a way that its id decides.
func answer(t *testing.T, s *Stream) {
	r := &s.Request
	for _, f := range r.Fields {
		if value := r.Bytes(f.Value); !message.IsLowerToken(r.Bytes(f.Name)) || message.SkipValue(value, 0) != len(value) {
			t.Errorf("a handler got the field %q: %q", r.Bytes(f.Name), value)
		}
	}
	r.Header(r.Text(), r.Host, nil)
	head := &message.Response{Status: 200, Length: -1}
	switch s.id / 2 % 5 {
	case 0:
		body, err := io.ReadAll(s)
		if err == nil && r.ContentLength >= 0 && int64(len(body)) != r.ContentLength {
			t.Errorf("a handler read %d of %d bytes with no error", len(body), r.ContentLength)
		}
		s.Finish(head, body, nil)
	case 1:
		s.Finish(head, nil, nil)
	case 2:
		s.Inform(103, nil)
		s.Send(head, make([]byte, 40_000), nil)
		s.CloseRead()
		s.Finish(nil, []byte("end"), []message.Pair{{Name: "Sum", Value: "1"}})
	case 3:
		s.Read(make([]byte, 1))
		s.Abort()
	default:
		left := make(chan bool, 2)
		s.NotifyHangup(func() { left <- true })
		<-left
		s.Finish(head, nil, nil)
	}
}

// checkConnection holds for any input: nothing panics or hangs, the accounts
// balance at the end, and an independent reader finds the output lawful.
func checkConnection(t *testing.T, input []byte, seed uint64) {
	config := &Config{MaxHead: 2000, KeepAlive: func() bool { return true }, Date: func() string { return "" }}
	config.Tune(nil)
	config.maxStreams, config.earlyStreams = 2+int(seed%3), 5
	if seed%2 == 0 {
		// Small enough for a few frames to grow, narrow and fill the windows.
		config.streamWindow, config.maxStreamWindow, config.narrowWindow = 20_000, 40_000, 4000
		config.margin, config.reserve, config.maxBuffered = 4000, 8000, 100_000
	}
	if seed%5 == 0 {
		config.ReadTimeout, config.WriteTimeout = 20*time.Microsecond, 100*time.Microsecond
	}
	sock := new(bench)
	c := NewConn(config, sock, len(Preface), func(s *Stream) { answer(t, s) })
	rng := rand.New(rand.NewPCG(seed, 0))
	for rest := append(appendFrameHeader(nil, settingsFrame, 0, 0, 0), input...); len(rest) > 0; {
		n := min(len(rest), 1+rng.IntN(1<<rng.IntN(10)))
		if c.Serve(rest[:n]) != Open {
			break
		}
		checkAccounts(t, c)
		if rest = rest[n:]; rng.IntN(3) == 0 {
			runtime.Gosched()
		}
	}
	c.Closed()
	finished := make(chan bool)
	go func() { sock.tasks.Wait(); close(finished) }()
	testkit.Receive(t, finished, "the handlers")

	if c.busy != 0 || c.handlers.active != 0 || c.handlers.scheduled != 0 || c.handlers.waiting != (streamQueue{}) ||
		c.headerBytes != 0 || len(c.streams) != 0 || c.inflow.buffered != 0 || c.inflow.reserve != config.reserve {
		t.Fatalf("busy %d, heads %d, streams %d, %+v, %+v", c.busy, c.headerBytes, len(c.streams), c.handlers, c.inflow)
	}
	for reason := waitNone; c.waiting != nil && reason < numWaitReasons; reason++ {
		if n := c.waiting[reason].Len(); n > 0 {
			t.Fatalf("%d streams are left in queue %d", n, reason)
		}
	}
	checkOutput(t, sock.written.String())
}

// checkAccounts compares the totals of an open connection with its streams and limits.
func checkAccounts(t *testing.T, c *Conn) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var buffered, borrowed int64
	waiting := 0
	for _, s := range c.streams {
		buffered, borrowed = buffered+int64(s.in.buf.len), borrowed+s.in.flow.borrowed
		if s.handler == handlerWaiting {
			waiting++
		}
		if s.deadlines.earliest() < never && c.timerAt == never {
			t.Errorf("stream %d has a deadline, and no timer runs", s.id)
		}
		starved := s.in.buf.len == 0 && !s.in.ended && !s.in.discarding && s.in.flow.used >= c.advertisedWindow()
		if starved {
			t.Errorf("stream %d has nothing to read and no window: %+v", s.id, s.in.flow)
		}
	}
	for s := c.handlers.waiting.first; s != nil; s = s.next {
		waiting--
	}
	in, h := c.inflow, c.handlers
	switch {
	case buffered != in.buffered, borrowed+in.reserve != c.config.reserve, in.reserve < 0:
		t.Errorf("the streams hold %d bytes and have borrowed %d: %+v", buffered, borrowed, in)
	case in.buffered+in.window > c.config.maxBuffered, in.window <= 0 && in.buffered < c.config.maxBuffered:
		t.Errorf("the connection's window is wrong: %+v", in)
	case waiting != 0, h.active > c.config.maxStreams, h.waiting.first != nil && c.hasSlot():
		t.Errorf("%d waiting streams are not in the queue: %+v", waiting, h)
	}
}

func checkOutput(t *testing.T, output string) {
	reader := xhttp2.NewFramer(nil, strings.NewReader(output))
	reader.ReadMetaHeaders = hpack.NewDecoder(defaultTableSize, nil)
	reader.SetMaxReadFrameSize(defaultFrameSize)
	begun, over := map[uint32]bool{}, map[uint32]bool{}
	for {
		f, err := reader.ReadFrame()
		if errors.Is(err, io.EOF) {
			return
		} else if err != nil {
			t.Fatalf("the output is malformed: %v", err)
		}
		head := f.Header()
		switch id := head.StreamID; head.Type {
		case xhttp2.FrameRSTStream:
			over[id] = true
		case xhttp2.FrameData, xhttp2.FrameHeaders:
			if over[id] || head.Type == xhttp2.FrameData && !begun[id] {
				t.Fatalf("%v is out of place", head)
			}
			begun[id], over[id] = true, head.Flags.Has(flagEndStream)
		}
	}
}

// conversation returns frames that are mostly lawful, so that they get far.
func conversation(rng *rand.Rand) []byte {
	var wire, block bytes.Buffer
	w, encoder := xhttp2.NewFramer(&wire, nil), hpack.NewEncoder(&block)
	w.AllowIllegalWrites = true
	encode := func(fields ...string) []byte {
		block.Reset()
		for i := 0; i < len(fields); i += 2 {
			encoder.WriteField(hpack.HeaderField{Name: fields[i], Value: fields[i+1]})
		}
		return block.Bytes()
	}
	extras := [][]string{nil, nil, {"content-length", "3"}, {"expect", "100-continue"}, {"cookie", "a", "cookie", "b"}, {"A", "b"}, {"a", strings.Repeat("b", 2000)}}
	for next, n := uint32(1), rng.IntN(60); n > 0; n-- {
		id, coin := uint32(max(1, int(next)-2-2*rng.IntN(3))), rng.IntN(2) == 0
		switch choice := rng.IntN(13); {
		case choice < 3 || next == 1:
			b := encode(append([]string{":method", "POST", ":scheme", "http", ":path", "/"}, extras[rng.IntN(len(extras))]...)...)
			cut := rng.IntN(len(b))
			w.WriteHeaders(xhttp2.HeadersFrameParam{StreamID: next, BlockFragment: b[:cut], EndStream: coin, PadLength: uint8(rng.IntN(2))})
			w.WriteContinuation(next, true, b[cut:])
			next += 2
		case choice < 7:
			w.WriteDataPadded(id, coin && rng.IntN(2) == 0, make([]byte, []int{0, 3, 6000, 16000}[rng.IntN(4)]), make([]byte, rng.IntN(3)))
		case choice == 7:
			w.WriteRSTStream(id, xhttp2.ErrCodeCancel)
		case choice == 8:
			w.WriteWindowUpdate(id*uint32(rng.IntN(2)), 1+uint32(rng.IntN(50_000)))
		case choice == 9:
			w.WriteSettings(xhttp2.Setting{ID: []xhttp2.SettingID{1, 4}[rng.IntN(2)], Val: uint32(rng.IntN(2) * 70_000)})
		case choice == 10:
			w.WriteHeaders(xhttp2.HeadersFrameParam{StreamID: id, BlockFragment: encode("sum", "1"), EndStream: true, EndHeaders: true})
		case choice == 11:
			w.WriteSettingsAck()
		default:
			w.WritePing(coin, [8]byte{})
		}
	}
	return wire.Bytes()
}

func TestRandomConversations(t *testing.T) {
	for seed := range uint64(1500) {
		rng := rand.New(rand.NewPCG(seed, 1))
		input := conversation(rng)
		if seed%3 == 0 && len(input) > 0 {
			input[rng.IntN(min(len(input), 200))] ^= 1 << rng.IntN(8)
		}
		if checkConnection(t, input, seed); t.Failed() {
			t.Fatalf("seed %d", seed)
		}
	}
}

func FuzzConnection(f *testing.F) {
	for seed := range uint64(40) {
		if input := conversation(rand.New(rand.NewPCG(seed, 2))); len(input) < 20_000 {
			f.Add(input, seed)
		}
	}
	f.Fuzz(checkConnection)
}
