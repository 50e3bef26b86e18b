package exchange

import (
	"bufio"
	"net"
	"net/http"
)

func (x *Exchange) hijack() (nc net.Conn, rw *bufio.ReadWriter, err error) {
	if x.out.hijacked {
		return nil, nil, http.ErrHijacked
	}
	if !x.hosted() && x.parsed.Major == 2 && !x.parsed.Is("PRI") {
		return nil, nil, http.ErrNotSupported
	}
	if x.out.begun {
		x.out.res.Duplex = true // what follows the header is the new owner's
		if err := x.flush(); err != nil {
			return nil, nil, err
		}
	}
	x.out.hijacked = true
	if x.reading {
		x.stream.SetReadDeadline(pastDeadline)
	}
	stream := x.stream
	x.unlocked(&x.writing, func() {
		x.mu.Lock()
		for x.reading {
			x.ioDone.Wait()
		}
		x.mu.Unlock()
		nc, rw, err = stream.Hijack()
	})
	x.out.hijacked = err == nil
	if err == nil {
		x.unlocked(&x.writing, x.conn.Hijacked)
	}
	return nc, rw, err
}
