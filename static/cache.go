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
	// A file of up to maxInMemory bytes is held in memory. When those add up to
	// cacheSize, the cache is cleared, and fills again on demand.
	maxInMemory   = 64 << 10
	cacheSize     = 32 << 20
	entryOverhead = 512

	// cacheTTL is how long a cached file is used before it is checked again.
	cacheTTL = time.Second
)

// A file is the cache's entry for one regular file. Only its handles change.
type file struct {
	name                            string
	size                            int64
	modified, checked               time.Time
	etag, lastModified, contentType string
	data                            []byte // nil if it is large
	handles                         handlePool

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
		old = found.(*file)
		if time.Since(old.checked) < cacheTTL {
			return old, nil
		}
	}
	f, err := c.load(name, old)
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
		if sibling, _ := c.load(name+s.suffix, before); sibling != nil {
			if f.encoded == nil {
				f.encoded = make(map[string]*file)
			}
			f.encodings, f.encoded[s.encoding] = append(f.encodings, s.encoding), sibling
		}
	}
	total := c.bytes.Add(f.cost() - old.cost())
	if total > cacheSize {
		c.files.Clear()
		c.bytes.Store(f.cost())
	}
	c.files.Store(strings.Clone(name), f)
	return f, nil
}

func (f *file) cost() int64 {
	if f == nil {
		return 0
	}
	n := int64(len(f.data) + len(f.name) + entryOverhead)
	for _, sibling := range f.encoded {
		n += sibling.cost()
	}
	return n
}

// load makes the entry for a file, and reads it only if it differs from old.
func (c *cache) load(name string, old *file) (*file, error) {
	info, err := fs.Stat(c.fsys, name)
	if err != nil || !info.Mode().IsRegular() {
		return nil, nil
	}
	f := &file{name: strings.Clone(name), size: info.Size(), modified: info.ModTime(), checked: time.Now()}
	// Clocks are coarse, so a file that was modified just before it was read may have
	// changed since without its time changing.
	if old != nil && old.size == f.size && old.modified.Equal(f.modified) && old.checked.Sub(old.modified).Abs() > cacheTTL {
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
	start, err := io.ReadAll(io.LimitReader(content, maxInMemory+1))
	if err != nil {
		return nil, err
	}
	if len(start) <= maxInMemory {
		f.data = append([]byte{}, start...)
	}
	f.contentType = mime.TypeByExtension(path.Ext(name))
	if f.contentType == "" {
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
