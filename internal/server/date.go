package server

import (
	"net/http"
	"sync/atomic"
	"time"
)

// A dateCache holds the value of the Date field. A timer empties it when the
// second ends, so a busy server reads no clock for it and an idle one never wakes.
type dateCache struct {
	text atomic.Pointer[string]
}

func (d *dateCache) now() string {
	if text := d.text.Load(); text != nil {
		return *text
	}
	return d.refresh()
}

func (d *dateCache) refresh() string {
	t := time.Now()
	text := t.UTC().Format(http.TimeFormat)
	if d.text.CompareAndSwap(nil, &text) {
		time.AfterFunc(time.Second-time.Duration(t.Nanosecond()), func() { d.text.Store(nil) })
	}
	return text
}
