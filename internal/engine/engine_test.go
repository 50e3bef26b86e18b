package engine

import (
	"bytes"
	"io"
	"math/rand/v2"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

// A funcSession is a Session made of a function.
type funcSession struct {
	conn   Conn
	serve  func(c Conn, expired bool) bool
	closed chan bool
}

func (s *funcSession) Serve(expired bool) bool { return s.serve(s.conn, expired) }
func (s *funcSession) Closed()                 { close(s.closed) }

// forEachMode runs test with each engine. connect returns the client's end.
func forEachMode(t *testing.T, test func(t *testing.T, connect func(func(Conn, bool) bool) (*net.TCPConn, *funcSession))) {
	for name, mode := range map[string]Mode{"default": Sharded, "portable": Portable} {
		t.Run(name, func(t *testing.T) {
			e, err := New(mode)
			l, listenErr := net.Listen("tcp", "127.0.0.1:0")
			if err != nil || listenErr != nil {
				t.Fatal(err, listenErr)
			}
			defer l.Close()
			test(t, func(serve func(Conn, bool) bool) (*net.TCPConn, *funcSession) {
				client, err := net.Dial("tcp", l.Addr().String())
				if err != nil {
					t.Fatal(err)
				}
				t.Cleanup(func() { client.Close() })
				client.SetDeadline(time.Now().Add(testkit.Timeout))
				s := &funcSession{serve: serve, closed: make(chan bool)}
				if err := e.Accept(l, nil, func(c Conn, _ net.Conn) Session { s.conn = c; return s }); err != nil {
					t.Fatal(err)
				}
				return client.(*net.TCPConn), s
			})
			e.Stop()
			e.Each(func(c Conn) { c.Close() })
			testkit.Receive(t, e.Done(), "the engine to end")
		})
	}
}

// randomData is made once, because that is slow under emulation and the race detector.
var randomData = sync.OnceValue(func() []byte {
	data := make([]byte, 9<<20)
	rand.NewChaCha8([32]byte{}).Read(data)
	return data
})

// randomBytes returns n bytes, which the caller must not change.
func randomBytes(rng *rand.Rand, n int) []byte {
	data := randomData()
	start := rng.IntN(len(data) - n)
	return data[start : start+n]
}

// Reads of every size, a close that comes with the last bytes, and full
// sockets must lose no byte and no wake-up.
func TestEchoLosesNothing(t *testing.T) {
	forEachMode(t, func(t *testing.T, connect func(func(Conn, bool) bool) (*net.TCPConn, *funcSession)) {
		var group sync.WaitGroup
		for seed := range uint64(24) {
			rng := rand.New(rand.NewPCG(seed, 0))
			sent := randomBytes(rng, 1<<seed)
			client, _ := connect(func(c Conn, _ bool) bool {
				buf := make([]byte, 1+rng.IntN(9000))
				n, err := c.Poll(buf)
				if n == 0 && err == nil && rng.IntN(4) == 0 {
					n, err = c.Read(buf)
				}
				cut := rng.IntN(n + 1)
				return c.WriteParts([][]byte{nil, buf[:cut], nil, buf[cut:n]}) == nil && err == nil
			})
			group.Go(func() {
				client.Write(sent)
				client.CloseWrite()
			})
			group.Go(func() {
				if got, err := io.ReadAll(client); err != nil || !bytes.Equal(got, sent) {
					t.Errorf("seed %d: got %d of %d bytes, %v", seed, len(got), len(sent), err)
				}
			})
		}
		group.Wait()
	})
}

func TestWakeDoesNotExtendTheIdleTimeout(t *testing.T) {
	forEachMode(t, func(t *testing.T, connect func(func(Conn, bool) bool) (*net.TCPConn, *funcSession)) {
		const timeout = 50 * time.Millisecond
		turns, start := 0, time.Now()
		_, s := connect(func(c Conn, expired bool) bool {
			turns++
			if turns == 1 {
				c.SetIdleTimeout(timeout)
			}
			c.Poll(make([]byte, 1))
			return !expired
		})
		testkit.Eventually(t, "the timeout", func() bool {
			s.conn.Wake()
			select {
			case <-s.closed:
				return true
			default:
				return false
			}
		})
		if time.Since(start) < timeout || turns < 2 {
			t.Errorf("closed after %v and %d turns", time.Since(start), turns)
		}
	})
}

type taskFunc func()

func (f taskFunc) Run() { f() }

func TestTasksMayWaitForEachOther(t *testing.T) {
	forEachMode(t, func(t *testing.T, connect func(func(Conn, bool) bool) (*net.TCPConn, *funcSession)) {
		const tasks = 300
		_, s := connect(func(c Conn, _ bool) bool { _, err := c.Poll(make([]byte, 1)); return err == nil })
		var arrived sync.WaitGroup
		arrived.Add(tasks)
		done := make(chan bool, tasks)
		for range tasks {
			s.conn.Go(taskFunc(func() { arrived.Done(); arrived.Wait(); done <- true }))
		}
		for range tasks {
			testkit.Receive(t, done, "a task")
		}
	})
}

func TestCloseEndsBlockedIO(t *testing.T) {
	forEachMode(t, func(t *testing.T, connect func(func(Conn, bool) bool) (*net.TCPConn, *funcSession)) {
		failed := make(chan error, 2)
		client, s := connect(func(c Conn, _ bool) bool {
			go func() { _, err := c.Write(make([]byte, 64<<20)); failed <- err }()
			_, err := io.Copy(io.Discard, struct{ io.Reader }{c})
			failed <- err
			return false
		})
		client.Write([]byte("x"))
		client.Read(make([]byte, 1))
		s.conn.Close()
		read, write := testkit.Receive(t, failed, "a failure"), testkit.Receive(t, failed, "another")
		if read == nil && write == nil {
			t.Error("I/O on a closed connection succeeded")
		}
		testkit.Receive(t, s.closed, "Closed")
	})
}

type recorder struct {
	bytes.Buffer
	writes int
}

func (r *recorder) Write(p []byte) (int, error) { r.writes++; return r.Buffer.Write(p) }

func TestGatheredWritesAreFewAndInOrder(t *testing.T) {
	rng := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var parts [][]byte
		for range rng.IntN(5) {
			parts = append(parts, randomBytes(rng, rng.IntN(1<<rng.IntN(17))))
		}
		var r recorder
		want := bytes.Join(parts, nil)
		writeGathered(&r, parts)
		if !bytes.Equal(r.Bytes(), want) || r.writes > (len(want)+gatherSize-1)/gatherSize {
			t.Fatalf("%d bytes became %d in %d writes", len(want), r.Len(), r.writes)
		}
	}
}

