package experiment

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// A patch replaces one piece of one of Brisk's files. It reaches the compiler
// through "go build -overlay", so the library has no switches and the checkout
// is not touched.
type patch struct{ file, old, new string }

var unpooled = []patch{
	{"conn_http1.go", "s.workspaces.Get().(*workspace)", "newWorkspace(s)"},
	{"conn_http1.go", "s.workspaces.Put(w)", ""},
}

var copying = []patch{
	{"exchange.go", "x.run(s.native, nil)", "x.bridged(); x.run(s.native, nil)"},
}

var unreused = []patch{
	{"internal/engine/scheduler/fairness.go", "return now >= w.turnEnds", "over := w.turnEnds == 0; w.turnEnds = 0; return over"},
	{"internal/engine/scheduler/worker.go", "if s.stopped {", "if true {"},
}

var unbatched = []patch{
	{"internal/engine/pending_linux.go", "len(w.bytes)+len(p) <= maxPending", "false"},
}

var stdParser = []patch{
	{"internal/pipeline/pipeline.go", "p.parser.Parse(&p.Request, unread, p.config.MaxHead)", "p.parseWithNetHTTP(unread)"},
	{"internal/pipeline/pipeline.go", `"io"`, `"bufio"; "io"; "net/http"`},
	{"internal/pipeline/pipeline.go", "type Pipeline struct {", `
func (p *Pipeline) parseWithNetHTTP(unread []byte) (int, error) {
	p.source.Reset(unread)
	p.lines.Reset(&p.source)
	parsed, err := http.ReadRequest(&p.lines)
	if err != nil {
		return 0, message.BadRequest("malformed or incomplete request")
	}
	r, size := &p.Request, len(unread)-p.source.Len()-p.lines.Buffered()
	r.Buf, r.Major, r.Minor = unread[:size], uint8(parsed.ProtoMajor), uint8(parsed.ProtoMinor)
	r.ContentLength, r.Close = parsed.ContentLength, parsed.Close
	r.Method = message.SpanOf(0, len(parsed.Method))
	r.Target = message.SpanOf(len(parsed.Method)+1, len(parsed.Method)+1+len(parsed.RequestURI))
	return size, r.CheckTarget()
}

type Pipeline struct {
	source bytes.Reader
	lines  bufio.Reader
`},
}

// writeOverlay applies patches to copies, in dir, of the files under root, and
// returns the file to give to -overlay.
func writeOverlay(root, dir string, patches []patch) (string, error) {
	replace := map[string]string{}
	for i, p := range patches {
		original := filepath.Join(root, p.file)
		source, err := os.ReadFile(cmp.Or(replace[original], original))
		if err != nil {
			return "", err
		}
		if n := strings.Count(string(source), p.old); n != 1 {
			return "", fmt.Errorf("the ablation expects %q once in %s and finds it %d times; update ablation.go", p.old, p.file, n)
		}
		replace[original] = filepath.Join(dir, fmt.Sprint(i, ".go"))
		if err := os.WriteFile(replace[original], []byte(strings.Replace(string(source), p.old, p.new, 1)), 0o600); err != nil {
			return "", err
		}
	}
	overlay := filepath.Join(dir, "overlay.json")
	text, _ := json.Marshal(struct{ Replace map[string]string }{replace}) // strings always encode
	return overlay, os.WriteFile(overlay, text, 0o600)
}
