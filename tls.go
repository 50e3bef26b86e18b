package brisk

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

	"github.com/briskhttp/brisk/internal/backstage"
	"github.com/briskhttp/brisk/internal/message"
)

// ListenAndServeTLS listens on s.Addr and calls ServeTLS. It always returns an
// error: [http.ErrServerClosed] after Shutdown or Close.
func (s *Server) ListenAndServeTLS(certFile, keyFile string) error {
	l, err := s.listen(":https")
	if err != nil {
		return err
	}
	return s.ServeTLS(l, certFile, keyFile)
}

// ServeTLS is Serve for HTTPS. The two PEM files hold a certificate chain and
// its key. Their names may be empty if s.TLSConfig can supply a certificate.
func (s *Server) ServeTLS(l net.Listener, certFile, keyFile string) error {
	config := s.tlsConfig()
	if !backstage.HasCertificate(config) || certFile != "" || keyFile != "" {
		cert, err := tls.LoadX509KeyPair(certFile, keyFile)
		if err != nil {
			l.Close()
			return err
		}
		config.Certificates = []tls.Certificate{cert}
	}
	return s.serve(l, config)
}

// tlsConfig returns a copy of s.TLSConfig that offers the server's protocols.
func (s *Server) tlsConfig() *tls.Config {
	config := s.TLSConfig.Clone()
	if config == nil {
		config = new(tls.Config)
	}
	s.prepare()
	config.NextProtos = slices.Clone(config.NextProtos)
	for _, offer := range []struct {
		name string
		on   bool
	}{{"h2", s.protocols.HTTP2()}, {"http/1.1", s.protocols.HTTP1()}} {
		if !offer.on {
			config.NextProtos = slices.DeleteFunc(config.NextProtos, func(name string) bool { return name == offer.name })
		} else if !slices.Contains(config.NextProtos, offer.name) {
			config.NextProtos = append(config.NextProtos, offer.name)
		}
	}
	return config
}

// handshakeTimeout is the shortest of the timeouts that bound a handshake, or zero.
func (s *Server) handshakeTimeout() time.Duration {
	limit := s.readHeaderTimeout()
	for _, d := range []time.Duration{s.ReadTimeout, s.WriteTimeout} {
		if d > 0 && (limit == 0 || d < limit) {
			limit = d
		}
	}
	return limit
}

// handshake makes the TLS handshake and reports whether it succeeded.
func (c *conn) handshake(secure *tls.Conn) bool {
	s := c.server
	if limit := s.handshakeTimeout(); limit > 0 {
		c.sock.SetDeadline(c.opened.Add(limit))
	}
	// A client that stalls here must not hold up Shutdown.
	hurried := make(chan struct{})
	spare := context.AfterFunc(s.signals.get().stopped, func() {
		c.sock.SetDeadline(time.Now().Add(stopGrace))
		close(hurried)
	})
	defer spare()
	if err := secure.HandshakeContext(c.context()); err != nil {
		c.refuseHandshake(err)
		return false
	}
	if !spare() {
		<-hurried
	}
	c.sock.SetDeadline(time.Time{})
	state := secure.ConnectionState()
	c.tls = &state
	// As in net/http, the first request's timeouts start now.
	c.opened = time.Now()
	c.sock.SetIdleTimeout(s.readHeaderTimeout())
	return true
}

// takeOver reports whether the agreed protocol is one that Brisk does not speak
// itself, after giving the connection to its TLSNextProto function if it has one.
func (c *conn) takeOver(secure *tls.Conn) bool {
	proto := c.tls.NegotiatedProtocol
	if proto == "" || proto == "http/1.1" || proto == "http/1.0" {
		return false
	}
	serve := c.server.TLSNextProto[proto]
	if serve != nil {
		serve(c.server.std, secure, nextProtoHandler{c})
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
	// Health checks connect and leave without a word.
	if err != io.EOF {
		logTo(c.server.ErrorLog, "TLS handshake with %s failed: %v", c.remoteAddr(), err)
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
		r.RemoteAddr = h.remoteAddr()
	}
	h.server.handler().ServeHTTP(w, r)
}
