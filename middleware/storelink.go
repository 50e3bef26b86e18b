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
	complaintInterval   = 10 * time.Second
	longestName         = 64
)

// A storeLink is one middleware's use of a store: its own keys, a bound on
// waiting, and a log that an outage cannot flood.
type storeLink struct {
	store.Store
	user      string // the middleware
	name      string
	inProcess bool
	timeout   time.Duration
	logger    *slog.Logger

	mu       sync.Mutex
	logged   time.Time
	failures int // since then
}

func linkStore(user string, s store.Store, name string, timeout time.Duration, logger *slog.Logger) *storeLink {
	switch {
	case s != nil && name == "":
		panic(fmt.Sprintf(`middleware: %s with a Store needs a Name, such as "api", to keep its keys apart from others there`, user))
	case len(name) > longestName || strings.ContainsFunc(name, unfitForID):
		panic(fmt.Sprintf(`middleware: the Name of a %s has at most %d letters, digits and "-_.:=", unlike %q`, user, longestName, name))
	case timeout < 0:
		panic(fmt.Sprintf("middleware: the StoreTimeout of a %s cannot be negative; leave it zero for %v", user, defaultStoreTimeout))
	case s == nil:
		s = new(store.Memory)
	}
	_, inProcess := s.(*store.Memory)
	return &storeLink{
		Store: s, user: user, name: cmp.Or(name, "default"), inProcess: inProcess,
		timeout: cmp.Or(timeout, defaultStoreTimeout), logger: logger,
	}
}

// key returns the key for a list of strings. It is a hash, so that a client
// cannot choose its length, and secrets among the parts do not reach the store.
func (l *storeLink) key(parts ...string) string {
	text := make([]byte, 0, 256)
	for _, part := range parts {
		text = appendText(text, part)
	}
	sum := sha256.Sum256(text)
	return l.user + ":" + l.name + ":" + base64.RawURLEncoding.EncodeToString(sum[:])
}

// appendText adds s after its length, so that no two lists read the same.
func appendText(b []byte, s string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(s))), s...)
}

// bound returns the context for a request's calls to the store. It does not end
// with the request, or a client could go uncounted by hanging up early.
func (l *storeLink) bound(request context.Context) (context.Context, context.CancelFunc) {
	if l.inProcess {
		return context.Background(), func() {}
	}
	return context.WithTimeout(context.WithoutCancel(request), l.timeout)
}

// complain logs a failure and its effect, unless it has lately logged another.
func (l *storeLink) complain(err error, effect string) {
	l.mu.Lock()
	l.failures++
	failures, due := l.failures, time.Since(l.logged) >= complaintInterval
	if due {
		l.logged, l.failures = time.Now(), 0
	}
	l.mu.Unlock()
	if due {
		cmp.Or(l.logger, slog.Default()).Error(l.user+": the store failed, so "+effect, "name", l.name, "failures", failures, "error", err)
	}
}
