package middleware

// A store cannot list its keys, so each URL has two levels. Its index holds the
// names that Vary gave, and a random generation. Each response lies under a hash of
// that generation, those names and the request's values for them. Replacing or
// losing the index therefore puts all of the URL's responses out of reach at once.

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

// dropMemory is how long the store remembers that a URL's responses were dropped,
// so that one that was being made at the time is not kept after all.
const dropMemory = time.Minute

// A shelf keeps responses in a store.
type shelf struct{ *storeLink }

type cacheIndex struct {
	generation string // empty if the URL has no index
	vary       []string
	expires    time.Time // no sooner than any of its responses
}

// A slot is a URL's place on the shelf, as it was before the handler ran.
type slot struct {
	key, generation string
	seen            time.Time
}

// find returns the response for a request, if there is one, fresh or not.
func (s shelf) find(ctx context.Context, host, target string, request http.Header) (slot, *cachedResponse, error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	key, now := s.indexKey(host, target), time.Now()
	index, err := s.index(ctx, key)
	place := slot{key, index.generation, now}
	if err != nil || index.generation == "" {
		return place, nil, err
	}
	record, _, err := s.Get(ctx, s.responseKey(index, request))
	return place, decodeResponse(record), err
}

// put keeps a response, unless its URL may have been changed since it was looked for.
func (s shelf) put(ctx context.Context, place slot, vary []string, request http.Header, response *cachedResponse) error {
	ttl := time.Until(response.expires)
	if ttl <= 0 || time.Since(place.seen) >= dropMemory {
		return nil
	}
	ctx, cancel := s.bound(ctx)
	defer cancel()
	index, err := s.index(ctx, place.key)
	if err != nil || index.generation != "" && index.generation != place.generation {
		return err
	}
	if index.generation == "" {
		index.generation = rand.Text()
	}
	if outlives := response.expires.After(index.expires); outlives || !slices.Equal(index.vary, vary) {
		if index.vary = vary; outlives {
			index.expires = response.expires
		}
		if err := s.Set(ctx, place.key, encodeIndex(index), max(ttl, time.Until(index.expires))); err != nil {
			return err
		}
	}
	if err := s.Set(ctx, s.responseKey(index, request), encodeResponse(response), ttl); !errors.Is(err, store.ErrTooLarge) {
		return err
	}
	return nil
}

// drop puts the responses for some URLs out of reach.
func (s shelf) drop(ctx context.Context, host string, targets []string) (err error) {
	ctx, cancel := s.bound(ctx)
	defer cancel()
	for _, target := range targets {
		key, index := s.indexKey(host, target), cacheIndex{generation: rand.Text(), expires: time.Now().Add(dropMemory)}
		// A Redis that is too full to set a key can still delete one.
		if s.Set(ctx, key, encodeIndex(index), dropMemory) != nil {
			err = errors.Join(err, s.Delete(ctx, key))
		}
	}
	return err
}

func (s shelf) index(ctx context.Context, key string) (cacheIndex, error) {
	record, _, err := s.Get(ctx, key)
	return decodeIndex(record), err
}

func (s shelf) indexKey(host, target string) string { return s.key("index", host, target) }

func (s shelf) responseKey(index cacheIndex, request http.Header) string {
	parts := []string{"reply", index.generation}
	for _, name := range index.vary {
		// The count tells an absent header from an empty one (RFC 9111 §4.1).
		parts = append(append(parts, name, strconv.Itoa(len(request[name]))), request[name]...)
	}
	return s.key(parts...)
}
