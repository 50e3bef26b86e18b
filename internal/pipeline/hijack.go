package pipeline

import (
	"bufio"
	"io"
	"net"
)

// Hijack implements [message.Stream].
func (p *Pipeline) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	if err := p.out.flush(); err != nil {
		return nil, nil, err
	}
	nc, ahead, err := p.sock.Detach()
	if err != nil {
		return nil, nil, err
	}
	p.out.deadlines.init() // Detach has cleared them, and the next are the new owner's
	p.outcome = Hijacked
	// What has been read must show as Buffered: callers take that much and
	// then drop the reader for the connection.
	early := append(p.Unread(), ahead...)
	r := bufio.NewReaderSize(&prefixedReader{early, nc}, max(len(early), minRead))
	r.Peek(len(early))
	return nc, bufio.NewReadWriter(r, bufio.NewWriter(nc)), nil
}

// A prefixedReader reads early and then rest. Unlike io.MultiReader, it tries rest again
// after io.EOF.
type prefixedReader struct {
	early []byte
	rest  io.Reader
}

func (r *prefixedReader) Read(p []byte) (int, error) {
	if len(r.early) == 0 {
		return r.rest.Read(p)
	}
	n := copy(p, r.early)
	r.early = r.early[n:]
	return n, nil
}
