package static

import (
	"io"
	"io/fs"
	"sync"
	"time"
)

// mostSpare bounds the open handles that wait for one file's next request.
const mostSpare = 32

type handle interface {
	fs.File
	io.Seeker
}

// handles keeps a large file open between requests, for as long as what is known
// of it is trusted. Each request has a handle to itself, for its offset.
type handles struct {
	mu      sync.Mutex
	spare   []handle
	closing bool // a timer will close them
}

// open returns f at its start, or nil if it has changed or cannot be rewound.
func (f *file) open(fsys fs.FS) handle {
	var h handle
	f.handles.mu.Lock()
	if n := len(f.handles.spare); n > 0 {
		h, f.handles.spare = f.handles.spare[n-1], f.handles.spare[:n-1]
	}
	f.handles.mu.Unlock()
	if h == nil {
		opened, err := fsys.Open(f.name)
		if err != nil {
			return nil
		}
		var ok bool
		if h, ok = opened.(handle); !ok {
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
	hs, left := &f.handles, trustFor-time.Since(f.looked)
	hs.mu.Lock()
	defer hs.mu.Unlock()
	if left <= 0 || len(hs.spare) == mostSpare {
		h.Close()
		return
	}
	if hs.spare = append(hs.spare, h); !hs.closing {
		hs.closing = true
		time.AfterFunc(left, hs.close)
	}
}

func (hs *handles) close() {
	hs.mu.Lock()
	defer hs.mu.Unlock()
	for _, h := range hs.spare {
		h.Close()
	}
	hs.spare, hs.closing = nil, false
}
