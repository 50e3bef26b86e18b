package engine

import (
	"io"
	"sync"
)

// gatherSize is the payload of a full TLS record.
const gatherSize = 16 << 10

var gatherBuffers = sync.Pool{New: func() any { return new([gatherSize]byte) }}

// writeGathered replaces writev for a writer that has none. It copies just enough
// that no small part becomes a write, or a TLS record, of its own.
func writeGathered(w io.Writer, parts [][]byte) error {
	buf := gatherBuffers.Get().(*[gatherSize]byte)
	defer gatherBuffers.Put(buf)
	buffered := 0
	for _, part := range parts {
		for len(part) > 0 {
			var full []byte
			if buffered == 0 && len(part) >= gatherSize {
				n := len(part) - len(part)%gatherSize
				full, part = part[:n], part[n:]
			} else {
				n := copy(buf[buffered:], part)
				buffered, part = buffered+n, part[n:]
				if buffered < gatherSize {
					break
				}
				full, buffered = buf[:], 0
			}
			if _, err := w.Write(full); err != nil {
				return err
			}
		}
	}
	if buffered == 0 {
		return nil
	}
	_, err := w.Write(buf[:buffered])
	return err
}

// writeThenCopy is SendFile by way of io.Copy, which uses sendfile itself when
// w is a *net.TCPConn.
func writeThenCopy(w io.Writer, header []byte, src *io.LimitedReader) (int64, error) {
	if len(header) > 0 {
		if _, err := w.Write(header); err != nil {
			return 0, err
		}
	}
	return io.Copy(w, src)
}
