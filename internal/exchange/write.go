package exchange

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/briskhttp/brisk/internal/message"
)

var errResponded = errors.New("brisk: the reply already has a body; Text, Bytes and JSON give all of it (is a return missing?)")

// SetHeader implements brisk.Ctx.SetHeader.
func (h Handle) SetHeader(name, value string) { h.editHeader(dropOld|addNew, name, value) }

// AddHeader implements brisk.Ctx.AddHeader.
func (h Handle) AddHeader(name, value string) { h.editHeader(addNew, name, value) }

// DelHeader implements brisk.Ctx.DelHeader.
func (h Handle) DelHeader(name string) { h.editHeader(dropOld, name, "") }

func (h Handle) editHeader(change headerChange, name, value string) {
	if h.override != nil {
		h.override.edit(h, change, name, value)
	} else if x := h.lock(); x != nil {
		defer x.mu.Unlock()
		if !x.out.committed {
			x.out.edit(change, name, value)
		}
	}
}

// ResponseHeader implements brisk.Ctx.ResponseHeader.
func (h Handle) ResponseHeader(name string) string {
	if h.override != nil && h.live() {
		return h.override.w.Header().Get(name)
	}
	x := h.lockWriter()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	value := x.out.get(name)
	if value == "" && message.EqualFold(name, "Content-Type") {
		return x.out.res.ContentType
	}
	return value
}

// AddTrailer implements brisk.Ctx.AddTrailer.
func (h Handle) AddTrailer(name, value string) {
	if h.override != nil && message.MayTrail(name) {
		h.override.announce(h, name)
	}
	if x := h.lock(); x != nil {
		defer x.mu.Unlock()
		x.out.addTrailer(name, value)
	}
}

func checkStatus(status int) {
	if status < 200 || status > 999 {
		panic(fmt.Sprintf("brisk: %d is not the status of a final reply; use one from 200 to 999", status))
	}
}

// SetStatus implements brisk.Ctx.SetStatus.
func (h Handle) SetStatus(status int) {
	checkStatus(status)
	if x := h.lock(); x != nil {
		defer x.mu.Unlock()
		if !x.out.committed {
			x.out.res.Status = status
		}
	}
}

// Status implements brisk.Ctx.Status.
func (h Handle) Status() int {
	x := h.lock()
	if x == nil {
		return 0
	}
	defer x.mu.Unlock()
	switch {
	case x.out.res.Status != 0:
		return x.out.res.Status
	case x.out.hijacked:
		return http.StatusSwitchingProtocols
	}
	return http.StatusOK
}

// Written implements brisk.Ctx.Written.
func (h Handle) Written() int64 {
	x := h.lock()
	if x == nil {
		return 0
	}
	defer x.mu.Unlock()
	return x.out.written
}

// Committed implements brisk.Ctx.Committed.
func (h Handle) Committed() bool {
	overridden := h.override != nil && h.override.hasBegun()
	x := h.lock()
	if x == nil {
		return false
	}
	defer x.mu.Unlock()
	return x.out.committed || x.out.hijacked || overridden
}

// Respond gives the whole body. contentType replaces an earlier one if force.
func (h Handle) Respond(status int, contentType string, force bool, body []byte) error {
	checkStatus(status)
	if !message.BodyAllowed(status) {
		body = nil
	}
	if h.override != nil {
		return h.override.response(h, status, contentType, force, body)
	}
	x := h.lockWriter()
	if x == nil {
		return ErrStale
	}
	defer x.mu.Unlock()
	return x.respondWhole(status, contentType, force, body)
}

// Write implements brisk.Ctx.Write.
func (h Handle) Write(p []byte) (int, error) {
	if h.override != nil {
		return h.override.write(h, p)
	}
	x := h.lockWriter()
	if x == nil {
		return 0, ErrStale
	}
	defer x.mu.Unlock()
	x.allowDuplex()
	return x.write(p)
}

// Flush implements brisk.Ctx.Flush.
func (h Handle) Flush() error {
	if h.override != nil {
		return h.override.flush(h)
	}
	x := h.lockWriter()
	if x == nil {
		return ErrStale
	}
	defer x.mu.Unlock()
	x.allowDuplex()
	return x.flush()
}
