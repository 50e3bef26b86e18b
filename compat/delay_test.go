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

	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

// These tests put other people's HTTP/2 clients 40 ms away. They hold that the
// work gets done on one connection as windows grow and narrow, and log its time.

// runOverLink runs a scenario on net/http and on Brisk, in clear text and over TLS.
// The endpoint's address and URL are those of the link.
func runOverLink(t *testing.T, h func() http.Handler, scenario func(*endpoint)) {
	modes := append([]servertest.Mode{servertest.H2C.OnNetHTTP(), servertest.H2.OnNetHTTP()}, servertest.HTTP2Modes...)
	if testing.Short() {
		modes = []servertest.Mode{servertest.H2}
	}
	servertest.Run(t, modes, func(t *testing.T, mode servertest.Mode) {
		scenario(newEndpoint(t, mode.Serve(t, h()).OverLink()))
	})
}

func (s *endpoint) timed(what string, f func()) {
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
	runOverLink(t, service, func(s *endpoint) {
		creds := insecure.NewCredentials()
		if s.server.Mode.TLS {
			creds = credentials.NewClientTLSFromCert(servertest.Roots, "localhost")
		}
		conn, err := grpc.NewClient("passthrough:///"+s.server.Addr(), grpc.WithTransportCredentials(creds), grpc.WithNoProxy(),
			grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(16<<20)))
		testkit.Check(s, err)
		defer conn.Close()
		ctx, cancel := context.WithTimeout(metadata.AppendToOutgoingContext(s.Context(), "token", "t"), time.Minute)
		defer cancel()
		client := pb.NewTestServiceClient(conn)
		echo := func(stream pb.TestService_FullDuplexCallClient, size int) {
			testkit.Check(s, stream.Send(&pb.StreamingOutputCallRequest{Payload: &pb.Payload{Body: make([]byte, size)}}))
			res, err := stream.Recv()
			if err != nil || len(res.Payload.Body) != size {
				s.Fatalf("an echo of %d bytes: %v", size, err)
			}
		}
		// This stream shows that the connection lasts.
		idle, err := client.FullDuplexCall(ctx)
		testkit.Check(s, err)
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
	testkit.Check(t, os.WriteFile(path, make([]byte, size), 0o600))
	return path
}

// run runs a program, whose output must contain want.
func (s *endpoint) run(what, want, program string, args ...string) {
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
	runOverLink(t, bodyRoutes, func(s *endpoint) {
		run := func(what, want string, args ...string) {
			s.run(what, want, curl, append([]string{"-sSk", "--noproxy", "*", "--http2-prior-knowledge", "-w", "HTTP/%{http_version} %{size_download}"}, args...)...)
		}
		run("upload", "read 8388608\nHTTP/2", "-T", body, s.server.ExternalURL("/count"))
		run("download", "HTTP/2 8388608", "-o", os.DevNull, s.server.ExternalURL("/download"))
		if !s.server.Mode.NetHTTP {
			run("refused upload", "too large\nHTTP/2", "-T", body, s.server.ExternalURL("/refuse"))
		}
	})
}

func TestH2loadFromAfar(t *testing.T) {
	h2load, body := testkit.Program(t, "h2load"), fileOfSize(t, 600<<10)
	runOverLink(t, bodyRoutes, func(s *endpoint) {
		s.run("short requests", "2000 2xx", h2load, "-n", "2000", "-m", "400", s.server.ExternalURL("/count"))
		// Enough is unread here to narrow the windows.
		s.run("uploads that are read late", "16 2xx", h2load, "-n", "16", "-m", "16", "-d", body, s.server.ExternalURL("/late"))
		s.run("a download in small windows", "1 succeeded", h2load, "-n", "1", "-w", "20", "-W", "20", s.server.ExternalURL("/download"))
	})
}
