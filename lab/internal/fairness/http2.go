package fairness

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/briskhttp/brisk/lab/internal/burn"
)

// This file has the HTTP/2 loads. Go's own client sends them in clear text,
// through an http.ClientConn: an http.Transport would hide a killed connection
// or a refused stream by trying again.

// roundTrip is the delay of the distant client.
const roundTrip = 40 * ms

// dialHTTP2 opens a connection with the given round trip, and makes one request
// on it, so that the server's settings have arrived.
func (d *Driver) dialHTTP2(ctx context.Context, roundTrip time.Duration) (*http.ClientConn, error) {
	transport := &http.Transport{Protocols: new(http.Protocols)}
	transport.Protocols.SetUnencryptedHTTP2(true)
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		c, err := new(net.Dialer).DialContext(ctx, network, address)
		if err != nil || roundTrip == 0 {
			return c, err
		}
		return delayed(c, roundTrip/2), nil
	}
	conn, err := transport.NewClientConn(ctx, "http", d.plan.URL.Host)
	if err != nil {
		return nil, err
	}
	if err := d.ping(ctx, conn); err != nil {
		conn.Close()
		return nil, err
	}
	return conn, nil
}

// sharedConn returns the connection that the turns share, as a long-lived
// client's calls do. It is replaced only after a turn that had a failure.
func (d *Driver) sharedConn(ctx context.Context) (_ *http.ClientConn, err error) {
	if d.shared == nil {
		d.shared, err = d.dialHTTP2(ctx, 0)
	}
	return d.shared, err
}

func (d *Driver) ping(ctx context.Context, conn *http.ClientConn) error {
	res, err := d.open(ctx, conn, ping, nil)
	if err != nil {
		return err
	}
	defer res.Body.Close()
	_, err = io.Copy(io.Discard, res.Body)
	return err
}

// every starts f on a goroutine at each tick. stop ends that, and waits for them.
func every(interval time.Duration, f func()) (stop func()) {
	var running sync.WaitGroup
	stopped := make(chan struct{})
	running.Go(func() {
		for tick := time.Tick(interval); ; {
			select {
			case <-tick:
				running.Go(f)
			case <-stopped:
				return
			}
		}
	})
	return func() {
		close(stopped)
		running.Wait()
	}
}

// probeHTTP2 times trivial requests on conn until stop is called.
func (d *Driver) probeHTTP2(ctx context.Context, t *turn, conn *http.ClientConn, interval time.Duration) (stop func()) {
	return every(interval, func() {
		sent := time.Now()
		err := d.ping(ctx, conn)
		t.timed(time.Since(sent), err)
	})
}

// atOnce calls f on n goroutines, and waits for them.
func atOnce(n int, f func(i int)) {
	var running sync.WaitGroup
	for i := range n {
		running.Go(func() { f(i) })
	}
	running.Wait()
}

func burstSize(d time.Duration) int { return int(d / (5 * ms)) }

// burst asks for responses with no body. That is net/http's best case: it sends a
// body only after the handler's goroutine has queued for a processor again.
func (d *Driver) burst(ctx context.Context, t *turn) error {
	conn, err := d.sharedConn(ctx)
	if err != nil {
		return err
	}
	path := with(BareCompute, burn.Steps(5*ms))
	atOnce(burstSize(t.length), func(int) {
		res, err := d.open(ctx, conn, path, nil)
		if err != nil {
			t.fail(err)
			return
		}
		defer res.Body.Close()
		finished, err := strconv.ParseInt(res.Header.Get(FinishedField), 10, 64)
		t.timed(since(finished), err)
	})
	return nil
}

func lateResponses(d time.Duration) int { return int(d / (20 * ms)) }

func (d *Driver) lateReaders(ctx context.Context, t *turn) error {
	conn, err := d.sharedConn(ctx)
	if err != nil {
		return err
	}
	stop := d.probeHTTP2(ctx, t, conn, 5*ms)
	defer stop()
	responses := make([]*http.Response, lateResponses(t.length))
	atOnce(len(responses), func(i int) {
		var err error
		responses[i], err = d.open(ctx, conn, Download, nil)
		t.fail(err)
	})
	time.Sleep(t.length / 2)
	for _, res := range responses {
		if res != nil {
			t.other(readDownload(res.Body))
		}
	}
	return nil
}

