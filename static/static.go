// Package static serves a tree of files.
//
// The handler takes the file's name from the part of the path below its route:
//
//	assets, err := static.Dir("public", static.Options{})
//	router.Get("/assets/", assets) // /assets/app.js is public/app.js
//
// It answers conditional and range requests. Small files are kept in memory,
// and large ones are kept open and sent by the kernel, so a change on disk may
// take a second to show.
package static

import (
	"bytes"
	"cmp"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/briskhttp/brisk"
)

// Options tunes a handler. The zero value is safe.
type Options struct {
	// Index is the file that stands for its directory; "index.html" if empty.
	Index string
	// Fallback names the file that is served for a page that does not exist,
	// as a single-page application needs. A missing script or image is still a 404.
	Fallback string
	// Precompressed serves name.br, name.zst or name.gz in place of name, if it
	// exists and the client takes that encoding.
	Precompressed bool
	// CacheControl is the Cache-Control header of the files, if not empty. The
	// fallback always has "no-cache".
	CacheControl string
	// Listings shows what is in a directory that has no index.
	Listings bool
	// DotFiles serves names that start with a dot. ".well-known" is always served.
	DotFiles bool
}

// Dir returns a handler for the files below a directory. Nothing outside it can
// be reached, even through a link.
func Dir(dir string, options Options) (brisk.Handler, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return FS(root.FS(), options), nil
}

// FS returns a handler for the files of fsys, such as an embed.FS. Prefer [Dir]
// to [os.DirFS], which follows links out of its directory.
func FS(fsys fs.FS, options Options) brisk.Handler {
	options.Index = cmp.Or(options.Index, "index.html")
	return (&server{options, &cache{fsys: fsys, precompressed: options.Precompressed}}).serve
}

type server struct {
	Options
	files *cache
}

func (s *server) serve(c brisk.Ctx) error {
	if method := c.Method(); method != http.MethodGet && method != http.MethodHead {
		c.SetHeader("Allow", "GET, HEAD")
		return &brisk.Error{Status: http.StatusMethodNotAllowed}
	}
	fullPath := c.Path()
	sent, query, hasQuery := bytes.Cut(c.Raw().Target(), []byte("?"))
	// To the router an escaped slash is part of a segment. Treated as a separator
	// here, it would bypass the routes that guard a directory.
	if bytes.Contains(sent, []byte("%2F")) || bytes.Contains(sent, []byte("%2f")) {
		return &brisk.Error{Status: http.StatusNotFound}
	}
	depth := strings.Count(c.Pattern(), "/")
	if bytes.HasPrefix(sent, []byte("/")) {
		depth -= bytes.Count(sent, []byte("/")) - strings.Count(fullPath, "/") // what http.StripPrefix has taken
	}
	name, slash := strings.CutSuffix(below(depth, fullPath), "/")
	if name == "" {
		name, slash = ".", strings.HasSuffix(fullPath, "/")
	}
	if !s.allowed(name) {
		return &brisk.Error{Status: http.StatusNotFound}
	}
	wanted := name
	if slash {
		wanted = path.Join(name, s.Index)
	}
	file, err := s.files.get(wanted)
	switch {
	case err != nil:
		return err
	case file != nil:
		return s.send(c, file, s.CacheControl)
	case !slash && s.isPage(name):
		// Relative, so that the Location cannot name another host.
		location := "./" + url.PathEscape(path.Base(fullPath)) + "/"
		if hasQuery {
			location += "?" + string(query)
		}
		return c.Redirect(http.StatusMovedPermanently, location)
	case slash && s.Listings && s.isPage(name):
		return s.list(c, name)
	case s.Fallback != "" && (path.Ext(name) == "" || name == "." || strings.Contains(c.Header("Accept"), "text/html")):
		file, err = s.files.get(s.Fallback)
		if file != nil {
			return s.send(c, file, "no-cache")
		}
	}
	return cmp.Or[error](err, &brisk.Error{Status: http.StatusNotFound})
}

// below returns what follows the first depth slashes of path.
func below(depth int, path string) string {
	for range max(depth, 1) {
		_, path, _ = strings.Cut(path, "/")
	}
	return path
}

func (s *server) allowed(name string) bool {
	if name == "." {
		return true
	}
	if !fs.ValidPath(name) || strings.ContainsAny(name, "\\\x00") {
		return false
	}
	for segment := range strings.SplitSeq(name, "/") {
		if segment[0] == '.' && !s.DotFiles && segment != ".well-known" {
			return false
		}
	}
	return true
}

// isPage reports whether name is a directory that has an index or a listing.
func (s *server) isPage(name string) bool {
	info, err := fs.Stat(s.files.fsys, name)
	if err != nil || !info.IsDir() {
		return false
	}
	index, _ := s.files.get(path.Join(name, s.Index))
	return index != nil || s.Listings
}

// conditionalHeaders make a request conditional or partial.
var conditionalHeaders = []string{"If-None-Match", "If-Modified-Since", "Range", "If-Match", "If-Unmodified-Since"}

func (s *server) send(c brisk.Ctx, f *file, cacheControl string) error {
	contentType := f.contentType
	if len(f.encodings) > 0 {
		if encoding := c.Negotiate("Accept-Encoding", f.encodings...); encoding != "" {
			c.SetHeader("Content-Encoding", encoding)
			f = f.encoded[encoding]
		}
	}
	if cacheControl != "" {
		c.SetHeader("Cache-Control", cacheControl)
	}
	var content io.ReadSeeker
	if f.data == nil {
		h := f.open(s.files.fsys)
		if h == nil {
			c.SetHeader("Content-Type", contentType)
			return c.File(s.files.fsys, f.name) // as it is now, without our tag
		}
		defer f.release(h)
		content = h
	}
	c.SetHeader("Etag", f.etag)
	if slices.ContainsFunc(conditionalHeaders, func(name string) bool { return c.Raw().Header(name) != nil }) || content != nil && c.Method() == http.MethodHead {
		if content == nil {
			content = bytes.NewReader(f.data)
		}
		c.SetHeader("Content-Type", contentType)
		if f.lastModified == "" {
			return c.Content(f.name, time.Time{}, content)
		}
		return c.Content(f.name, f.modified, content)
	}
	c.SetHeader("Accept-Ranges", "bytes")
	if f.lastModified != "" {
		c.SetHeader("Last-Modified", f.lastModified)
	}
	if content == nil {
		return c.Bytes(http.StatusOK, contentType, f.data)
	}
	c.SetHeader("Content-Type", contentType)
	c.SetHeader("Content-Length", strconv.FormatInt(f.size, 10))
	w, _ := c.HTTP()
	_, err := io.CopyN(w, content, f.size)
	return err
}
