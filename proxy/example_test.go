package proxy_test

import (
	"context"
	"log"
	"net/http"
	"net/netip"
	"strings"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/proxy"
)

func Example() {
	p, err := proxy.New("http://127.0.0.1:9001", "http://127.0.0.1:9002")
	if err != nil {
		log.Fatal(err)
	}
	p.Balance = proxy.LeastConnections
	p.Trusted = netip.MustParsePrefix("10.0.0.0/8").Contains
	p.RewriteRequest = func(c brisk.Ctx, req *client.Request) error {
		req.Target = strings.TrimPrefix(req.Target, "/api")
		req.Header.Set("Host", c.Host())
		return nil
	}
	go p.Monitor(context.Background(), proxy.HealthCheck{Path: "/health"})

	router := brisk.NewRouter()
	router.Handle("/api/", p.Serve)
	log.Fatal(brisk.ListenAndServe("127.0.0.1:8080", router))
}

// A gRPC upstream speaks HTTP/2, here in clear text.
func Example_gRPC() {
	p, err := proxy.New("http://127.0.0.1:50051")
	if err != nil {
		log.Fatal(err)
	}
	var h2c http.Protocols
	h2c.SetUnencryptedHTTP2(true)
	p.Transport = &http.Transport{Protocols: &h2c}

	server := &brisk.Server{Addr: "127.0.0.1:8080", Handler: brisk.Handler(p.Serve), Protocols: &h2c}
	log.Fatal(server.ListenAndServe())
}
