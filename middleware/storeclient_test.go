package middleware

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/store"
	"github.com/briskhttp/brisk/store/redisstore"
)

// onRedis returns a store with a client of its own.
func onRedis(t *testing.T, addr string) store.Store {
	client := redis.NewClient(&redis.Options{Addr: addr, ContextTimeoutEnabled: true})
	t.Cleanup(func() { client.Close() })
	return redisstore.New(client, "test:")
}

func logTo(sink *testkit.Log) *slog.Logger { return slog.New(slog.NewTextHandler(sink, nil)) }

// A faultyStore is a Memory that can be down or stalled, and that notes its keys.
type faultyStore struct {
	store.Memory
	down, stalled atomic.Bool
	keys          sync.Map
}

func (s *faultyStore) fault(ctx context.Context) error {
	if s.stalled.Load() {
		<-ctx.Done()
	}
	if s.down.Load() {
		return errors.New("the store is down")
	}
	return ctx.Err()
}

func (s *faultyStore) Get(ctx context.Context, key string) ([]byte, bool, error) {
	if err := s.fault(ctx); err != nil {
		return nil, false, err
	}
	return s.Memory.Get(ctx, key)
}

func (s *faultyStore) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	if err := s.fault(ctx); err != nil {
		return err
	}
	s.keys.Store(key, nil)
	return s.Memory.Set(ctx, key, value, ttl)
}

func (s *faultyStore) Increment(ctx context.Context, key string, by int64, ttl time.Duration) (int64, time.Duration, error) {
	if err := s.fault(ctx); err != nil {
		return 0, 0, err
	}
	return s.Memory.Increment(ctx, key, by, ttl)
}

func TestStoreOptionMistakes(t *testing.T) {
	for advice, build := range map[string]func(){
		"needs a Limit":      func() { RateLimit(RateLimitOptions{}) },
		"Window":             func() { RateLimit(RateLimitOptions{Limit: 1, Window: -1}) },
		"needs a Name":       func() { RateLimit(RateLimitOptions{Limit: 1, Store: new(store.Memory)}) },
		"letters, digits":    func() { RateLimit(RateLimitOptions{Limit: 1, Name: `a"b`}) },
		"StoreTimeout":       func() { Cache(CacheOptions{StoreTimeout: -1}) },
		"Cache with a Store": func() { Cache(CacheOptions{Store: new(store.Memory)}) },
		"MaxBodyBytes":       func() { Cache(CacheOptions{MaxBodyBytes: store.MaxValueBytes + 1}) },
	} {
		func() {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, advice) {
					t.Errorf("got %q, want a panic with %q", got, advice)
				}
			}()
			build()
		}()
	}
}
