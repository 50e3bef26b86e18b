package brisk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/message"
)

var errReplied = errors.New("brisk: the reply already has a body; Text, Bytes and JSON give all of it (is a return missing?)")

// SetHeader sets a header of the reply, replacing any values that it had. It
// has no effect once the reply is committed. Control characters in value are
// sent as spaces, and a header with an invalid name is not sent.
func (c Ctx) SetHeader(name, value string) { c.editHeader(dropOld|addNew, name, value) }

// AddHeader is like [Ctx.SetHeader], but keeps the values that the header had.
func (c Ctx) AddHeader(name, value string) { c.editHeader(addNew, name, value) }

// DelHeader removes a header from the reply, unless that is committed.
func (c Ctx) DelHeader(name string) { c.editHeader(dropOld, name, "") }

func (c Ctx) editHeader(change headerChange, name, value string) {
	if c.detour != nil {
		c.detour.edit(c, change, name, value)
	} else if x := c.lock(); x != nil {
		defer x.mu.Unlock()
		if !x.out.committed {
			x.out.edit(change, name, value)
		}
	}
}

// ResponseHeader returns the first value of a header of the reply, or "".
func (c Ctx) ResponseHeader(name string) string {
	if c.detour != nil && c.live() {
		return c.detour.w.Header().Get(name)
	}
	x := c.lockWriter()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	value := x.out.get(name)
	if value == "" && message.EqualFold(name, "Content-Type") {
		return x.out.head.ContentType
	}
	return value
}

// AddTrailer adds a field to be sent after the body. Over HTTP/1.1 it is lost
// if the reply's length has been sent, so add it before a long Text, Bytes or
// JSON, or write the body with Write.
func (c Ctx) AddTrailer(name, value string) {
	if c.detour != nil && message.MayTrail(name) {
		c.detour.announce(c, name)
	}
	if x := c.lock(); x != nil {
		defer x.mu.Unlock()
		x.out.addTrailer(name, value)
	}
}

func checkStatus(status int) {
	if status < 200 || status > 999 {
		panic(fmt.Sprintf("brisk: %d is not the status of a final reply; use one from 200 to 999", status))
	}
}

// SetStatus sets the reply's status, which is 200 by default. It has no effect
// once the reply is committed. It panics unless status is from 200 to 999.
func (c Ctx) SetStatus(status int) {
	checkStatus(status)
	if x := c.lock(); x != nil {
		defer x.mu.Unlock()
		if !x.out.committed {
			x.out.head.Status = status
		}
	}
}

// Status returns the status that the reply has so far.
func (c Ctx) Status() int {
	x := c.lock()
	if x == nil {
		return 0
	}
	defer x.mu.Unlock()
	switch {
	case x.out.head.Status != 0:
		return x.out.head.Status
	case x.out.hijacked:
		return http.StatusSwitchingProtocols
	}
	return http.StatusOK
}

// Written returns how many bytes the reply's body has so far.
func (c Ctx) Written() int64 {
	x := c.lock()
	if x == nil {
		return 0
	}
	defer x.mu.Unlock()
	return x.out.written
}

// Committed reports whether the reply's head is past changing. That happens at
// the first Flush, when the body passes 16 KiB, and at a hijack.
func (c Ctx) Committed() bool {
	detoured := c.detour != nil && c.detour.hasBegun()
	x := c.lock()
	if x == nil {
		return false
	}
	defer x.mu.Unlock()
	return x.out.committed || x.out.hijacked || detoured
}

// Text replies with s as the whole body: plain text, unless Content-Type is set.
//
// Like Bytes and JSON, it fails if the reply already has a body, sends none with
// a 204 or a 304, and panics on a status that [Ctx.SetStatus] would not take.
func (c Ctx) Text(status int, s string) error {
	return c.reply(status, "text/plain; charset=utf-8", false, arena.View(s))
}

// Bytes replies with b as the whole body. A long b is sent without a copy, and
// b may be reused as soon as Bytes returns. An empty contentType leaves that
// header as it is.
func (c Ctx) Bytes(status int, contentType string, b []byte) error {
	return c.reply(status, contentType, contentType != "", b)
}

// A jsonBuffer is an encoder and the buffer that it writes to.
type jsonBuffer struct {
	bytes.Buffer
	encoder *json.Encoder
}

// maxKeptJSON is the largest buffer worth keeping for another reply.
const maxKeptJSON = 256 << 10

var jsonBuffers = sync.Pool{New: func() any {
	b := new(jsonBuffer)
	b.encoder = json.NewEncoder(&b.Buffer)
	return b
}}

// JSON replies with v, encoded by encoding/json or the router's codec, as the
// whole body. Its type is application/json unless Content-Type is set.
func (c Ctx) JSON(status int, v any) error {
	if codec := c.settings().json; codec != nil {
		body, err := codec.Marshal(v)
		if err != nil {
			return err
		}
		return c.reply(status, "application/json", false, body)
	}
	b := jsonBuffers.Get().(*jsonBuffer)
	defer func() {
		if b.Reset(); b.Cap() <= maxKeptJSON {
			jsonBuffers.Put(b)
		}
	}()
	if err := b.encoder.Encode(v); err != nil {
		return err
	}
	return c.reply(status, "application/json", false, bytes.TrimSuffix(b.Bytes(), []byte("\n")))
}

// reply gives the whole body. contentType replaces an earlier one if force.
func (c Ctx) reply(status int, contentType string, force bool, body []byte) error {
	checkStatus(status)
	if !message.BodyAllowed(status) {
		body = nil
	}
	if c.detour != nil {
		return c.detour.reply(c, status, contentType, force, body)
	}
	x := c.lockWriter()
	if x == nil {
		return ErrStale
	}
	defer x.mu.Unlock()
	return x.replyWhole(status, contentType, force, body)
}

// Write adds p to the reply's body. Unless Content-Type is set, the start of
// the body decides it, as in net/http. The request's body can still be read.
func (c Ctx) Write(p []byte) (int, error) {
	if c.detour != nil {
		return c.detour.write(c, p)
	}
	x := c.lockWriter()
	if x == nil {
		return 0, ErrStale
	}
	defer x.mu.Unlock()
	x.allowDuplex()
	return x.write(p)
}

// WriteString is Write for a string.
func (c Ctx) WriteString(s string) (int, error) { return c.Write(arena.View(s)) }

// Flush commits the reply and sends the client what has been written.
func (c Ctx) Flush() error {
	if c.detour != nil {
		return c.detour.flush(c)
	}
	x := c.lockWriter()
	if x == nil {
		return ErrStale
	}
	defer x.mu.Unlock()
	x.allowDuplex()
	return x.flush()
}
