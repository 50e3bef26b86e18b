package fairness

import (
	"bytes"
	"net"
	"time"
)

// mostInFlight bounds the reads that one direction of a delayed connection holds.
const mostInFlight = 4096

// delayed returns a connection whose bytes take oneWay to reach c's peer, and as
// long to come back, at any rate. Closing it closes c, and ends its goroutines.
func delayed(c net.Conn, oneWay time.Duration) net.Conn {
	near, far := net.Pipe()
	go carry(c, far, oneWay)
	go carry(far, c, oneWay)
	return near
}

// carry copies src to dst with a delay, and closes dst after the last byte.
func carry(dst, src net.Conn, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan packet, mostInFlight)
	go func() {
		defer close(inFlight)
		buf := make([]byte, 64<<10)
		for {
			n, err := src.Read(buf)
			if n > 0 {
				inFlight <- packet{bytes.Clone(buf[:n]), time.Now().Add(delay)}
			}
			if err != nil {
				return
			}
		}
	}()
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		dst.Write(p.data) // the other direction's read meets any failure
	}
	dst.Close()
}
