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

func TestABatchThatWasHeldUpBringsCaution(t *testing.T) {
	var b batch[int]
	stream := func(at instant) (promising, due bool) {
		for range minStreak + 1 {
			b.note(at, jobGap)
		}
		b.add(1, at)
		return b.promising(at), b.due(at)
	}
	at := instant(time.Hour)
	for _, step := range []struct {
		pause, held instant
		waits       bool
	}{{0, harmfulDelay, true}, {0, harmfulDelay + 1, true}, {0, 0, false}, {caution - 1, 0, false}, {1, 0, true}} {
		at += step.pause
		if promising, due := stream(at); promising != step.waits || due == step.waits || !b.due(at+maxDelay+1) {
			t.Fatalf("%+v: promising is %v, and due %v", step, promising, due)
		}
		if at += step.held; len(b.take(nil, at)) != 1 || b.due(at) {
			t.Fatalf("%+v: the batch was not emptied", step)
		}
	}
}

func TestALoneEventIsNoStream(t *testing.T) {
	var b batch[int]
	for i := range instant(100) {
		if b.note(i*(callGap+1), callGap); b.promising(b.last) {
			t.Fatalf("event %d would wait", i)
		}
	}
}

func outboundPair(t *testing.T) (*outboundConn, *net.TCPConn) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	nc, err := net.Dial("tcp", l.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	nc.(*net.TCPConn).SetWriteBuffer(16 << 10)
	peer, err := l.Accept()
	if err != nil {
		t.Fatal(err)
	}
	c := Adopt(nc).(*outboundConn)
	c.SetDeadline(time.Now().Add(testkit.Patience))
	peer.SetDeadline(time.Now().Add(testkit.Patience))
	t.Cleanup(func() { c.Close(); peer.Close() })
	return c, peer.(*net.TCPConn)
}

// writeInStream makes the write as it is made in a busy program, however slow this one is.
func writeInStream(c *outboundConn, p []byte) error {
	d := &c.shard.dispatch
	d.mu.Lock()
	d.streak, d.cautiousUntil = maxRun, 0
	d.mu.Unlock()
	c.AllowDelay()
	_, err := c.Write(p)
	return err
}

// Delayed and plain writes must arrive whole and in order, whether or not the
// socket has room, while other connections close with a letter unsent.
func TestDelayedWritesLoseNothing(t *testing.T) {
	var group sync.WaitGroup
	for seed := range uint64(24) {
		rng := rand.New(rand.NewPCG(seed, 0))
		c, peer := outboundPair(t)
		sent, closes := noise(rng, 400<<10), seed%4 == 0
		group.Go(func() {
			for rest := sent; len(rest) > 0; {
				piece := bytes.Clone(rest[:min(len(rest), 1+rng.IntN(maxLetter+500))])
				var err error
				if rest = rest[len(piece):]; rng.IntN(8) > 0 {
					err = writeInStream(c, piece)
				} else {
					_, err = c.Write(piece)
				}
				if clear(piece); err != nil {
					t.Errorf("seed %d: %v", seed, err)
					return
				}
			}
			if closes {
				c.Close()
			}
		})
		group.Go(func() {
			time.Sleep(time.Duration(seed%3) * 30 * time.Millisecond)
			got := make([]byte, len(sent))
			n, err := io.ReadFull(peer, got)
			if !bytes.Equal(got[:n], sent[:n]) || err != nil && (!closes || len(sent)-n > maxLetter) {
				t.Errorf("seed %d: %d of %d bytes: %v", seed, n, len(sent), err)
			}
		})
	}
	group.Wait()
}

func TestADelayedWriteThatFailsEndsTheWaitForAReply(t *testing.T) {
	c, _ := outboundPair(t)
	c.CloseWrite()
	if err := writeInStream(c, []byte("request")); err != nil {
		t.Fatalf("the write was not delayed: %v", err)
	}
	if _, err := c.Read(make([]byte, 1)); err != io.EOF {
		t.Errorf("Read returned %v", err)
	}
}
