package middleware

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/briskhttp/brisk/store"
)

const (
	defaultStoreTimeout = 250 * time.Millisecond
	logInterval         = 10 * time.Second
	maxNameLength       = 64
)

// A storeClient is one middleware's view of a store. It adds a key prefix, a
// timeout, and a rate-limited log of failures.
type storeClient struct {
	store.Store
	middleware string // the middleware
	name       string
	inProcess  bool
	timeout    time.Duration
	logger     *slog.Logger

	mu       sync.Mutex
	logged   time.Time
	failures int // since then
}

func newStoreClient(middleware string, s store.Store, name string, timeout time.Duration, logger *slog.Logger) *storeClient {
	switch {
	case s != nil && name == "":
		panic(fmt.Sprintf(`middleware: %s with a Store needs a Name, such as "api", to keep its keys apart from others there`, middleware))
	case len(name) > maxNameLength || strings.ContainsFunc(name, invalidIDRune):
		panic(fmt.Sprintf(`middleware: the Name of a %s has at most %d letters, digits and "-_.:=", unlike %q`, middleware, maxNameLength, name))
	case timeout < 0:
		panic(fmt.Sprintf("middleware: the StoreTimeout of a %s cannot be negative; leave it zero for %v", middleware, defaultStoreTimeout))
	case s == nil:
		s = new(store.Memory)
	}
	_, inProcess := s.(*store.Memory)
	return &storeClient{
		Store: s, middleware: middleware, name: cmp.Or(name, "default"), inProcess: inProcess,
		timeout: cmp.Or(timeout, defaultStoreTimeout), logger: logger,
	}
}

// key returns the key for a list of strings. It is a hash, so that a client
// cannot choose its length, and secrets among the parts do not reach the store.
func (sc *storeClient) key(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = appendText(text, part)
	}
	sum := sha256.Sum256(text)
	return sc.middleware + ":" + sc.name + ":" + base64.RawURLEncoding.EncodeToString(sum[:])
}

// appendText adds s after its length, so that different lists have different
// encodings.
func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// callContext returns the context for a request's calls to the store. It does not end
// with the request, or a client could go uncounted by hanging up early.
func (sc *storeClient) callContext(request context.Context) (context.Context, context.CancelFunc) {
	if sc.inProcess {
		return context.Background(), func() {}
	}
	return context.WithTimeout(context.WithoutCancel(request), sc.timeout)
}

// logFailure logs a failure and its effect, at most once in each logInterval.
func (sc *storeClient) logFailure(err error, effect string) {
	sc.mu.Lock()
	sc.failures++
	failures, due := sc.failures, time.Since(sc.logged) >= logInterval
	if due {
		sc.logged, sc.failures = time.Now(), 0
	}
	sc.mu.Unlock()
	if due {
		cmp.Or(sc.logger, slog.Default()).Error(sc.middleware+": the store failed, so "+effect, "name", sc.name, "failures", failures, "error", err)
	}
}
