package bench

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/briskhttp/brisk/internal/sharedstore"
	"github.com/briskhttp/brisk/internal/storetest"
	"github.com/briskhttp/brisk/store"
	"github.com/briskhttp/brisk/store/redisstore"
)

// holderVariable makes this program stand in for prefork's supervisor: it holds
// a store for whoever listens on the Unix socket that the variable names.
const holderVariable = "BENCH_STORE_SOCKET"

func TestMain(m *testing.M) {
	if path := os.Getenv(holderVariable); path == "" {
		os.Exit(m.Run())
	} else if conn, err := net.Dial("unix", path); err == nil {
		sharedstore.Serve(conn, new(store.Memory))
	}
}

func openShared(b *testing.B) store.Store {
	l, err := net.Listen("unix", filepath.Join(b.TempDir(), "s"))
	if err != nil {
		b.Fatal(err)
	}
	defer l.Close()
	holder := exec.Command(os.Args[0])
	holder.Env = append(os.Environ(), holderVariable+"="+l.Addr().String())
	if err := holder.Start(); err != nil {
		b.Fatal(err)
	}
	conn, err := l.Accept()
	if err != nil {
		b.Fatal(err)
	}
	b.Cleanup(func() {
		conn.Close()
		holder.Wait()
	})
	return sharedstore.Open(conn)
}

func openRedis(b *testing.B) store.Store {
	client := redis.NewClient(&redis.Options{Addr: storetest.Redis(b), ContextTimeoutEnabled: true, PoolSize: 128})
	b.Cleanup(func() { client.Close() })
	return redisstore.New(client, "")
}

// BenchmarkStore does what the rate limiter does, from one goroutine or from 32
// for each processor.
func BenchmarkStore(b *testing.B) {
	for _, callers := range []string{"one", "many"} {
		for _, kind := range []struct {
			name string
			open func(*testing.B) store.Store
		}{{"memory", func(*testing.B) store.Store { return new(store.Memory) }}, {"shared", openShared}, {"redis", openRedis}} {
			b.Run(fmt.Sprint(callers, "/", kind.name), func(b *testing.B) {
				s := kind.open(b)
				increment := func(by int64) int64 {
					n, _, err := s.Increment(context.Background(), "limit:127.0.0.1", by, time.Hour)
					if err != nil {
						b.Error(err)
					}
					return n
				}
				increment(0)
				b.SetParallelism(32)
				b.ResetTimer()
				if callers == "many" {
					b.RunParallel(func(pb *testing.PB) {
						for pb.Next() {
							increment(1)
						}
					})
				} else {
					for range b.N {
						increment(1)
					}
				}
				if n := increment(0); n != int64(b.N) {
					b.Errorf("counted %d of %d", n, b.N)
				}
			})
		}
	}
}
