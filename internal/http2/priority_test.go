package http2

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	xhttp2 "golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/briskhttp/brisk/internal/message"
)

func TestParsePriority(t *testing.T) {
	defaults := priority{urgency: defaultUrgency}
	for value, want := range map[string]priority{
		"": defaults, "u=0": {0, false}, "u=7,i": {7, true}, " i , \tu=1 ": {1, true}, "i=?1": {3, true},
		"i, i=?0": defaults, "u=1, u=2": {2, false}, "u=005": {5, false}, "u=1;a;b=2, i; c": {1, true},
		"u=8": defaults, "u=-1": defaults, "u=1.0": defaults, "u": defaults, `u="1"`: defaults, "u=(1)": defaults, "i=1": defaults,
		`a="u=1, \"\\", u=2`: {2, false}, "a=( 1 b;c=2 );d, b=(), u=2": {2, false},
		`a=:AA==:, b=@-1, c=%"%c3%a9", *d=x/y:z, u=2`: {2, false},
	} {
		if got, ok := parsePriority(value, defaults); got != want || !ok {
			t.Errorf("%q: got %v, %v; want %v", value, got, ok, want)
		}
	}
	for _, tail := range []string{
		",", " i", ",,i", ",U=1", ",1=1", ",a=", ",a=?2", ",a=-", ",a=1.", ",a=1.2345", ",a=1234567890123456", ",a=@1.5", ";", ";a=",
		`,a="`, `,a="\n"`, ",a=\"\xff\"", ",a=(", ",a=(1", `,a=(1"b")`, ",a=:*:", `,a=%"`, `,a=%"%"`, `,a=%"%C3%A9"`, `,a=%"%ff"`,
	} {
		if got, ok := parsePriority("u=1"+tail, defaults); got != defaults || ok {
			t.Errorf("%q: got %v, %v", "u=1"+tail, got, ok)
		}
	}
}

func FuzzParsePriority(f *testing.F) {
	f.Add(`u=1;a=%"%c3%a9", i=?0, b=("\"" 1.5 :AA==: @1)`)
	f.Fuzz(func(t *testing.T, value string) {
		if p, ok := parsePriority(value, roundRobin); p.urgency > maxUrgency || !ok && p != roundRobin {
			t.Errorf("got %v, %v", p, ok)
		}
	})
}

// A priorityClient drives a connection in a synctest bubble. The connection's window
// starts at zero, and every response is three full DATA frames.
type priorityClient struct {
	*xhttp2.Framer
	t       *testing.T
	conn    *Conn
	sock    bench
	input   bytes.Buffer
	nextID  uint32
	outcome Outcome
}

const framesPerResponse = 3

func withPriorityClient(t *testing.T, disabled bool, test func(*priorityClient)) {
	synctest.Test(t, func(t *testing.T) {
		config := &Config{MaxHead: 2000, DisableClientPriority: disabled, KeepAlive: func() bool { return true }}
		config.Tune(&http.HTTP2Config{WriteByteTimeout: time.Minute})
		c := &priorityClient{t: t, nextID: 1}
		c.Framer = xhttp2.NewFramer(&c.input, nil)
		c.conn = NewConn(config, &c.sock, len(Preface), func(s *Stream) {
			if s.Request.Find("x-in-pieces", 0) >= 0 {
				s.Send(&message.Response{Status: 200, Length: -1}, make([]byte, defaultFrameSize), nil)
				s.Send(nil, make([]byte, defaultFrameSize), nil)
				s.Finish(nil, make([]byte, (framesPerResponse-2)*defaultFrameSize), nil)
				return
			}
			s.Finish(&message.Response{Status: 200, Length: -1}, make([]byte, framesPerResponse*defaultFrameSize), nil)
		})
		defer c.conn.Closed()
		c.conn.sendWindow = 0
		c.WriteSettings()
		test(c)
	})
}

// sync delivers what has been written, and waits until the server can do no more.
func (c *priorityClient) sync() {
	c.outcome = c.conn.Serve(c.input.Bytes())
	c.input.Reset()
	synctest.Wait()
}

// request opens a stream with the given "name: value" lines.
func (c *priorityClient) request(lines string) {
	block := bytes.NewBufferString("\x82\x86\x84") // GET, http and /, from the static table
	encoder := hpack.NewEncoder(block)
	for line := range strings.Lines(lines) {
		name, value, _ := strings.Cut(strings.TrimSpace(line), ": ")
		encoder.WriteField(hpack.HeaderField{Name: name, Value: value, Sensitive: true})
	}
	c.WriteHeaders(xhttp2.HeadersFrameParam{StreamID: c.nextID, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true})
	c.nextID += 2
	c.sync()
}

