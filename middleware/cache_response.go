package middleware

import (
	"net/http"
	"strconv"
	"time"

	"github.com/briskhttp/brisk"
)

// A cachedResponse is a response as the cache stores it.
type cachedResponse struct {
	status             int
	public             bool      // it may answer a request that has credentials
	generated, expires time.Time // when its age was zero, and when it turns stale
	fields             []cachedField
	body               []byte
}

// A cachedField is a change to one of the headers that outer middleware has set.
type cachedField struct {
	name   string
	values []string
	added  bool // the values follow those that are there, and do not replace them
}

// age is never negative, though another machine's clock may be ahead.
func (e *cachedResponse) age(now time.Time) time.Duration { return max(now.Sub(e.generated), 0) }

// send answers a request with e, or with a 304 if the client has it.
func (e *cachedResponse) send(c brisk.Ctx, now time.Time) error {
	w, r := c.HTTP()
	h := w.Header()
	for _, f := range e.fields {
		if f.added {
			h[f.name] = append(h[f.name], f.values...)
		} else {
			h[f.name] = f.values
		}
	}
	h.Set("Age", strconv.FormatInt(int64(e.age(now)/time.Second), 10))
	if e.status == http.StatusOK && notModified(r.Header, h) {
		h.Del("Content-Encoding")
		return c.Bytes(http.StatusNotModified, "", nil)
	}
	return c.Bytes(e.status, "", e.body)
}
