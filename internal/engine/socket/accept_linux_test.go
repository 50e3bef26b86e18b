package socket

import (
	"net"
	"testing"
	"time"
)

func TestQueuedConnectionsAreLikeAcceptedOnes(t *testing.T) {
	for i, config := range []net.ListenConfig{{}, {KeepAlive: -1}, {KeepAlive: 77 * time.Second}, {}} {
		l, err := config.Listen(t.Context(), "tcp", []string{"127.0.0.1:0", "[::1]:0"}[i/3])
		if err != nil && i == 3 {
			t.Skip("there is no IPv6 loopback")
		}
		check(t, err)
		defer l.Close()
		var a Acceptor
		p, options, clients := startPoller(t), map[optionValues]int{}, map[string]bool{}
		take := func(d Descriptor) {
			defer d.Close()
			ends := d.RemoteAddr().String() + d.LocalAddr().String()
			if !clients[ends] {
				t.Fatalf("no client has the addresses %s", ends)
			}
			delete(clients, ends)
			values, _ := readOptions(d.fd)
			options[values]++
		}
		for round := 0; round < 3 || !a.inherited && round < 100; round++ {
			for range 4 {
				c, err := net.Dial("tcp", l.Addr().String())
				check(t, err)
				defer c.Close()
				clients[c.LocalAddr().String()+c.RemoteAddr().String()] = true
			}
			for len(clients) > 0 {
				nc, err := l.Accept()
				check(t, err)
				a.Learn(l, nc)
				d, _ := Duplicate(nc)
				nc.Close()
				take(d)
				a.AcceptWhileBusy(p, take)
			}
		}
		if len(options) != 1 || !a.inherited {
			t.Errorf("%+v: options %v, inherited: %v", config, options, a.inherited)
		}
	}
}