// grant opens the connection's window by one frame, n times.
func (c *priorityClient) grant(n int) {
	for range n {
		c.WriteWindowUpdate(0, defaultFrameSize)
		c.sync()
	}
}

// output lists the stream of each DATA frame so far, and each RST_STREAM and GOAWAY.
func (c *priorityClient) output() string {
	var events []string
	for reader := xhttp2.NewFramer(nil, strings.NewReader(c.sock.written.String())); ; {
		f, err := reader.ReadFrame()
		if err != nil {
			return strings.Join(events, " ")
		}
		switch f := f.(type) {
		case *xhttp2.DataFrame:
			events = append(events, fmt.Sprint(f.StreamID))
		case *xhttp2.RSTStreamFrame:
			events = append(events, fmt.Sprint(f.StreamID, ":", f.ErrCode))
		case *xhttp2.GoAwayFrame:
			events = append(events, f.ErrCode.String())
		}
	}
}

func (c *priorityClient) expect(want string) {
	c.t.Helper()
	if got := c.output(); got != want {
		c.t.Errorf("got %q, want %q", got, want)
	}
}

func TestPriorityFieldsOrderData(t *testing.T) {
	for name, test := range map[string]struct {
		requests []string
		disabled bool
		want     string
	}{
		"none":             {requests: []string{"", ""}, want: "1 3 1 3 1 3"},
		"urgency":          {requests: []string{"priority: u=5", "priority: u=1, i", "priority: u=3"}, want: "3 3 3 5 5 5 1 1 1"},
		"not incremental":  {requests: []string{"priority: u=2", "priority: u=2"}, want: "1 1 1 3 3 3"},
		"incremental":      {requests: []string{"priority: u=2, i", "priority: u=2, i"}, want: "1 3 1 3 1 3"},
		"both kinds":       {requests: []string{"priority: u=3", "priority: u=3", "priority: i"}, want: "1 5 1 5 1 5 3 3 3"},
		"aware client":     {requests: []string{"priority: u=7", "", ""}, want: "3 3 3 5 5 5 1 1 1"},
		"between writes":   {requests: []string{"priority: u=0\nx-in-pieces: 1", "priority: u=7"}, want: "1 3 1 1 3 3"},
		"late signal":      {requests: []string{"", "priority: u=0"}, want: "3 3 3 1 1 1"},
		"last field":       {requests: []string{"priority: u=0\npriority: u=7", "priority: u=6"}, want: "3 3 3 1 1 1"},
		"malformed":        {requests: []string{"priority: u=4", "priority: u=7,"}, want: "3 3 3 1 1 1"},
		"via":              {requests: []string{"via: 1.1 a", "priority: u=0"}, want: "1 3 1 3 1 3"},
		"forwarded":        {requests: []string{"forwarded: for=a", "priority: u=0"}, want: "1 3 1 3 1 3"},
		"x-forwarded-for":  {requests: []string{"x-forwarded-for: a", "priority: u=0"}, want: "1 3 1 3 1 3"},
		"turned off by us": {requests: []string{"priority: u=7", "priority: u=0"}, disabled: true, want: "1 3 1 3 1 3"},
	} {
		t.Run(name, func(t *testing.T) {
			withPriorityClient(t, test.disabled, func(c *priorityClient) {
				for _, lines := range test.requests {
					c.request(lines)
				}
				c.grant(framesPerResponse * len(test.requests))
				c.expect(test.want)
			})
		})
	}
}

func TestPriorityUpdate(t *testing.T) {
	for name, test := range map[string]struct {
		id       uint32
		value    string
		disabled bool
		want     string
	}{
		"open stream":              {id: 3, value: "u=0", want: "1 3 3 3 1 1 5 5 5"},
		"idle stream":              {id: 5, value: "u=0", want: "1 5 5 5 1 1 3 3 3"},
		"omitted means default":    {id: 3, value: "", want: "1 3 3 3 1 1 5 5 5"},
		"malformed":                {id: 1, value: "u=", want: "1 1:PROTOCOL_ERROR 3 3 3 5 5 5"},
		"malformed and turned off": {id: 1, value: "u=", disabled: true, want: "1 3 1 5 3 1 5 3 5"},
	} {
		t.Run(name, func(t *testing.T) {
			withPriorityClient(t, test.disabled, func(c *priorityClient) {
				c.request("priority: u=4")
				c.request("priority: u=5")
				c.grant(1)
				c.WritePriorityUpdate(test.id, test.value)
				c.sync()
				c.request("priority: u=6")
				c.grant(8)
				c.expect(test.want)
			})
		})
	}
}

