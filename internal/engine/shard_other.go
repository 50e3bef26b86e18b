//go:build !linux

package engine

import (
	"crypto/tls"
	"net"
)

// Only Linux has shards. Elsewhere every connection is portable.
type shardSet struct{}

func (*shardSet) start(*Engine) error             { return nil }
func (*shardSet) stop()                           {}
func (*shardSet) appendConns(conns []Conn) []Conn { return conns }
func (*shardSet) len() int                        { return 0 }

func (*shardSet) adopt(net.Listener, net.Conn, *tls.Config, func(Conn, net.Conn) Session) bool {
	return false
}

// Adopt returns nil: only Linux has a poller.
func Adopt(net.Conn) Outbound { return nil }