// Deferred writes must go out in order whether the other turns are quick, block
// or close, and whether or not the socket has room.
func TestDeferredWritesAllArriveInOrder(t *testing.T) {
	forEachMode(t, func(t *testing.T, connect func(func(Conn, bool) bool) (*net.TCPConn, *funcSession)) {
		const pieces = 1500
		var group sync.WaitGroup
		release := make(chan bool)
		defer close(release)
		for seed := range uint64(20) {
			rng := rand.New(rand.NewPCG(seed, 0))
			sent, turn := randomBytes(rng, pieces*(1+int(seed%4)*1500)), 0
			stuck, _ := connect(func(Conn, bool) bool { return <-release })
			client, _ := connect(func(c Conn, _ bool) bool {
				if n, _ := c.Poll(make([]byte, 8)); n == 0 && turn == 0 {
					return true
				}
				size := len(sent) / pieces
				c.WriteDeferred(sent[turn*size:][:size])
				turn++
				if turn == pieces && seed%2 == 0 {
					c.CloseWrite()
				}
				c.Wake()
				return turn < pieces
			})
			group.Go(func() {
				client.Write([]byte{1})
				stuck.Write([]byte{1})
				// Some clients are slow to read, so that their sockets fill.
				time.Sleep(time.Duration(seed%5) * 20 * time.Millisecond)
				got := make([]byte, len(sent))
				if n, err := io.ReadFull(client, got); err != nil || !bytes.Equal(got, sent) {
					t.Errorf("seed %d: %d of %d bytes: %v", seed, n, len(sent), err)
				}
			})
		}
		group.Wait()
	})
}