func TestBadPriorityFramesEndTheConnection(t *testing.T) {
	for _, test := range []struct {
		kind          frameType
		stream        uint32
		payload, want string
	}{
		{priorityUpdateFrame, 1, "\x00\x00\x00\x01", "PROTOCOL_ERROR"},
		{priorityUpdateFrame, 0, "\x00\x00\x00\x00", "PROTOCOL_ERROR"},
		{priorityUpdateFrame, 0, "\x00\x00\x00\x02", "PROTOCOL_ERROR"},
		{priorityUpdateFrame, 0, "\x00\x00\x01", "FRAME_SIZE_ERROR"},
		{priorityUpdateFrame, 0, "\x00\x00\x00\x01u=", "PROTOCOL_ERROR"},
		{settingsFrame, 0, "\x00\x09\x00\x00\x00\x02", "PROTOCOL_ERROR"},
		{settingsFrame, 0, "\x00\x09\x00\x00\x00\x01", ""},
	} {
		withPriorityClient(t, false, func(c *priorityClient) {
			c.WriteRawFrame(xhttp2.FrameType(test.kind), 0, test.stream, []byte(test.payload))
			c.sync()
			c.expect(test.want)
		})
	}
}

func TestAnUrgentStreamWithNoWindowDelaysNoOther(t *testing.T) {
	withPriorityClient(t, false, func(c *priorityClient) {
		c.request("priority: u=0")
		c.request("priority: u=7")
		c.WriteSettings(xhttp2.Setting{ID: xhttp2.SettingInitialWindowSize})
		c.WriteWindowUpdate(3, defaultWindow)
		c.grant(2)
		c.WriteWindowUpdate(1, defaultWindow)
		c.grant(4)
		c.expect("3 3 1 1 1 3")
	})
}

func TestWaitingForATurnIsNotAStall(t *testing.T) {
	withPriorityClient(t, false, func(c *priorityClient) {
		c.request("priority: u=7")
		c.request("priority: u=0")
		for range framesPerResponse {
			time.Sleep(50 * time.Second)
			c.grant(1)
		}
		c.expect("3 3 3")
		time.Sleep(61 * time.Second)
		c.expect("3 3 3 1:FLOW_CONTROL_ERROR")
	})
}

func TestAFloodOfPriorityUpdatesEndsTheConnection(t *testing.T) {
	withPriorityClient(t, false, func(c *priorityClient) {
		c.request("")
		for i := range uint32(2 * fullBudget) {
			c.WritePriorityUpdate(1+i%2*2*i, fmt.Sprint("u=", i%7))
		}
		c.sync()
		c.expect("ENHANCE_YOUR_CALM")
	})
}

// Whatever the client changes meanwhile, every stream that it has not reset finishes.
func TestRandomPrioritiesLoseNoStream(t *testing.T) {
	for seed := range uint64(100) {
		withPriorityClient(t, false, func(c *priorityClient) {
			rng := rand.New(rand.NewPCG(seed, 3))
			value := func() string { return fmt.Sprintf("u=%d, i=?%d", 2+rng.IntN(3), rng.IntN(2)) }
			c.request("")
			for range 60 {
				id := 1 + 2*rng.Uint32N(c.nextID/2)
				switch rng.IntN(8) {
				case 0:
					c.WriteRSTStream(id, xhttp2.ErrCodeCancel)
				case 1:
					c.WriteSettings(xhttp2.Setting{ID: xhttp2.SettingInitialWindowSize, Val: rng.Uint32N(defaultWindow)})
				case 2:
					c.WriteWindowUpdate(0, 1+rng.Uint32N(100_000))
				case 3, 4:
					c.WritePriorityUpdate(id, value())
				case 5:
					c.request("")
				default:
					c.request("priority: " + value())
				}
			}
			c.WriteSettings(xhttp2.Setting{ID: xhttp2.SettingInitialWindowSize, Val: defaultWindow})
			c.WriteWindowUpdate(0, 1<<30)
			c.sync()
			if q := c.conn.priorities.queue; c.outcome != Open || c.conn.busy != 0 || len(slices.Concat(q.incremental, q.sequential)) > 0 {
				c.t.Fatalf("seed %d: outcome %d, with %d streams unfinished", seed, c.outcome, c.conn.busy)
			}
		})
	}
}

func TestRequestsWithNoPriorityNeedNoSendQueue(t *testing.T) {
	withPriorityClient(t, false, func(c *priorityClient) {
		c.request("")
		c.request("via: 1.1 a")
		c.request("priority: u=0")
		if c.conn.priorities.queue != nil {
			c.t.Error("the connection has a sendQueue")
		}
	})
}
