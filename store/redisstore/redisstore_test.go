package redisstore_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/briskhttp/brisk/internal/storetest"
	"github.com/briskhttp/brisk/internal/testkit"
	"github.com/briskhttp/brisk/store"
	"github.com/briskhttp/brisk/store/redisstore"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

func connect(t *testing.T, o redis.Options) *redis.Client {
	o.ContextTimeoutEnabled = true
	client := redis.NewClient(&o)
	t.Cleanup(func() { client.Close() })
	return client
}

func TestContract(t *testing.T) {
	client := connect(t, redis.Options{Addr: storetest.Redis(t)})
	storetest.Contract(t, func(t *testing.T) store.Store { return redisstore.New(client, t.Name()+":") })
}

func TestServerConditions(t *testing.T) {
	ctx, client := t.Context(), connect(t, redis.Options{Addr: storetest.Redis(t)})
	s := redisstore.New(client, "app:")
	for want := int64(1); want <= 2; want++ {
		if n, _, err := s.Increment(ctx, "n", 1, 0); n != want || err != nil {
			t.Fatalf("with no script loaded: got %d, %v; want %d", n, err, want)
		}
		client.ScriptFlush(ctx)
	}
	if got := client.Get(ctx, "app:n").Val(); got != "2" {
		t.Errorf("under the prefix Redis has %q, want 2", got)
	}

	client.ConfigSet(ctx, "maxmemory", "1")
	if _, _, err := s.Increment(ctx, "n", 1, 0); err == nil || !strings.Contains(err.Error(), "OOM") {
		t.Errorf("from a full server: got %v, want its complaint", err)
	}

	client.ClientPause(ctx, time.Minute)
	brief, cancel := context.WithTimeout(ctx, 20*time.Millisecond)
	defer cancel()
	if _, _, err := s.Increment(brief, "n", 1, 0); !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("from a stalled server: got %v, want the deadline's error", err)
	}
}

// A lossyConn loses one reply, after the server has sent it, each time lose is set.
type lossyConn struct {
	net.Conn
	lose *atomic.Bool
}

func (c lossyConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && c.lose.Swap(false) {
		return 0, io.EOF
	}
	return n, err
}

func TestLostReplyCountsOnce(t *testing.T) {
	var lose atomic.Bool
	// Under RESP3 the client peeks for pushes, which would swallow the error until it times out.
	ctx, client := t.Context(), connect(t, redis.Options{Addr: storetest.Redis(t), Protocol: 2, Dialer: func(_ context.Context, network, addr string) (net.Conn, error) {
		conn, err := net.Dial(network, addr)
		return lossyConn{conn, &lose}, err
	}})
	s := redisstore.New(client, "")
	s.Increment(ctx, "n", 1, 0)
	lose.Store(true)
	if _, _, err := s.Increment(ctx, "n", 1, 0); err == nil {
		t.Error("the lost reply was not reported")
	}
	if value, _, err := s.Get(ctx, "n"); string(value) != "2" {
		t.Errorf("two increments made %q, %v", value, err)
	}
	// The control: the same fault makes the client's own command count twice.
	lose.Store(true)
	if n, err := client.Incr(ctx, "control").Result(); n != 2 {
		t.Errorf("a plain INCR gave %d, %v, so this test provokes no retry", n, err)
	}
}

func TestClientMustHeedDeadlines(t *testing.T) {
	client := redis.NewClient(&redis.Options{Addr: storetest.Redis(t)})
	defer client.Close()
	defer func() {
		if advice := fmt.Sprint(recover()); !strings.Contains(advice, "ContextTimeoutEnabled") {
			t.Errorf("got %q, want a panic that names the option", advice)
		}
	}()
	redisstore.New(client, "")
}
