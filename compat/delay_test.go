package compat

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"

	"github.com/briskhttp/brisk/internal/testkit"
)

// These tests put other people's HTTP/2 clients 40 ms away. They hold that the
// work gets done on one connection as windows grow and narrow, and log its time.

// distantly runs a scenario on net/http and on Brisk, in clear text and over TLS.
// The site's address and URL are those of the link.
func distantly(t *testing.T, h func() http.Handler, scenario func(*site)) {
	servers, protocols := []string{netHTTP, onBrisk, portable}, http2
	if testing.Short() {
		servers, protocols = []string{onBrisk}, http2[1:]
	}
	for _, server := range servers {
		for _, p := range protocols {
			t.Run(server+"/"+p.name, func(t *testing.T) {
				s := start(t, server, p, h())
				link := testkit.DelayTCP(t, s.address, 40*time.Millisecond).Addr().String()
				s.address, s.url = link, strings.Replace(s.url, s.address, link, 1)
				scenario(s)
			})
		}
	}
}

func (s *site) timed(what string, f func()) {
	began := time.Now()
	f()
	s.Logf("%s: %v", what, time.Since(began).Round(time.Millisecond))
}

func TestGRPCFromAfar(t *testing.T) {
	service := func() http.Handler {
		server := grpc.NewServer(grpc.MaxRecvMsgSize(16 << 20))
		pb.RegisterTestServiceServer(server, grpcService{ended: make(chan error, 1000)})
		return server
	}
	distantly(t, service, func(s *site) {
		creds := insecure.NewCredentials()
		if s.secure {
			creds = credentials.NewClientTLSFromCert(roots, "localhost")
		}
		conn, err := grpc.NewClient("passthrough:///"+s.address, grpc.WithTransportCredentials(creds), grpc.WithNoProxy(),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16<<20)))
		check(s.T, err)
		defer conn.Close()
		ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(s.Context(), "token", "t"), time.Minute)
		defer cancel()
		client := pb.NewTestServiceClient(conn)
		echo := func(stream pb.TestService_FullDuplexCallClient, size int) {
			check(s.T, stream.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: make([]byte, size)}}))
			res, err := stream.Recv()
			if err != nil || len(res.Payload.Body) != size {
				s.Fatalf("an echo of %d bytes: %v", size, err)
			}
		}
		// This stream shows that the connection lasts.
		idle, err := client.FullDuplexCall(ctx)
		check(s.T, err)
		echo(idle, 100_000)

		s.timed("8 MiB each way", func() {
			res, err := client.UnaryCall(ctx, &pb.SimpleRequest{Payload: &pb.Payload{Body: make([]byte, 8<<20)}})
			if err != nil || len(res.Payload.Body) != 8<<20 {
				s.Fatal(err)
			}
		})
		s.timed("3,000 cancelled calls", func() {
			var callers sync.WaitGroup
			for range 4 {
				callers.Go(func() {
					for range 750 {
						ctx, cancel := context.WithTimeout(ctx, 300*time.Microsecond)
						client.EmptyCall(ctx, new(pb.Empty))
						cancel()
					}
				})
			}
			callers.Wait()
		})
		echo(idle, 10)
	})
}

// bodyRoutes counts a body, at once or after a pause, or refuses it unread.
func bodyRoutes() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/download":
			w.Write(make([]byte, 8<<20))
			return
		case "/refuse":
			http.Error(w, "too large", http.StatusRequestEntityTooLarge)
			return
		case "/late":
			time.Sleep(300 * time.Millisecond)
		}
		n, err := io.Copy(io.Discard, r.Body)
		if err != nil || n != r.ContentLength {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprintln(w, "read", n)
	})
}

func fileOfSize(t *testing.T, size int) string {
	path := filepath.Join(t.TempDir(), "body")
	check(t, os.WriteFile(path, make([]byte, size), 0o600))
	return path
}

// run runs a program, whose output must contain want.
func (s *site) run(what, want, program string, args ...string) {
	ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
	defer cancel()
	s.timed(what, func() {
		out, err := exec.CommandContext(ctx, program, args...).CombinedOutput()
		if !strings.Contains(string(out), want) {
			s.Errorf("%s: %v; %q is missing from:\n%s", what, err, want, out)
		}
	})
}

func TestCurlFromAfar(t *testing.T) {
	curl, body := testkit.Program(t, "curl"), fileOfSize(t, 8<<20)
	distantly(t, bodyRoutes, func(s *site) {
		run := func(what, want string, args ...string) {
			s.run(what, want, curl, append([]string{"-sSk", "--noproxy", "*", "--http2-prior-knowledge", "-w", "HTTP/%{http_version} %{size_download}"}, args...)...)
		}
		run("upload", "read 8388608\nHTTP/2", "-T", body, s.url+"/count")
		run("download", "HTTP/2 8388608", "-o", os.DevNull, s.url+"/download")
		if s.server != netHTTP {
			run("refused upload", "too large\nHTTP/2", "-T", body, s.url+"/refuse")
		}
	})
}

func TestH2loadFromAfar(t *testing.T) {
	h2load, body := testkit.Program(t, "h2load"), fileOfSize(t, 600<<10)
	distantly(t, bodyRoutes, func(s *site) {
		s.run("short requests", "2000 2xx", h2load, "-n", "2000", "-m", "400", s.url+"/count")
		// Enough is unread here to narrow the windows.
		s.run("uploads that are read late", "16 2xx", h2load, "-n", "16", "-m", "16", "-d", body, s.url+"/late")
		s.run("a download in small windows", "1 succeeded", h2load, "-n", "1", "-w", "20", "-W", "20", s.url+"/download")
	})
}
