package work

import (
	"fmt"
	"io"
	"log"
	"net"
)

// queryRow is what /query sends to the database, gets back, and answers with.
const queryRow = "one row from the database"

// QueryRoute returns /query, whose handler makes one round trip to the program
// in servers/database on a loopback port, over connections that it keeps. If
// that fails the server ends, so that no wrong response is ever timed.
func QueryRoute(port int) *Route {
	const mostIdle = 256
	db := &database{address: fmt.Sprint("127.0.0.1:", port), idle: make(chan net.Conn, mostIdle)}
	return &Route{Path: "/query", Type: TextType, Bodies: [][]byte{[]byte(queryRow)}, Fetch: func() []byte {
		row, err := db.query()
		if err != nil {
			log.Fatal("the database: ", err)
		}
		return row
	}}
}

type database struct {
	address string
	idle    chan net.Conn
}

func (db *database) query() (row []byte, err error) {
	var c net.Conn
	select {
	case c = <-db.idle:
	default:
		c, err = net.Dial("tcp4", db.address)
		if err != nil {
			return nil, err
		}
	}
	row = []byte(queryRow)
	_, err = c.Write(row)
	if err == nil {
		_, err = io.ReadFull(c, row)
	}
	if err != nil {
		c.Close()
		return nil, err
	}
	select {
	case db.idle <- c:
	default:
		c.Close()
	}
	return row, nil
}
