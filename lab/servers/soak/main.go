// Soak is the server of the soak and scaling experiments. It prints nothing
// while all is well, so the lab takes any output for a fault.
package main

import (
	"bytes"
	"crypto/tls"
	"flag"
	"log"
	"log/slog"
	"net"
	"net/http"
	"os"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/selfsigned"
	"github.com/briskhttp/brisk/lab/internal/soak"
	"github.com/briskhttp/brisk/prefork"
	"github.com/briskhttp/brisk/proxy"
)

func main() {
	plain := flag.String("clear", "", "serve clear text on this address")
	secure := flag.String("tls", "", "serve TLS on this address")
	vitals := flag.String("vitals", "", "report this process's vitals on this address")
	workers := flag.Int("workers", 0, "prefork this many workers, for one of -clear and -tls")
	flag.Parse()

	watch := new(monitor)
	if *workers == 0 {
		front := withProxy(watch)
		go func() { log.Fatal(newServer(*plain, front, false).ListenAndServe()) }()
		go func() { log.Fatal(newServer(*secure, front, true).ListenAndServeTLS("", "")) }()
		log.Fatal(http.ListenAndServe(*vitals, watch))
	}
	s := newServer("", nil, *secure != "")
	p := prefork.New(s)
	p.Workers, p.IdleGrace, p.Logger = *workers, soak.IdleGrace, watch
	p.Setup = func(prefork.Worker) error {
		s.Handler = withProxy(watch)
		return nil
	}
	if !prefork.IsChild() {
		go func() { log.Fatal(http.ListenAndServe(*vitals, watch)) }()
	}
	if err := p.ListenAndServe(*plain + *secure); err != nil {
		log.Fatal(err)
	}
}

func newServer(addr string, h http.Handler, secure bool) *brisk.Server {
	s := &brisk.Server{
		Addr: addr, Handler: h, MaxHeaderBytes: soak.MaxHead, ErrorLog: log.New(strayPanics{}, "", 0),
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: soak.MaxStreams}, Protocols: new(http.Protocols),
		ReadTimeout: soak.ReadTimeout, WriteTimeout: soak.WriteTimeout, DrainTimeout: time.Minute,
		IdleTimeout: time.Hour, // or the upstream could close a connection just as the proxy reuses it
	}
	s.Protocols.SetHTTP1(true)
	s.Protocols.SetHTTP2(true)
	s.Protocols.SetUnencryptedHTTP2(true)
	if secure {
		cert, _ := selfsigned.Certificate("localhost")
		s.TLSConfig = &tls.Config{Certificates: []tls.Certificate{cert}}
	}
	return s
}

// withProxy returns the routes, and /proxy, whose upstream is in this process
// so that its leaks count too.
func withProxy(watch *monitor) http.Handler {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go func() { log.Fatal(newServer("", routes("/proxy"), false).Serve(l)) }()
	p, err := proxy.New("http://" + l.Addr().String())
	if err != nil {
		log.Fatal(err)
	}
	p.Logger = slog.New(slog.DiscardHandler)
	watch.pool = p.Transport.(*client.Client)
	r := routes("/native")
	r.Handle("/proxy/{action}", p.Serve)
	return r
}

// strayPanics is a log that passes on only the panics that no client asked for.
// The rest is what rude clients are expected to cause.
type strayPanics struct{}

func (strayPanics) Write(entry []byte) (int, error) {
	headline, _, _ := bytes.Cut(entry, []byte("\n"))
	if bytes.Contains(headline, []byte("panic")) && !bytes.Contains(entry, []byte(onPurpose)) {
		return os.Stderr.Write(entry)
	}
	return len(entry), nil
}
