// Database stands in for one, behind the servers' /query: it sends back whatever
// it is sent.
package main

import (
	"flag"
	"fmt"
	"log"
	"net"
)

func main() {
	port := flag.Int("port", 8081, "the port to listen on, on 127.0.0.1")
	flag.Parse()
	l, err := net.Listen("tcp4", fmt.Sprint("127.0.0.1:", *port))
	for err == nil {
		var c net.Conn
		if c, err = l.Accept(); err == nil {
			go echo(c)
		}
	}
	log.Fatal(err)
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
