//go:build !linux

package engine

import (
	"crypto/tls"
	"net"
)

// Only Linux has shards. Elsewhere an engine has none, and every connection is
// portable.
type shard struct{}

func (*Engine) startShards() error { return nil }

func (*shard) adopt(net.Conn, *tls.Config, func(Conn, net.Conn) Session) bool { return false }
func (*shard) appendConns(conns []Conn) []Conn                                { return conns }
func (*shard) len() int                                                       { return 0 }
func (*shard) stop()                                                          {}

// Adopt returns nil: only Linux has shards.
func Adopt(net.Conn) Outbound { return nil }

type acceptor struct{}

func (*acceptor) learn(net.Listener, net.Conn) {}

func (*Engine) acceptWhileBusy(net.Listener, *tls.Config, func(Conn, net.Conn) Session) {}