func readDownload(body io.ReadCloser) error {
	defer body.Close()
	// The wrapper hides Discard's ReadFrom, which would read into a buffer of its own.
	n, err := io.CopyBuffer(struct{ io.Writer }{io.Discard}, body, make([]byte, 4<<10))
	return checkLength(n, DownloadSize, err)
}

func (d *Driver) cancels(ctx context.Context, t *turn) error {
	conn, err := d.sharedConn(ctx)
	if err != nil {
		return err
	}
	stopProbes := d.probeHTTP2(ctx, t, conn, 19*ms) // out of step with the cancels
	defer stopProbes()
	stopCancels := every(5*ms, func() {
		atOnce(7, func(int) { t.other(d.cancelEarly(ctx, conn)) })
	})
	defer stopCancels()
	_, err = d.call(ctx, conn, with(Wait, int64(t.length)), nil)
	return err
}

// cancelEarly cancels a call as soon as it has been sent.
func (d *Driver) cancelEarly(ctx context.Context, conn *http.ClientConn) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(httptrace.WroteRequestInfo) { cancel() }})
	_, err := d.call(ctx, conn, with(Wait, int64(patience)), nil)
	if errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func overrun(d time.Duration) time.Duration { return d }

// timedOut fills both servers' default limit of 250 streams with handlers
// whose clients have left.
func (d *Driver) timedOut(ctx context.Context, t *turn) error {
	const timeout = 100 * ms
	conn, err := d.sharedConn(ctx)
	if err != nil {
		return err
	}
	sleep := timeout + overrun(t.length)
	handlersDone := time.After(sleep + headStart)
	impatient, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	atOnce(250, func(int) {
		_, err := d.call(impatient, conn, with(Sleep, int64(sleep)), nil)
		if errors.Is(err, context.DeadlineExceeded) {
			err = nil
		}
		t.other(err)
	})
	text := strings.Repeat("u", 1000)
	atOnce(50, func(int) {
		sent := time.Now()
		// The wrapper hides the length, so the body is streamed and cannot be sent again.
		n, err := d.call(ctx, conn, Upload, struct{ io.Reader }{strings.NewReader(text)})
		t.timed(time.Since(sent), checkLength(n, int64(len(text)), err))
	})
	<-handlersDone
	return nil
}

func largeUploadKiB(d time.Duration) int { return int((8 << 10) * d / (400 * ms)) }

func (d *Driver) largeUpload(ctx context.Context, t *turn) error {
	conn, err := d.dialHTTP2(ctx, roundTrip)
	if err != nil {
		return err
	}
	defer conn.Close()
	// Each idle stream has carried some data, so a server may have widened its window.
	const sentBeforeIdle = 48 << 10
	var idle sync.WaitGroup
	defer idle.Wait()
	for range 4 {
		rest, end := io.Pipe()
		defer end.Close()
		idle.Go(func() {
			n, err := d.call(ctx, conn, Upload, io.MultiReader(bytes.NewReader(make([]byte, sentBeforeIdle)), rest))
			t.fail(checkLength(n, sentBeforeIdle, err))
		})
	}
	time.Sleep(roundTrip + headStart)
	d.upload(ctx, t, conn, largeUploadKiB(t.length)<<10)
	return nil
}

// smallUploads never reuses a connection, whose windows may have grown.
func (d *Driver) smallUploads(ctx context.Context, t *turn) error {
	for start := time.Now(); time.Since(start) < t.length; {
		conn, err := d.dialHTTP2(ctx, roundTrip)
		if err != nil {
			return err
		}
		d.upload(ctx, t, conn, 100<<10)
		conn.Close()
	}
	return nil
}

func (d *Driver) upload(ctx context.Context, t *turn, conn *http.ClientConn, size int) {
	body := bytes.NewReader(make([]byte, size))
	sent := time.Now()
	n, err := d.call(ctx, conn, Upload, body)
	t.timed(time.Since(sent), checkLength(n, int64(size), err))
}
