package engine

import (
	"net"
	"testing"
	"time"

	"github.com/briskhttp/brisk/internal/testkit"
)

func TestQueuedConnectionsAreLikeAcceptedOnes(t *testing.T) {
	for i, config := range []net.ListenConfig{{}, {KeepAlive: -1}, {KeepAlive: 77 * time.Second}, {}} {
		l, err := config.Listen(t.Context(), "tcp", []string{"127.0.0.1:0", "[::1]:0"}[i/3])
		if err != nil && i == 3 {
			t.Skip("there is no IPv6 loopback")
		}
		e, engineErr := New(Sharded)
		if err != nil || engineErr != nil {
			t.Fatal(err, engineErr)
		}
		options := map[optionValues]int{}
		for round := 0; round < 3 || !e.acceptor.inherited && round < 100; round++ {
			clients := map[string]bool{}
			for range 4 {
				c, err := net.Dial("tcp", l.Addr().String())
				if err != nil {
					t.Fatal(err)
				}
				defer c.Close()
				clients[c.LocalAddr().String()+c.RemoteAddr().String()] = true
			}
			for len(clients) > 0 {
				e.Accept(l, nil, func(c Conn, _ net.Conn) Session {
					ends := c.RemoteAddr().String() + c.LocalAddr().String()
					if !clients[ends] {
						t.Fatalf("no client has the addresses %s", ends)
					}
					delete(clients, ends)
					values, _ := readOptions(c.(*pollConn).fd)
					options[values]++
					return &script{serve: func(Conn, bool) bool { return false }, closed: make(chan bool)}
				})
			}
		}
		if len(options) != 1 || !e.acceptor.inherited {
			t.Errorf("%+v: options %v, inherited: %v", config, options, e.acceptor.inherited)
		}
		l.Close()
		e.Stop()
		e.Each(func(c Conn) { c.Close() })
		testkit.Receive(t, e.Done(), "the engine to end")
	}
}
