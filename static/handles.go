package static

import (
	"io"
	"io/fs"
	"sync"
	"time"
)

// maxIdleHandles bounds the open handles that wait for one file's next request.
const maxIdleHandles = 32

type handle interface {
	fs.File
	io.Seeker
}

// A handlePool keeps a large file open between requests, until its cache entry
// expires. Each request has a handle to itself, for its offset.
type handlePool struct {
	mu      sync.Mutex
	idle    []handle
	closing bool // a timer will close them
}

// open returns f at its start, or nil if it has changed or cannot be rewound.
func (f *file) open(fsys fs.FS) handle {
	var h handle
	f.handles.mu.Lock()
	if n := len(f.handles.idle); n > 0 {
		h, f.handles.idle = f.handles.idle[n-1], f.handles.idle[:n-1]
	}
	f.handles.mu.Unlock()
	if h == nil {
		opened, err := fsys.Open(f.name)
		if err != nil {
			return nil
		}
		var ok bool
		h, ok = opened.(handle)
		if !ok {
			opened.Close()
			return nil
		}
	}
	info, err := h.Stat()
	if err == nil && info.Size() == f.size && info.ModTime().Equal(f.modified) {
		if _, err := h.Seek(0, io.SeekStart); err == nil {
			return h
		}
	}
	h.Close()
	return nil
}

func (f *file) release(h handle) {
	hs, left := &f.handles, cacheTTL-time.Since(f.checked)
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if left <= 0 || len(hs.idle) == maxIdleHandles {
		h.Close()
		return
	}
	hs.idle = append(hs.idle, h)
	if !hs.closing {
		hs.closing = true
		time.AfterFunc(left, hs.close)
	}
}

func (hs *handlePool) close() {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for _, h := range hs.idle {
		h.Close()
	}
	hs.idle, hs.closing = nil, false
}
