package static

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestMain(m *testing.M) { testkit.MainWithoutLeaks(m) }

var (
	large = strings.Repeat("0123456789", 30_000)
	tree  = map[string]string{
		"index.html": "<p>home", "app.js": "plain", "app.js.br": "brotli", "app.js.gz": "gzip", "large.txt": large, "empty": "",
		"docs/index.html": "<p>docs", "bare/<b> #?.txt": "odd", "bare/.hidden": "secret", "bare/sub/x": "x",
		".env": "secret", ".git/config": "secret", ".well-known/security.txt": "contact",
	}
)

// onDisk writes the tree beside a file that must stay out of reach.
func onDisk(t *testing.T) string {
	dir := filepath.Join(t.TempDir(), "public")
	for name, content := range tree {
		path := filepath.Join(dir, name)
		os.MkdirAll(filepath.Dir(path), 0o700)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Skipf("this file system cannot hold the tree: %v", err)
		}
	}
	outside := filepath.Join(dir, "..", "outside")
	os.WriteFile(outside, []byte("secret"), 0o600)
	os.Symlink(outside, filepath.Join(dir, "absolute"))
	os.Symlink("..", filepath.Join(dir, "up"))
	return dir
}

// A requestFunc sends a request as it is written, and returns the response and its body.
type requestFunc func(line string, headers ...string) (*http.Response, string)

func serve(t *testing.T, mode servertest.Mode, h brisk.Handler) requestFunc {
	router := brisk.NewRouter()
	router.Get("/assets/{version}/", h)
	router.Mount("/mounted", h)
	router.Mount("/stripped", http.StripPrefix("/stripped", h))
	router.Handle("/", h)
	ts := mode.Serve(t, router)
	return func(line string, headers ...string) (*http.Response, string) {
		conn := ts.Dial()
		defer conn.Close()
		conn.Send(servertest.Request(line, strings.Join(append(headers, ""), "\r\n"), ""))
		res, err := http.ReadResponse(conn.Reader, &http.Request{Method: strings.Fields(line)[0]})
		testkit.Check(t, err)
		return res, servertest.ReadBody(t, res)
	}
}

func onEachSource(t *testing.T, options Options, test func(*testing.T, requestFunc)) {
	t.Run("directory", func(t *testing.T) {
		h, err := Dir(onDisk(t), options)
		testkit.Check(t, err)
		test(t, serve(t, servertest.Default, h))
	})
	t.Run("embedded", func(t *testing.T) {
		files := fstest.MapFS{}
		for name, content := range tree {
			files[name] = &fstest.MapFile{Data: []byte(content)}
		}
		test(t, serve(t, servertest.Default, FS(files, options)))
	})
}

// expect checks a status, and a body or a header.
func (request requestFunc) expect(t *testing.T, line string, headers []string, status int, want string) {
	t.Helper()
	res, body := request(line, headers...)
	name, value, _ := strings.Cut(want, ": ")
	if res.StatusCode != status || want != "" && body != want && (value == "" || res.Header.Get(name) != value) || strings.Contains(body, "secret") {
		t.Errorf("%s %q: %d %v %.100q; want %d %.100q", line, headers, res.StatusCode, res.Header, body, status, want)
	}
}

func TestDefaults(t *testing.T) {
	onEachSource(t, Options{}, func(t *testing.T, request requestFunc) {
		for line, want := range map[string]string{
			"GET /": "<p>home", "GET /assets/v1/": "<p>home", "GET /assets/v1/docs/": "<p>docs", "GET /mounted/app.js": "plain", "GET /stripped/docs/": "<p>docs",
			"GET /large.txt": large, "HEAD /large.txt": "Content-Length: 300000", "HEAD /app.js": "Content-Type: text/javascript; charset=utf-8",
			"GET /empty": "Content-Length: 0", "GET /bare/%3Cb%3E%20%23%3F.txt": "odd", "GET /.well-known/security.txt": "contact",
		} {
			for range 2 {
				request.expect(t, line, []string{"Accept-Encoding: br"}, 200, want)
			}
		}
		request.expect(t, "GET /docs?a=b", nil, 301, "Location: ./docs/?a=b")
		request.expect(t, "GET /mounted", nil, 301, "Location: ./mounted/")
		request.expect(t, "POST /app.js", nil, 405, "Allow: GET, HEAD")
		for _, path := range []string{
			"/nothing", "/docs%2Findex.html", "/assets/v1%2fdocs/index.html", "/bare", "/bare/", "/app.js/", "/.env", "/%2eenv", "/.git/config", "/bare/.hidden", "/%2e%2e/outside", "/..%2foutside",
			"/docs%2f..%2f..%2foutside", `/..\outside`, "/..%5coutside", "/app.js%00", "/absolute", "/up/outside", "/%2fetc/passwd", "/%ff", "/" + large[:5000],
		} {
			request.expect(t, "GET "+path, nil, 404, "")
		}
		request.expect(t, "GET /../outside", nil, 307, "Location: /outside")
	})
}

