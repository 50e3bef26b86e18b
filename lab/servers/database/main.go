// Database stands in for one, behind the servers' /query: it sends back whatever
// it is sent.
package main

import (
	"log"
	"net"

	"github.com/briskhttp/brisk/lab/servers/work"
)

func main() {
	for l := work.Parse().Listen(); ; {
		c, err := l.Accept()
		if err != nil {
			log.Fatal(err)
		}
		go echo(c)
	}
}

// echo does without io.Copy, which would splice through a pipe.
func echo(c net.Conn) {
	defer c.Close()
	buf := make([]byte, 512)
	for {
		n, err := c.Read(buf)
		if err != nil {
			return
		}
		if _, err := c.Write(buf[:n]); err != nil {
			return
		}
	}
}
