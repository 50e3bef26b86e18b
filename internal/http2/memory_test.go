package http2

import (
	"bytes"
	"io"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/engine"
	"github.com/briskhttp/brisk/internal/message"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestByteQueueKeepsOrderAndHoldsLittleMore(t *testing.T) {
	rng, source := rand.New(rand.NewPCG(1, 2)), rand.NewChaCha8([32]byte{})
	var q byteQueue
	var want bytes.Buffer
	for range 5000 {
		p := make([]byte, rng.IntN(1<<rng.IntN(17)))
		if rng.IntN(2) == 0 {
			source.Read(p)
			q.write(p)
			want.Write(p)
		} else if n := q.read(p); !bytes.Equal(p[:n], want.Next(len(p))) {
			t.Fatal("the bytes differ")
		}
		held := 0
		for b := q.head; b != nil; b = b.next {
			held += cap(b.data)
		}
		if q.len != want.Len() || held > q.len+2*maxChunk || q.len == 0 && held > 0 {
			t.Fatalf("it holds %d bytes for %d, and should have %d", held, q.len, want.Len())
		}
	}
}

// A serialSocket runs tasks when it is told to, and throws output away.
type serialSocket struct {
	engine.Conn
	tasks     []engine.Task
	deadlines int
}

func (s *serialSocket) Write(p []byte) (int, error)      { return len(p), nil }
func (s *serialSocket) Go(t engine.Task)                 { s.tasks = append(s.tasks, t) }
func (s *serialSocket) GoWrite(t engine.Task)            { s.tasks = append(s.tasks, t) }
func (s *serialSocket) SetWriteDeadline(time.Time) error { s.deadlines++; return nil }
func (s *serialSocket) SetIdleTimeout(time.Duration)     {}

func (s *serialSocket) runTasks() {
	for i := 0; i < len(s.tasks); i++ {
		s.tasks[i].Run()
	}
	s.tasks = s.tasks[:0]
}

// A serialConn is a connection whose handlers read the body and answer "pong".
type serialConn struct {
	*Conn
	socket serialSocket
	nextID uint32
	input  []byte
}

func newSerialConn(t testing.TB, timeout time.Duration) *serialConn {
	config := &Config{MaxHead: 2000, ReadTimeout: timeout, WriteTimeout: timeout, KeepAlive: func() bool { return true }}
	config.Tune(nil)
	c := &serialConn{nextID: 1}
	head, pong, scratch := &message.Response{Status: 200, Length: 4}, []byte("pong"), make([]byte, 4096)
	c.Conn = NewConn(config, &c.socket, len(Preface), func(s *Stream) {
		for _, err := s.Read(scratch); err != io.EOF; _, err = s.Read(scratch) {
		}
		s.Finish(head, pong, nil)
	})
	t.Cleanup(c.Closed)
	c.sendWindow = maxWindowSize
	c.Serve(appendFrameHeader(nil, settingsFrame, 0, 0, 0))
	return c
}

// post serves a batch of requests, whose bytes arrive in pieces of the given size.
func (c *serialConn) post(t testing.TB, requests int, body []byte, piece int) {
	const block = "\x83\x86\x84" // POST, http and /, from the static table
	c.input = c.input[:0]
	for range requests {
		c.input = append(appendFrameHeader(c.input, headersFrame, flagEndHeaders, c.nextID, len(block)), block...)
		c.input = append(appendFrameHeader(c.input, dataFrame, flagEndStream, c.nextID, len(body)), body...)
		c.nextID += 2
	}
	for rest := c.input; len(rest) > 0; rest = rest[min(piece, len(rest)):] {
		if c.Serve(rest[:min(piece, len(rest))]) != Open {
			t.Fatal("the connection ended")
		}
	}
	c.socket.runTasks()
}

func TestARequestAllocatesOnlyItsStream(t *testing.T) {
	if testkit.Race {
		t.Skip("the race detector allocates")
	}
	const requests = 16
	body := make([]byte, defaultFrameSize)
	for _, timeout := range []time.Duration{0, time.Minute} {
		for _, piece := range []int{1 << 20, 5000} {
			c := newSerialConn(t, timeout)
			objects := testing.AllocsPerRun(100, func() { c.post(t, requests, body, piece) })
			if objects > requests || c.socket.deadlines > 0 {
				t.Errorf("with timeouts of %v and pieces of %d bytes, %d requests made %v allocations, and %d deadlines were set",
					timeout, piece, requests, objects, c.socket.deadlines)
			}
		}
	}
}

func TestTheMapOfStreamsShrinks(t *testing.T) {
	c := newSerialConn(t, 0)
	c.Serve(append(appendFrameHeader(nil, headersFrame, flagEndHeaders, 1, 3), "\x83\x86\x84"...))
	c.socket.tasks, c.nextID = nil, 3 // that stream stays open
	grown := c.streams
	c.post(t, 240, nil, 1<<20)
	clear(grown)
	if len(c.streams) != 1 || c.peakStreams > keptMapSize {
		t.Errorf("%d streams are in a map made for %d", len(c.streams), c.peakStreams)
	}
}

// BenchmarkStream is the cost of a request outside the kernel and the handler.
func BenchmarkStream(b *testing.B) {
	const batch = 32
	for name, timeout := range map[string]time.Duration{"untimed": 0, "timed": time.Minute} {
		b.Run(name, func(b *testing.B) {
			c := newSerialConn(b, timeout)
			b.ReportAllocs()
			for range b.N/batch + 1 {
				c.post(b, batch, nil, 1<<20)
			}
		})
	}
}