func TestConditionsAndRanges(t *testing.T) {
	onEachSource(t, Options{CacheControl: "max-age=60"}, func(t *testing.T, request requestFunc) {
		tags := map[string]bool{}
		for _, name := range []string{"index.html", "large.txt", "app.js"} {
			line, content := "GET /"+name, tree[name]
			res, _ := request(line)
			tag := res.Header.Get("Etag")
			tags[tag] = true
			request.expect(t, line, []string{"If-None-Match: " + tag}, 304, "Cache-Control: max-age=60")
			request.expect(t, line, []string{`If-None-Match: "other"`}, 200, content)
			request.expect(t, line, []string{`If-Match: "other"`}, 412, "")
			request.expect(t, line, []string{"Range: bytes=2-", "If-Range: " + tag}, 206, content[2:])
			request.expect(t, line, []string{"Range: bytes=2-", `If-Range: "other"`}, 200, content)
			request.expect(t, line, []string{"Range: bytes=999999-"}, 416, "")
			if modified := res.Header.Get("Last-Modified"); modified != "" {
				request.expect(t, line, []string{"If-Modified-Since: " + modified}, 304, "")
			}
			request.expect(t, line, nil, 200, content)
		}
		if len(tags) != 3 {
			t.Errorf("tags: %v", tags)
		}
	})
}

func TestOptions(t *testing.T) {
	onEachSource(t, Options{Precompressed: true, Fallback: "index.html", Listings: true}, func(t *testing.T, request requestFunc) {
		tags := map[string]bool{}
		for accepted, want := range map[string]string{"gzip, br": "br brotli", "gzip, br;q=0.5": "gzip gzip", "zstd": " plain"} {
			res, body := request("GET /app.js", "Accept-Encoding: "+accepted)
			tags[res.Header.Get("Etag")] = true
			if h := res.Header; h.Get("Content-Encoding")+" "+body != want || h.Get("Vary") != "Accept-Encoding" || !strings.Contains(h.Get("Content-Type"), "javascript") {
				t.Errorf("%s: %v %q", accepted, h, body)
			}
		}
		if len(tags) != 3 {
			t.Errorf("each encoding needs its own tag: %v", tags)
		}
		request.expect(t, "GET /users/7", nil, 200, "Cache-Control: no-cache")
		request.expect(t, "GET /users/a.b", []string{"Accept: text/html,*/*"}, 200, "<p>home")
		request.expect(t, "GET /missing.js", []string{"Accept: */*"}, 404, "")
		_, page := request("GET /bare/")
		if !strings.Contains(page, `<a href="./%3Cb%3E%20%23%3F.txt">&lt;b&gt; #?.txt</a>`) || !strings.Contains(page, `"./sub/"`) || strings.Contains(page, "hidden") {
			t.Error(page)
		}
	})
}

func TestChangesOnDiskShow(t *testing.T) {
	// serveAndChange changes files that have been served. A large one shows it at once.
	serveAndChange := func(t *testing.T, mode servertest.Mode) requestFunc {
		dir := onDisk(t)
		h, _ := Dir(dir, Options{})
		request := serve(t, mode, h)
		request("GET /app.js")
		request("GET /large.txt")
		request("GET /empty")
		os.WriteFile(filepath.Join(dir, "app.js"), []byte("newer"), 0o600)
		os.WriteFile(filepath.Join(dir, "large.txt"), []byte(large[:100_000]), 0o600)
		os.Remove(filepath.Join(dir, "empty"))
		request.expect(t, "GET /large.txt", nil, 200, large[:100_000])
		return request
	}
	serveAndChange(t, servertest.Default) // which sends it with sendfile
	synctest.Test(t, func(t *testing.T) {
		request := serveAndChange(t, servertest.Default.InMemory())
		time.Sleep(cacheTTL)
		request.expect(t, "GET /app.js", nil, 200, "newer")
		request.expect(t, "GET /empty", nil, 404, "")
	})

	if _, err := Dir(filepath.Join(t.TempDir(), "nowhere"), Options{}); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing directory: %v", err)
	}
}

func TestCacheIsBounded(t *testing.T) {
	files, content := fstest.MapFS{}, make([]byte, maxInMemory)
	for i := range 2 * cacheSize / maxInMemory {
		files[fmt.Sprint(i)] = &fstest.MapFile{Data: content}
	}
	c := &cache{fsys: files}
	for name := range files {
		c.get(name)
	}
	held := 0
	for _, f := range c.files.Range {
		held += len(f.(*file).data)
	}
	if held == 0 || held > cacheSize {
		t.Errorf("it holds %d bytes", held)
	}
}
