package server

import (
	"context"
	"crypto/tls"
)

// A connectionStater is a listener's connection that is not a *tls.Conn but has TLS
// of its own, such as a wrapper around one.
type connectionStater interface {
	ConnectionState() tls.ConnectionState
}

// A handshaker is a *tls.Conn, or a connectionStater whose handshake the server runs.
type handshaker interface {
	connectionStater
	HandshakeContext(context.Context) error
}

// readTLSState sets c.tls from wrapper, after its handshake if it has one. It
// reports whether that succeeded.
func (c *conn) readTLSState(wrapper connectionStater) bool {
	if secure, ok := wrapper.(handshaker); ok {
		return c.handshake(secure)
	}
	c.tls = new(wrapper.ConnectionState())
	return true
}
