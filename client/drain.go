package client

import (
	"io"
	"net/http"
	"time"

	"github.com/briskhttp/brisk/internal/buffer"
)

// When a body from RoundTrip is closed early, the rest is read in the background to
// keep the connection. The bounds are those of http.Transport in Go 1.27.
const (
	maxDrainBytes = 256 << 10
	maxDrainTime  = 50 * time.Millisecond
)

func (cn *conn) worthDraining() bool {
	return !cn.closing && !cn.uploading && cn.decoder.Remaining() <= maxDrainBytes
}

// drain discards the rest of the body, and then returns the connection to the pool
// or closes it. It owns the connection meanwhile. idleCloses is the pool's count
// from when the body was closed.
func (cn *conn) drain(idleCloses uint32) {
	timer := time.AfterFunc(maxDrainTime, func() { cn.abort(http.ErrBodyReadAfterClose, nil) })
	buf := buffer.GetScratch()
	defer buf.Free()
	var err error
	for total := 0; err == nil && total <= maxDrainBytes; {
		var n int
		n, err = cn.readBody(buf[:])
		total += n
	}
	inTime := timer.Stop()
	if !inTime || err != io.EOF {
		cn.close(nil)
		return
	}
	c, p := cn.client, cn.pool
	cn.finish()
	if p.idleCloses.Load() != idleCloses {
		// CloseIdleConnections ran during the drain. To its caller the connection was idle.
		c.closeIdle(p, func(other *conn) bool { return other == cn })
	}
}
