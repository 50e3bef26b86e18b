package servertest

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/brisktest"
	"github.com/briskhttp/brisk/internal/testkit"
)

// LinkRoundTrip is the delay that OverLink adds.
const LinkRoundTrip = 40 * time.Millisecond

// OverLink returns the server as it is reached with a delay of LinkRoundTrip.
func (s *Server) OverLink() *Server {
	far := *s
	if s.Mode.Network == "tcp" {
		far.Listener = testkit.DelayTCP(s.t, s.Listener.Addr().String(), LinkRoundTrip)
		return &far
	}
	far.Listener = brisktest.NewListener()
	testkit.Delay(s.t, far.Listener, func() (net.Conn, error) { return s.DialContext(context.Background(), "", "") }, LinkRoundTrip)
	return &far
}

// transferRoutes has a route for each way of treating a body. The query is a size.
func transferRoutes(w http.ResponseWriter, r *http.Request) {
	size, _ := strconv.ParseInt(r.URL.RawQuery, 10, 64)
	switch r.URL.Path {
	case "/download":
		io.CopyN(w, testkit.Zeros{}, size)
	case "/stop":
		io.CopyN(io.Discard, r.Body, size)
		<-r.Context().Done()
	case "/slow":
		var total int64
		for n := size; n == size; time.Sleep(LinkRoundTrip) {
			n, _ = io.CopyN(io.Discard, r.Body, size)
			total += n
		}
		fmt.Fprint(w, total)
	default:
		n, _ := io.Copy(io.Discard, r.Body)
		fmt.Fprint(w, n)
	}
}

// A LinkClient is Go's client on one connection, over a link with delay. Its server
// has these paths, whose query is a size:
//
//   - /download sends that many bytes.
//   - /stop reads that many, and waits for its context.
//   - /slow reads that many in each round trip, and responds with the total.
//   - Any other reads the whole body, and responds with its length.
type LinkClient struct {
	T      *testing.T
	server *Server
	client *http.Client
	Sent   atomic.Int64 // by the calls that LeaveOpen made
}

// NewLinkClient starts a server, and returns a client that is already connected.
func NewLinkClient(t *testing.T, mode Mode, config *http.HTTP2Config) *LinkClient {
	ts := mode.Start(t, &brisk.Server{Handler: http.HandlerFunc(transferRoutes), HTTP2: config}).OverLink()
	c := &LinkClient{T: t, server: ts, client: ts.Client()}
	c.client.Timeout = 0
	c.Upload("/", 1)
	return c
}

// Post returns the body of the response, which must come within a minute.
func (c *LinkClient) Post(path string, body io.Reader) string {
	ctx, cancel := context.WithTimeout(c.T.Context(), time.Minute)
	defer cancel()
	req, _ := http.NewRequestWithContext(ctx, "POST", c.server.URL(path), body)
	res, err := c.client.Do(req)
	if err != nil {
		return err.Error()
	}
	defer res.Body.Close()
	response, _ := io.ReadAll(res.Body)
	return string(response)
}

// Upload sends size bytes, and checks that the server counted them all.
func (c *LinkClient) Upload(path string, size int64) {
	testkit.Equal(c.T, "bytes uploaded", c.Post(path, io.LimitReader(testkit.Zeros{}, size)), fmt.Sprint(size))
}

// LeaveOpen starts calls that send up to size bytes each and never end their
// bodies. It returns when they can send no more.
func (c *LinkClient) LeaveOpen(calls int, path string, size int64) {
	for range calls {
		body := &openBody{left: size, sent: &c.Sent, closed: c.T.Context().Done()}
		req, _ := http.NewRequestWithContext(c.T.Context(), "POST", c.server.URL(path), body)
		go c.client.Do(req)
	}
	time.Sleep(time.Minute)
}

// An openBody gives some bytes, and then waits.
type openBody struct {
	left   int64
	sent   *atomic.Int64
	closed <-chan struct{}
}

func (b *openBody) Read(p []byte) (int, error) {
	if b.left == 0 {
		<-b.closed
		return 0, io.ErrClosedPipe
	}
	n := min(int64(len(p)), b.left, 16<<10)
	b.left -= n
	b.sent.Add(n)
	return int(n), nil
}

// CountRoundTrips returns how long f takes, in units of LinkRoundTrip.
func CountRoundTrips(f func()) int {
	began := time.Now()
	f()
	return int(time.Since(began) / LinkRoundTrip)
}
