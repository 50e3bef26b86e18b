// Package backstage is what package brisk shares with package prefork, and with
// no user.
package backstage

import (
	"crypto/tls"
	"time"
)

// DefaultDrainTimeout is what a zero Server.DrainTimeout means.
const DefaultDrainTimeout = 30 * time.Second

// HasCertificate reports whether c can supply a server's certificate.
func HasCertificate(c *tls.Config) bool {
	return c != nil && (len(c.Certificates) > 0 || c.GetCertificate != nil || c.GetConfigForClient != nil)
}

// A Deputy serves in a Server's place, so the Server's Shutdown and Close must reach it.
type Deputy struct {
	// Shutdown and Close are called by those methods, perhaps often. They must not block.
	Shutdown, Close func()
	// Done is closed when the deputy has stopped serving.
	Done <-chan struct{}
}

// Appoint gives a *brisk.Server its deputy, and reports whether it could: a
// server that has stopped takes none. Package brisk sets it.
var Appoint func(server any, d *Deputy) bool
