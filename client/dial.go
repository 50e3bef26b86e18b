package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/http/httpproxy"
	socks "golang.org/x/net/proxy"

	"github.com/briskhttp/brisk/internal/engine"
)

// A route is how requests reach their origin on one connection.
type route struct {
	forwards    bool   // a proxy reads each request and passes it on
	credentials string // for that proxy, encoded
}

var proxyPorts = map[string]string{"http": "80", "https": "443", "socks5": "1080", "socks5h": "1080"}

// dial opens a connection for the pool, or says at which stage it could not.
func (c *Client) dial(outer context.Context, p *pool) (*conn, Stage, error) {
	timeout := limitOrDefault(c.DialTimeout, defaultDialTimeout, maxDuration)
	ctx, cancel := context.WithTimeoutCause(outer, timeout, fmt.Errorf("not done within the DialTimeout of %v: %w", timeout, context.DeadlineExceeded))
	defer cancel()
	cn := &conn{client: c, pool: p, in: make([]byte, bufferSize), callState: callState{stage: StageDial}}
	err := cn.connect(ctx)
	if err == nil {
		if cn.socket != nil {
			cn.socket.NotifyHangup(func() { go c.closeIdle(p, func(idle *conn) bool { return idle == cn }) })
		}
		return cn, 0, nil
	}
	if cn.raw != nil {
		cn.raw.Close()
	}
	if ctx.Err() != nil {
		err = contextError(ctx)
	}
	return nil, cn.stage, err
}

func (cn *conn) connect(ctx context.Context) (err error) {
	o := cn.pool.origin
	proxy, err := cn.client.proxyFor(o)
	switch {
	case err != nil:
	case proxy == nil:
		_, err = (*socketDialer)(cn).DialContext(ctx, "tcp", o.String())
	default:
		err = cn.connectThrough(ctx, proxy)
	}
	if err == nil && o.secure {
		cn.stage = StageTLS
		cn.tls, err = cn.handshake(ctx, o.hostname, true)
	}
	return err
}

func (c *Client) proxyFor(o origin) (*url.URL, error) {
	choose, u := c.Proxy, &url.URL{Scheme: "http", Host: o.String()}
	if choose == nil {
		choose = httpproxy.FromEnvironment().ProxyFunc()
	}
	if o.secure {
		u.Scheme = "https"
	}
	proxy, err := choose(u)
	if err == nil && proxy != nil && proxyPorts[proxy.Scheme] == "" {
		err = fmt.Errorf("the proxy %s is not an http, https or socks5 one", proxy.Redacted())
	}
	return proxy, err
}

// A socketDialer opens the socket of a conn. It is a type so that SOCKS can call it.
type socketDialer conn

func (cn *socketDialer) Dial(network, address string) (net.Conn, error) {
	return cn.DialContext(context.Background(), network, address)
}

func (cn *socketDialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	dial := cn.client.DialContext
	if dial == nil {
		dial = new(net.Dialer).DialContext
	}
	nc, err := dial(ctx, network, address)
	if nc == nil || err != nil {
		return nil, cmp.Or(err, errors.New("DialContext returned neither a connection nor an error"))
	}
	cn.socket = engine.Adopt(nc)
	if cn.socket != nil {
		nc = cn.socket
	}
	cn.Conn, cn.raw = nc, nc
	return nc, nil
}

func (cn *conn) connectThrough(ctx context.Context, proxy *url.URL) error {
	o, address := cn.pool.origin, net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), proxyPorts[proxy.Scheme]))
	var auth *socks.Auth
	if proxy.User != nil {
		password, _ := proxy.User.Password()
		auth = &socks.Auth{User: proxy.User.Username(), Password: password}
		cn.route.credentials = basicAuth(auth.User, auth.Password)
	}
	if proxy.Scheme == "socks5" || proxy.Scheme == "socks5h" {
		dialer, err := socks.SOCKS5("tcp", address, auth, (*socketDialer)(cn))
		if err == nil {
			_, err = dialer.(socks.ContextDialer).DialContext(ctx, "tcp", o.String())
		}
		if cn.raw != nil {
			cn.stage = StageTunnel
		}
		return err
	}
	if _, err := (*socketDialer)(cn).DialContext(ctx, "tcp", address); err != nil {
		return fmt.Errorf("the proxy %s: %w", address, err)
	}
	cn.stage = StageTunnel
	if proxy.Scheme == "https" {
		if _, err := cn.handshake(ctx, proxy.Hostname(), false); err != nil {
			return err
		}
	}
	cn.route.forwards = !o.secure
	if cn.route.forwards {
		return nil
	}
	return cn.openTunnel(ctx)
}

// openTunnel sends CONNECT (RFC 9110 §9.3.6).
func (cn *conn) openTunnel(ctx context.Context) error {
	raw := cn.raw
	defer context.AfterFunc(ctx, func() { raw.Close() })()
	address := cn.pool.origin.String()
	connect := call{Request: new(Request), method: http.MethodConnect, authority: address, target: address}
	if _, err := cn.Write(connect.appendHeader(nil, &route{forwards: true, credentials: cn.route.credentials})); err != nil {
		return err
	}
	var res Response
	if err := cn.readResponse(&connect, &res); err != nil {
		cn.stage = StageTunnel
		return err
	}
	cn.stage = StageTunnel
	if res.Status/100 != 2 {
		return fmt.Errorf("the proxy answered %q", res.parsed.Peek(res.parsed.Phrase))
	}
	cn.Conn = cn.withUnread()
	cn.in, cn.start, cn.end = make([]byte, bufferSize), 0, 0
	return nil
}

// handshake puts TLS on the connection, to the origin if toOrigin, or else to a
// proxy.
func (cn *conn) handshake(ctx context.Context, hostname string, toOrigin bool) (*tls.ConnectionState, error) {
	c := cn.client
	config := cmp.Or(c.TLSConfig, new(tls.Config)).Clone()
	config.NextProtos = []string{"http/1.1"}
	if config.ServerName == "" || !toOrigin {
		config.ServerName = hostname
	}
	if config.ClientSessionCache == nil {
		c.mu.Lock()
		if c.sessions == nil {
			c.sessions = tls.NewLRUClientSessionCache(0)
		}
		config.ClientSessionCache = c.sessions
		c.mu.Unlock()
	}
	secure := tls.Client(cn.Conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		if record, ok := errors.AsType[tls.RecordHeaderError](err); ok && string(record.RecordHeader[:]) == "HTTP/" {
			err = fmt.Errorf("%w; use http://", http.ErrSchemeMismatch)
		}
		return nil, err
	}
	cn.Conn = secure
	return new(secure.ConnectionState()), nil
}
