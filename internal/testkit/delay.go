package testkit

import (
	"bytes"
	"net"
	"sync"
	"testing"
	"time"
)

// DelayTCP returns a loopback listener whose connections reach address over a
// link with the given round trip. The end of the test closes them all.
func DelayTCP(t testing.TB, address string, roundTrip time.Duration) net.Listener {
	t.Helper()
	front, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	Delay(t, front, func() (net.Conn, error) { return net.Dial("tcp", address) }, roundTrip)
	return front
}

// Delay relays each of front's connections to one that dial makes, and holds the
// bytes for half of roundTrip in each direction. It sets no limit on bandwidth.
// With in-memory connections it runs on the fake clock of testing/synctest.
func Delay(t testing.TB, front net.Listener, dial func() (net.Conn, error), roundTrip time.Duration) {
	var running sync.WaitGroup
	running.Go(func() {
		for {
			near, err := front.Accept()
			if err != nil {
				return
			}
			defer near.Close()
			far, err := dial()
			if err != nil {
				near.Close()
				continue
			}
			defer far.Close()
			running.Go(func() { forward(far, near, roundTrip/2) })
			running.Go(func() { forward(near, far, roundTrip/2) })
		}
	})
	t.Cleanup(func() {
		front.Close()
		running.Wait()
	})
}

// A packet is the result of one read, and when to pass it on.
type packet struct {
	data []byte
	due  time.Time
}

// maxPackets bounds what one direction of a link holds.
const maxPackets = 1 << 16

// forward copies src to dst with a delay, and then passes on the end of input.
func forward(dst, src net.Conn, delay time.Duration) {
	link := make(chan packet, maxPackets)
	go func() {
		defer close(link)
		buf := make([]byte, 64<<10)
		for {
			n, err := src.Read(buf)
			link <- packet{bytes.Clone(buf[:n]), time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	}()
	for p := range link {
		time.Sleep(time.Until(p.due))
		_, err := dst.Write(p.data)
		if err != nil {
			src.Close() // which ends the reader, and so this loop
		}
	}
	if half, ok := dst.(interface{ CloseWrite() error }); ok {
		half.CloseWrite()
	} else {
		dst.Close()
	}
}
