package middleware

// A store cannot list its keys, so each URL has two levels. Its index holds the
// names that Vary gave, and a random generation. Each response is stored under a
// hash of that generation, those names and the request's values for them.
// Replacing or losing the index therefore invalidates all of the URL's responses
// at once.

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/briskhttp/brisk/store"
)

// invalidationTTL is how long the store records that a URL was invalidated, so
// that a response that was being generated at the time is not stored afterwards.
const invalidationTTL = time.Minute

// A cacheStore keeps responses in a store.
type cacheStore struct{ *storeClient }

type cacheIndex struct {
	generation string // empty if the URL has no index
	vary       []string
	expires    time.Time // no sooner than any of its responses
}

// A cacheLookup is the state of a URL's index before the handler ran.
type cacheLookup struct {
	key, generation string
	at              time.Time
}

// find returns the response for a request, if there is one, fresh or not.
func (s cacheStore) find(ctx context.Context, host, target string, request http.Header) (cacheLookup, *cachedResponse, error) {
	ctx, cancel := s.callContext(ctx)
	defer cancel()
	key, now := s.indexKey(host, target), time.Now()
	index, err := s.index(ctx, key)
	lookup := cacheLookup{key, index.generation, now}
	if err != nil || index.generation == "" {
		return lookup, nil, err
	}
	record, _, err := s.Get(ctx, s.responseKey(index, request))
	return lookup, decodeResponse(record), err
}

// put stores a response, unless its URL may have been invalidated since the lookup.
func (s cacheStore) put(ctx context.Context, lookup cacheLookup, vary []string, request http.Header, response *cachedResponse) error {
	ttl := time.Until(response.expires)
	if ttl <= 0 || time.Since(lookup.at) >= invalidationTTL {
		return nil
	}
	ctx, cancel := s.callContext(ctx)
	defer cancel()
	index, err := s.index(ctx, lookup.key)
	if err != nil || index.generation != "" && index.generation != lookup.generation {
		return err
	}
	if index.generation == "" {
		index.generation = rand.Text()
	}
	if outlives := response.expires.After(index.expires); outlives || !slices.Equal(index.vary, vary) {
		index.vary = vary
		if outlives {
			index.expires = response.expires
		}
		if err := s.Set(ctx, lookup.key, encodeIndex(index), max(ttl, time.Until(index.expires))); err != nil {
			return err
		}
	}
	if err := s.Set(ctx, s.responseKey(index, request), encodeResponse(response), ttl); !errors.Is(err, store.ErrTooLarge) {
		return err
	}
	return nil
}

// invalidate makes the stored responses for some URLs unreachable.
func (s cacheStore) invalidate(ctx context.Context, host string, targets []string) (err error) {
	ctx, cancel := s.callContext(ctx)
	defer cancel()
	for _, target := range targets {
		key, index := s.indexKey(host, target), cacheIndex{generation: rand.Text(), expires: time.Now().Add(invalidationTTL)}
		// A Redis that is too full to set a key can still delete one.
		if setErr := s.Set(ctx, key, encodeIndex(index), invalidationTTL); setErr != nil {
			err = errors.Join(err, s.Delete(ctx, key))
		}
	}
	return err
}

func (s cacheStore) index(ctx context.Context, key string) (cacheIndex, error) {
	record, _, err := s.Get(ctx, key)
	return decodeIndex(record), err
}

func (s cacheStore) indexKey(host, target string) string { return s.key("index", host, target) }

func (s cacheStore) responseKey(index cacheIndex, request http.Header) string {
	parts := []string{"reply", index.generation}
	for _, name := range index.vary {
		// The count tells an absent header from an empty one (RFC 9111 §4.1).
		parts = append(append(parts, name, strconv.Itoa(len(request[name]))), request[name]...)
	}
	return s.key(parts...)
}
