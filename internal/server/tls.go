package server

import (
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/briskhttp/brisk/internal/errlog"
	"github.com/briskhttp/brisk/internal/message"
)

// HasCertificate reports whether c can supply a server's certificate.
func HasCertificate(c *tls.Config) bool {
	return c != nil && (len(c.Certificates) > 0 || c.GetCertificate != nil || c.GetConfigForClient != nil)
}

// ServeTLS is Serve with TLS.
func (s *Server) ServeTLS(l net.Listener, settings *Config, certFile, keyFile string) error {
	config := settings.tlsConfig()
	if !HasCertificate(config) || certFile != "" || keyFile != "" {
		cert, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			l.Close()
			return err
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return s.serve(l, settings, config)
}

// tlsConfig returns a copy of c.TLSConfig that offers the server's protocols.
func (c *Config) tlsConfig() *tls.Config {
	config := c.TLSConfig.Clone()
	if config == nil {
		config = new(tls.Config)
	}
	protocols := c.protocols()
	config.NextProtos = slices.Clone(config.NextProtos)
	for _, offer := range []struct {
		name string
		on   bool
	}{{"h2", protocols.HTTP2()}, {"http/1.1", protocols.HTTP1()}} {
		if !offer.on {
			config.NextProtos = slices.DeleteFunc(config.NextProtos, func(name string) bool { return name == offer.name })
		} else if !slices.Contains(config.NextProtos, offer.name) {
			config.NextProtos = append(config.NextProtos, offer.name)
		}
	}
	return config
}

// negotiateTLS makes the handshake, and begins to serve the protocol of ALPN.
func (c *conn) negotiateTLS(secure *tls.Conn) (open bool) {
	if !c.handshake(secure) || c.serveNextProto(secure) {
		return false
	}
	protocols := c.listener.protocols
	if c.tls.NegotiatedProtocol == "h2" {
		return protocols.HTTP2() && c.startHTTP2(0, nil)
	}
	return protocols.HTTP1() && c.startHTTP1(false)
}

// handshake makes the TLS handshake and reports whether it succeeded.
func (c *conn) handshake(secure handshaker) bool {
	s, config := c.listener.server, c.listener.config
	if limit := config.handshakeTimeout(); limit > 0 {
		c.sock.SetDeadline(c.opened.Add(limit))
	}
	// A client that stalls here must not hold up Shutdown.
	shortened := make(chan struct{})
	stopWatching := context.AfterFunc(s.signals.get().stopped, func() {
		c.sock.SetDeadline(time.Now().Add(stopGrace))
		close(shortened)
	})
	defer stopWatching()
	if err := secure.HandshakeContext(c.context()); err != nil {
		c.refuseHandshake(err)
		return false
	}
	if !stopWatching() {
		<-shortened
	}
	c.sock.SetDeadline(time.Time{})
	state := secure.ConnectionState()
	c.tls = &state
	// As in net/http, the first request's timeouts start now.
	c.opened = time.Now()
	c.sock.SetIdleTimeout(config.readHeaderTimeout())
	return true
}

// context returns the connection's context.
func (c *conn) context() context.Context {
	return context.WithValue(c.base, http.LocalAddrContextKey, c.sock.LocalAddr())
}

// serveNextProto reports whether the agreed protocol is one that Brisk does not speak
// itself, after giving the connection to its TLSNextProto function if it has one.
func (c *conn) serveNextProto(secure *tls.Conn) bool {
	proto := c.tls.NegotiatedProtocol
	if proto == "" || proto == "http/1.1" || proto == "http/1.0" {
		return false
	}
	serve := c.listener.config.TLSNextProto[proto]
	if serve != nil {
		serve(c.listener.server.std, secure, nextProtoHandler{c})
	}
	return serve != nil || proto != "h2"
}

const plainOnTLS = "400 Bad Request: plain HTTP was sent to an HTTPS port; use https://\n"

func (c *conn) refuseHandshake(err error) {
	// A TLS record does not start with a letter; every method does.
	record, ok := errors.AsType[tls.RecordHeaderError](err)
	if ok && record.Conn != nil && record.RecordHeader[0] >= 'A' && message.IsToken(record.RecordHeader[:3]) {
		io.WriteString(record.Conn, "HTTP/1.0 400 Bad Request\r\nContent-Type: text/plain; charset=utf-8\r\nContent-Length: "+
			strconv.Itoa(len(plainOnTLS))+"\r\n\r\n"+plainOnTLS)
		// The rest of the request is unread, and closing on it would send a reset.
		record.Conn.SetReadDeadline(time.Now().Add(lingerSilence))
		io.CopyN(io.Discard, record.Conn, http.DefaultMaxHeaderBytes)
		err = errors.New("the client sent plain HTTP")
	}
	// Health checks connect and close without sending anything.
	if err != io.EOF {
		errlog.Printf(c.listener.config.ErrorLog, "TLS handshake with %s failed: %v", c.RemoteAddr(), err)
	}
}

// A nextProtoHandler is the handler that a TLSNextProto function is given.
type nextProtoHandler struct{ *conn }

// BaseContext is how golang.org/x/net/http2 finds the connection's context.
func (h nextProtoHandler) BaseContext() context.Context { return h.context() }

func (h nextProtoHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.TLS == nil {
		r.TLS = h.tls
	}
	if r.Body == nil {
		r.Body = http.NoBody
	}
	if r.RemoteAddr == "" {
		r.RemoteAddr = h.RemoteAddr()
	}
	h.listener.config.handler().ServeHTTP(w, r)
}
