package engine

import (
	"io"
	"sync"
)

// gatherSize is the payload of a full TLS record.
const gatherSize = 16 << 10

var gatherBuffers = sync.Pool{New: func() any { return new([gatherSize]byte) }}

// writeGathered stands in for writev: it copies just enough that no small part
// becomes a write, or a TLS record, of its own.
func writeGathered(w io.Writer, parts [][]byte) error {
	buf := gatherBuffers.Get().(*[gatherSize]byte)
	defer gatherBuffers.Put(buf)
	held := 0
	for _, part := range parts {
		for len(part) > 0 {
			var full []byte
			if held == 0 && len(part) >= gatherSize {
				n := len(part) - len(part)%gatherSize
				full, part = part[:n], part[n:]
			} else {
				n := copy(buf[held:], part)
				if held, part = held+n, part[n:]; held < gatherSize {
					break
				}
				full, held = buf[:], 0
			}
			if _, err := w.Write(full); err != nil {
				return err
			}
		}
	}
	if held == 0 {
		return nil
	}
	_, err := w.Write(buf[:held])
	return err
}

// writeThenCopy is SendFile by way of io.Copy, which uses sendfile itself when
// w is a *net.TCPConn.
func writeThenCopy(w io.Writer, head []byte, src *io.LimitedReader) (int64, error) {
	if len(head) > 0 {
		if _, err := w.Write(head); err != nil {
			return 0, err
		}
	}
	return io.Copy(w, src)
}
