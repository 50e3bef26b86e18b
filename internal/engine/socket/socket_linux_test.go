package socket

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/nettest"

	"github.com/briskhttp/brisk/internal/engine/poller"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func startPoller(t *testing.T) *poller.Poller {
	p, err := poller.New(func() {})
	check(t, err)
	t.Cleanup(p.Close)
	return p
}

// connect returns the two ends of a TCP connection.
func connect(t *testing.T, p *poller.Poller) (*Socket, *Socket) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer l.Close()
	open := func(nc net.Conn, err error) *Socket {
		check(t, err)
		defer nc.Close()
		s := new(Socket)
		d, _ := Duplicate(nc)
		check(t, s.Open(d, p, s))
		t.Cleanup(func() { s.Close() })
		return s
	}
	return open(net.Dial("tcp", l.Addr().String())), open(l.Accept())
}

func TestASocketIsANetConn(t *testing.T) {
	p := startPoller(t)
	nettest.TestConn(t, func() (net.Conn, net.Conn, func(), error) {
		a, b := connect(t, p)
		return a, b, func() { a.Close(); b.Close() }, nil
	})
}

func TestADeadlineAllocatesNothingUntilACallWaits(t *testing.T) {
	a, b := connect(t, startPoller(t))
	buf := make([]byte, 1)
	allocs := testing.AllocsPerRun(100, func() {
		a.SetDeadline(time.Now().Add(time.Minute))
		a.Write(buf)
		a.AssumeInput()
		a.TryRead(buf)
	})
	if allocs > 0 {
		t.Errorf("%v allocations", allocs)
	}
	b.SetWriteDeadline(time.Now().Add(-time.Second))
	if _, err := b.Write(buf); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a write after its deadline: %v", err)
	}
	if n := b.Offer(buf); n != 1 {
		t.Errorf("Offer sent %d bytes", n)
	}
}

func TestThePeerSeesHowItEnded(t *testing.T) {
	p := startPoller(t)
	for name, test := range map[string]struct {
		end     func(*Socket)
		orderly bool
	}{
		"CloseWrite": {func(s *Socket) { s.CloseWrite() }, true},
		"Shutdown":   {(*Socket).Shutdown, true},
		"Reset":      {func(s *Socket) { s.Reset(); s.Close() }, false},
	} {
		a, b := connect(t, p)
		hungUp := make(chan bool, 2)
		b.NotifyHangup(func() { hungUp <- true })
		test.end(a)
		testkit.Receive(t, hungUp, "the hang-up")
		b.NotifyHangup(func() { hungUp <- true })
		_, err := b.Read(make([]byte, 1))
		if (err == io.EOF) != test.orderly || err == nil || b.Present() || len(hungUp) != 1 {
			t.Errorf("%s: read %v; present %v; %d late notices", name, err, b.Present(), len(hungUp))
		}
	}
}

func TestDetachKeepsTheConnection(t *testing.T) {
	a, b := connect(t, startPoller(t))
	b.Write([]byte("early"))
	nc, err := a.Detach()
	check(t, err)
	defer nc.Close()
	a.Shutdown()
	if err := a.Close(); err != net.ErrClosed {
		t.Errorf("Close returned %v", err)
	}
	b.Write([]byte(" and late"))
	b.CloseWrite()
	if got, err := io.ReadAll(nc.(*net.TCPConn)); string(got) != "early and late" || err != nil {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestReadDoesNotWaitForThePollerWhileInputIsThere(t *testing.T) {
	stuck, release := make(chan bool, 1), make(chan bool)
	var block atomic.Bool
	p, err := poller.New(func() {
		if block.CompareAndSwap(true, false) {
			stuck <- true
			<-release
		}
	})
	check(t, err)
	t.Cleanup(p.Close)
	defer close(release)
	sender, receiver := connect(t, p)
	const size = 4 * maxConsecutiveReads
	block.Store(true)
	_, err = sender.Write(make([]byte, size))
	check(t, err)
	testkit.Receive(t, stuck, "the poller")
	receiver.AssumeInput()
	receiver.SetReadDeadline(time.Now().Add(testkit.Timeout))
	for range size {
		_, err = receiver.Read(make([]byte, 1))
		check(t, err)
	}
}
