package static

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// A file of up to largestKept bytes is held in memory. When those add up to
	// cacheSize, they are all dropped, and come back as they are asked for.
	largestKept   = 64 << 10
	cacheSize     = 32 << 20
	entryOverhead = 512

	// trustFor is how long what is known of a file is believed.
	trustFor = time.Second
)

// A file is what is known of one regular file. Only its handles change.
type file struct {
	name                            string
	size                            int64
	modified, looked                time.Time
	etag, lastModified, contentType string
	data                            []byte // nil if it is large
	handles                         handles

	encodings []string // of its precompressed siblings, best first
	encoded   map[string]*file
}

var siblings = [...]struct{ encoding, suffix string }{{"br", ".br"}, {"zstd", ".zst"}, {"gzip", ".gz"}}

type cache struct {
	fsys          fs.FS
	precompressed bool
	files         sync.Map // from name to *file
	bytes         atomic.Int64
}

// get returns nil and no error if name is not a regular file that may be read.
func (c *cache) get(name string) (*file, error) {
	var old *file
	if found, ok := c.files.Load(name); ok {
		if old = found.(*file); time.Since(old.looked) < trustFor {
			return old, nil
		}
	}
	f, err := c.look(name, old)
	if f == nil {
		c.files.Delete(name)
		return nil, err
	}
	for _, s := range siblings {
		if !c.precompressed {
			break
		}
		var before *file
		if old != nil {
			before = old.encoded[s.encoding]
		}
		if sibling, _ := c.look(name+s.suffix, before); sibling != nil {
			if f.encoded == nil {
				f.encoded = make(map[string]*file)
			}
			f.encodings, f.encoded[s.encoding] = append(f.encodings, s.encoding), sibling
		}
	}
	if c.bytes.Add(f.weight()-old.weight()) > cacheSize {
		c.files.Clear()
		c.bytes.Store(f.weight())
	}
	c.files.Store(strings.Clone(name), f)
	return f, nil
}

func (f *file) weight() int64 {
	if f == nil {
		return 0
	}
	n := int64(len(f.data) + len(f.name) + entryOverhead)
	for _, sibling := range f.encoded {
		n += sibling.weight()
	}
	return n
}

// look describes a file, reading it only if it is not the same as old.
func (c *cache) look(name string, old *file) (*file, error) {
	info, err := fs.Stat(c.fsys, name)
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	f := &file{name: strings.Clone(name), size: info.Size(), modified: info.ModTime(), looked: time.Now()}
	// Clocks are coarse, so a file that was young when it was read may have
	// changed since without its time changing.
	if old != nil && old.size == f.size && old.modified.Equal(f.modified) && old.looked.Sub(old.modified).Abs() > trustFor {
		f.etag, f.lastModified, f.contentType, f.data = old.etag, old.lastModified, old.contentType, old.data
		return f, nil
	}
	content, err := c.fsys.Open(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer content.Close()
	start, err := io.ReadAll(io.LimitReader(content, largestKept+1))
	if err != nil {
		return nil, err
	}
	if len(start) <= largestKept {
		f.data = append([]byte{}, start...)
	}
	if f.contentType = mime.TypeByExtension(path.Ext(name)); f.contentType == "" {
		f.contentType = http.DetectContentType(start)
	}
	// Embedded files, and those of reproducible builds, have no useful time.
	timed := f.modified.Unix() > 1
	if timed {
		f.lastModified = f.modified.UTC().Format(http.TimeFormat)
	}
	if timed && f.data == nil {
		f.etag = fmt.Sprintf(`"%x-%x"`, f.modified.UnixNano(), f.size)
		return f, nil
	}
	hash := sha256.New()
	hash.Write(start)
	if _, err := io.Copy(hash, content); err != nil {
		return nil, err
	}
	f.etag = fmt.Sprintf(`"%x"`, hash.Sum(nil)[:12])
	return f, nil
}
