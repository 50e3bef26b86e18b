package fairness

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"
)

// This file has the HTTP/1 loads that must choose when each byte is sent.

// A rawConn is an HTTP/1.1 connection whose requests are written as text.
type rawConn struct {
	net.Conn
	in      *bufio.Reader
	release func() bool
}

// dialRaw opens a connection that the end of ctx closes.
func (d *Driver) dialRaw(ctx context.Context) (*rawConn, error) {
	c, err := new(net.Dialer).DialContext(ctx, "tcp", d.plan.URL.Host)
	if err != nil {
		return nil, err
	}
	return &rawConn{Conn: c, in: bufio.NewReader(c), release: context.AfterFunc(ctx, func() { c.Close() })}, nil
}

func (c *rawConn) send(request []byte) error {
	_, err := c.Write(request)
	return err
}

// receive reads a response that is a number.
func (c *rawConn) receive() (int64, error) { return numberIn(onlyOK(http.ReadResponse(c.in, nil))) }

func rawGet(path string) []byte {
	return fmt.Appendf(nil, "GET %s HTTP/1.1\r\nHost: localhost\r\n\r\n", path)
}

// dialRaws opens n connections, or none.
func (d *Driver) dialRaws(ctx context.Context, n int) (conns []*rawConn, err error) {
	for range n {
		c, err := d.dialRaw(ctx)
		if err != nil {
			closeRaws(conns)
			return nil, err
		}
		conns = append(conns, c)
	}
	return conns, nil
}

func closeRaws(conns []*rawConn) {
	for _, c := range conns {
		c.release()
		c.Close()
	}
}

// together makes two requests ready at once by sending them while a third holds
// the only processor. Servers differ in which they run first, so it sends them
// in both orders, and goes on until it has timed one.
func (d *Driver) together(ctx context.Context, t *turn) error {
	conns, err := d.dialRaws(ctx, 3)
	if err != nil {
		return err
	}
	defer closeRaws(conns)
	gate := conns[2]
	for i, start := 0, time.Now(); t.result.Requests == 0 || time.Since(start) < t.length; i++ {
		if err := gate.send(rawGet(computeFor(slowOfPair))); err != nil {
			return err
		}
		time.Sleep(slowOfPair / 3)
		if err := t.sendPair(conns[0], conns[1], i%2 == 0); err != nil {
			return err
		}
		if _, err := gate.receive(); err != nil {
			return err
		}
	}
	return nil
}

// togetherRarely shows the server no slow handler before a pair, so it cannot
// use a gate. It relies on two writes taking less time than a server takes to wake.
func (d *Driver) togetherRarely(ctx context.Context, t *turn) error {
	conns, err := d.dialRaws(ctx, 2)
	if err != nil {
		return err
	}
	defer closeRaws(conns)
	for i := 0; t.result.Requests == 0 || i < 2; i++ {
		for start := time.Now(); time.Since(start) < t.length/2; time.Sleep(ms) {
			for _, c := range conns {
				sendErr := c.send(rawGet(computeFor(0)))
				_, err := c.receive()
				err = errors.Join(sendErr, err)
				if err != nil {
					return err
				}
			}
		}
		if err := t.sendPair(conns[0], conns[1], i%2 == 0); err != nil {
			return err
		}
	}
	return nil
}

const slowOfPair = 3 * ms

// sendPair sends a quick request and a slow one, and times the quick response if
// its handler was the first to run.
func (t *turn) sendPair(quick, slow *rawConn, quickFirst bool) error {
	requests := map[*rawConn][]byte{quick: rawGet(computeFor(0)), slow: rawGet(computeFor(slowOfPair))}
	first, second := quick, slow
	if !quickFirst {
		first, second = slow, quick
	}
	sendErr := errors.Join(first.send(requests[first]), second.send(requests[second]))
	quickDone, quickErr := quick.receive()
	wait := since(quickDone)
	slowDone, slowErr := slow.receive()
	if err := errors.Join(sendErr, quickErr, slowErr); err != nil {
		return err
	}
	if quickDone < slowDone {
		t.timed(wait, nil)
	}
	return nil
}

func stalledUploads(d time.Duration) int { return int(5 * d / ms) }

// stalled measures the server once it has read all that the uploads have sent.
// It compares that with the server before its first turn, so that memory kept
// from one turn to the next still counts.
func (d *Driver) stalled(ctx context.Context, t *turn) (err error) {
	const chunk, chunks = 20 << 10, 10
	if err := d.connectProber(ctx); err != nil {
		return err
	}
	if d.idleLive == 0 {
		d.idleLive, err = d.call(ctx, &d.control, Live, nil)
		if err != nil {
			return err
		}
	}
	received, err := d.call(ctx, &d.control, Received, nil)
	if err != nil {
		return err
	}

	start := []byte("POST " + Upload + " HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n" +
		strings.Repeat(fmt.Sprintf("%x\r\n%s\r\n", chunk, strings.Repeat("u", chunk)), chunks))
	uploads, err := d.dialRaws(ctx, stalledUploads(t.length))
	if err != nil {
		return err
	}
	defer closeRaws(uploads)
	for _, c := range uploads {
		if err := c.send(start); err != nil {
			return err
		}
	}
	if err := d.awaitReceived(ctx, received+int64(len(uploads))*chunk*chunks); err != nil {
		return err
	}

	if err := d.probe(ctx, t); err != nil {
		return err
	}
	live, err := d.call(ctx, &d.control, Live, nil)
	if err != nil {
		return err
	}
	t.LiveEach = (live - d.idleLive) / int64(len(uploads))

	for _, c := range uploads {
		sendErr := c.send([]byte("0\r\n\r\n"))
		length, err := c.receive()
		t.other(checkLength(length, chunk*chunks, errors.Join(sendErr, err)))
	}
	return nil
}

func (d *Driver) awaitReceived(ctx context.Context, total int64) error {
	for {
		received, err := d.call(ctx, &d.control, Received, nil)
		if err != nil || received >= total {
			return err
		}
		time.Sleep(5 * ms)
	}
}
