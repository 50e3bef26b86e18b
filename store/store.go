// Package store holds state that goroutines, prefork workers or machines share:
// values and counters that expire, under a cap on memory.
//
// [Memory] serves one process. Package prefork gives each worker a Store that
// all of them share, and package redisstore makes one of a Redis server.
package store

import (
	"context"
	"errors"
	"time"
)

// The longest key and value, in bytes, that any Store takes.
const (
	MaxKeyBytes   = 1 << 10
	MaxValueBytes = 8 << 20
)

var (
	// ErrTooLarge is the error for a key over [MaxKeyBytes], a value over
	// [MaxValueBytes], or an entry that the store's cap could never hold.
	ErrTooLarge = errors.New("store: the key or the value is too large")
	// ErrNotCounter is the error for incrementing a value that is not an int64 in
	// plain decimal, or for a sum that would overflow one.
	ErrNotCounter = errors.New("store: the value is not a counter, or would overflow")
)

// A Store maps keys to values. Both may hold any bytes, or none. A store that is
// full may drop an entry before it expires, so keep in it only what can be lost.
//
// The interface will never gain a method.
//
// All methods may be called concurrently, and each is atomic. They fail if ctx
// has ended, and do not wait past its deadline. [ErrTooLarge] and
// [ErrNotCounter] leave the key as it was; after any other error, the change may
// or may not have been made.
type Store interface {
	// Get returns a copy of the key's value. A counter's is its decimal text.
	Get(ctx context.Context, key string) (value []byte, found bool, err error)

	// Set gives the key a copy of value, which expires after ttl, or never if ttl
	// is zero or less.
	Set(ctx context.Context, key string, value []byte, ttl time.Duration) error

	// Delete removes the key. One that is absent is no error.
	Delete(ctx context.Context, key string) error

	// Increment adds by to the key's counter, at most once, and returns the sum
	// and the time until that expires, or 0 if it never does. An absent key starts
	// from 0 and expires as in Set; any other keeps its expiry.
	Increment(ctx context.Context, key string, by int64, ttl time.Duration) (n int64, left time.Duration, err error)
}
