package middleware

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"math/rand/v2"
	"strings"

	"github.com/briskhttp/brisk"
)

const (
	requestIDHeader = "X-Request-Id"
	maxIDLength     = 64
)

type requestIDKey struct{}

// RequestIDOptions tunes [RequestID].
type RequestIDOptions struct {
	// AlwaysNew ignores the id that a request comes with.
	AlwaysNew bool
}

// RequestID gives each request an id, in the response's X-Request-Id header and in
// its context. It keeps the request's own X-Request-Id if that has at most 64
// letters, digits and "-_.:=", and makes a random one otherwise. An id is for
// finding a request in logs, and is no secret.
func RequestID(o RequestIDOptions) brisk.Middleware {
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			id := c.Header(requestIDHeader)
			if o.AlwaysNew || id == "" || len(id) > maxIDLength || strings.ContainsFunc(id, invalidIDRune) {
				id = newID()
			}
			c.SetHeader(requestIDHeader, id)
			c.SetContext(&idContext{c.Context(), id})
			return next(c)
		}
	}
}

// RequestIDFrom returns the id that [RequestID] gave a request, or "".
func RequestIDFrom(ctx context.Context) string {
	if holder, ok := ctx.Value(requestIDKey{}).(*idContext); ok {
		return holder.id
	}
	return ""
}

// An idContext is context.WithValue in one allocation, not two.
type idContext struct {
	context.Context
	id string
}

func (c *idContext) Value(key any) any {
	if key == (requestIDKey{}) {
		return c
	}
	return c.Context.Value(key)
}

func invalidIDRune(r rune) bool {
	return !('a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || strings.ContainsRune("-_.:=", r))
}

func newID() string {
	var bits [16]byte
	var text [32]byte
	binary.LittleEndian.PutUint64(bits[:], rand.Uint64())
	binary.LittleEndian.PutUint64(bits[8:], rand.Uint64())
	hex.Encode(text[:], bits[:])
	return string(text[:])
}
