// Package redisstore makes a [store.Store] of Redis or Valkey, for state that
// several machines share.
//
// The cap on memory is the server's own maxmemory, and its maxmemory-policy says
// what goes when that is reached. Redis does not tell counters from values, so
// a flood of cached responses can evict a rate limit's counts; where that matters,
// give the two separate servers. Expiry is rounded up to a millisecond.
package redisstore

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/briskhttp/brisk/store"
)

// New returns a store that keeps each key in Redis under prefix and the key.
// The client stays the caller's to close.
//
// New panics unless the client's options set ContextTimeoutEnabled. Without that
// go-redis ignores deadlines, and a slow server would hold up every request.
//
// Increment is never sent twice, whatever the client's MaxRetries: if its reply
// is lost it returns an error, and may have counted once.
func New(client redis.UniversalClient, prefix string) store.Store {
	heedsDeadlines := true // a wrapper's options cannot be seen
	switch c := client.(type) {
	case nil:
		panic("redisstore: New needs a client; make one with redis.NewClient")
	case *redis.Client:
		heedsDeadlines = c.Options().ContextTimeoutEnabled
	case *redis.ClusterClient:
		heedsDeadlines = c.Options().ContextTimeoutEnabled
	case *redis.Ring:
		heedsDeadlines = c.Options().ContextTimeoutEnabled
	}
	if !heedsDeadlines {
		panic("redisstore: this client would ignore deadlines while Redis is slow; set ContextTimeoutEnabled in its options")
	}
	return &redisStore{client, prefix}
}

type redisStore struct {
	client redis.UniversalClient
	prefix string
}

func (s *redisStore) Get(ctx context.Context, key string) ([]byte, bool, error) {
	if err := check(ctx, key, nil); err != nil {
		return nil, false, err
	}
	// Not Bytes, whose result shares its memory with a string that hooks have seen.
	value, err := s.client.Get(ctx, s.prefix+key).Result()
	switch {
	case errors.Is(err, redis.Nil):
		return nil, false, nil
	case err != nil:
		return nil, false, wrap(err)
	}
	return []byte(value), true, nil
}

func (s *redisStore) Set(ctx context.Context, key string, value []byte, ttl time.Duration) error {
	if err := check(ctx, key, value); err != nil {
		return err
	}
	args := []any{"set", s.prefix + key, value}
	if ttl > 0 {
		args = append(args, "px", milliseconds(ttl))
	}
	return wrap(s.client.Process(ctx, redis.NewStatusCmd(ctx, args...)))
}

func (s *redisStore) Delete(ctx context.Context, key string) error {
	if err := check(ctx, key, nil); err != nil {
		return err
	}
	return wrap(s.client.Del(ctx, s.prefix+key).Err())
}

// incrementSource returns the sum and the milliseconds left, or nil for a value
// that is no counter. The sum is read as text, as Lua's numbers have only 53 bits.
const incrementSource = `
local created = redis.call('EXISTS', KEYS[1]) == 0
local sum = redis.pcall('INCRBY', KEYS[1], ARGV[1])
if type(sum) == 'table' then
	for _, sign in ipairs({'not an integer', 'overflow', 'WRONGTYPE'}) do
		if string.find(sum.err, sign, 1, true) then return false end
	end
	return sum
end
if created and ARGV[2] ~= '0' then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
return {redis.call('GET', KEYS[1]), redis.call('PTTL', KEYS[1])}`

var incrementHash = redis.NewScript(incrementSource).Hash()

func (s *redisStore) Increment(ctx context.Context, key string, by int64, ttl time.Duration) (int64, time.Duration, error) {
	if err := check(ctx, key, nil); err != nil {
		return 0, 0, err
	}
	run := func(command, script string) ([]int64, error) {
		cmd := redis.NewCmd(ctx, command, script, 1, s.prefix+key, strconv.FormatInt(by, 10), milliseconds(ttl))
		cmd.SetFirstKeyPos(3)
		if err := s.client.Process(ctx, noRetryCmd{cmd}); err != nil {
			return nil, err
		}
		return cmd.Int64Slice()
	}
	reply, err := run("evalsha", incrementHash)
	if redis.HasErrorPrefix(err, "NOSCRIPT") {
		reply, err = run("eval", incrementSource)
	}
	switch {
	case errors.Is(err, redis.Nil):
		return 0, 0, store.ErrNotCounter
	case err != nil:
		return 0, 0, wrap(err)
	case len(reply) != 2:
		return 0, 0, fmt.Errorf("redisstore: the script's reply has %d parts, not 2", len(reply))
	case reply[1] < 0:
		return reply[0], 0, nil
	}
	// In a key's last millisecond Redis says 0, which here would mean never.
	return reply[0], time.Duration(min(max(reply[1], 1), maxMilliseconds)) * time.Millisecond, nil
}

// noRetryCmd is a command that go-redis does not send again when its connection
// fails. It does so for others, even though the server may have run them.
type noRetryCmd struct{ *redis.Cmd }

func (noRetryCmd) NoRetry() bool { return true }

// maxMilliseconds is the most milliseconds that a time.Duration holds.
const maxMilliseconds = int64((1<<63 - 1) / time.Millisecond)

// milliseconds rounds up, and gives 0 for no expiry.
func milliseconds(ttl time.Duration) int64 {
	if ttl <= 0 {
		return 0
	}
	return (ttl - 1).Milliseconds() + 1
}

func check(ctx context.Context, key string, value []byte) error {
	if len(key) > store.MaxKeyBytes || len(value) > store.MaxValueBytes {
		return store.ErrTooLarge
	}
	return ctx.Err()
}

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("redisstore: %w", err)
}
