package load

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var (
	requestLine = regexp.MustCompile(`^([A-Za-z-]+)\s+([^:\s]\S*)$`)
	weightLine  = regexp.MustCompile(`(?i)^#\s*weight\s*[:=]\s*(.*)$`)
)

// AddHeader adds a line of the form "Name: value" to h.
func AddHeader(h http.Header, line string) error {
	name, value, ok := strings.Cut(line, ":")
	name, value = strings.TrimSpace(name), strings.TrimSpace(value)
	if !ok || !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(value) {
		return fmt.Errorf("%q is not a header of the form \"Name: value\"", line)
	}
	h.Add(name, value)
	return nil
}

// ReadTargets reads a file in vegeta's HTTP format: for each target a line
// "METHOD URL", then any header lines, then perhaps "@file" for the body. A
// target's weight is how often it is listed, times the N of a comment
// "# weight: N" above it. A URL may be just a path.
//
// All the targets must be on one server. That is base, or if base is nil, the
// first target's, and ReadTargets returns it.
func ReadTargets(name string, base *url.URL) ([]Target, *url.URL, error) {
	raw, err := os.ReadFile(name)
	if err != nil {
		return nil, nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(raw))
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", name, err)
	}
	r := targetsReader{base: base, dir: filepath.Dir(name)}
	for i, line := range strings.Split(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(text), "\n") {
		if err := r.line(strings.TrimSpace(line)); err != nil {
			return nil, nil, fmt.Errorf("%s, line %d: %w", name, i+1, err)
		}
	}
	if len(r.targets) == 0 {
		return nil, nil, fmt.Errorf("%s has no targets; each starts with a line such as \"GET /ping\"", name)
	}
	return r.targets, r.base, nil
}

type targetsReader struct {
	base    *url.URL
	dir     string
	targets []Target
	weight  int // of the next target
}

func (r *targetsReader) line(line string) (err error) {
	if m := weightLine.FindStringSubmatch(line); m != nil {
		r.weight, err = strconv.Atoi(m[1])
		if err != nil || r.weight < 1 || r.weight > maxWeight {
			return fmt.Errorf("the weight %q is not a whole number from 1 to %d", m[1], maxWeight)
		}
		return nil
	}
	if m := requestLine.FindStringSubmatch(line); m != nil {
		return r.start(strings.ToUpper(m[1]), m[2])
	}
	if line == "" || line[0] == '#' {
		return nil
	}
	if len(r.targets) == 0 || strings.HasPrefix(line, "http://") || strings.HasPrefix(line, "https://") {
		return fmt.Errorf("%q is not a method and a URL, such as \"GET /ping\"", line)
	}
	t := &r.targets[len(r.targets)-1]
	file, ok := strings.CutPrefix(line, "@")
	if !ok {
		return AddHeader(t.Header, line)
	}
	if t.Body != nil {
		return fmt.Errorf("%s %s already has a body", t.Method, t.Path)
	}
	if !filepath.IsAbs(file) {
		file = filepath.Join(r.dir, file)
	}
	t.Body, err = os.ReadFile(file)
	return err
}

func (r *targetsReader) start(method, target string) error {
	u, err := url.Parse(target)
	switch {
	case err != nil:
		return err
	case u.Host == "" && target[0] != '/' || u.Host != "" && u.Scheme != "http" && u.Scheme != "https":
		return fmt.Errorf("%q is neither an http or https URL nor a path", target)
	case r.base == nil && u.Host == "":
		return fmt.Errorf("%q names no server; give a URL here or on the command line", target)
	case r.base == nil:
		r.base = u
	case u.Host != "" && (u.Scheme != r.base.Scheme || Address(u) != Address(r.base)):
		return fmt.Errorf("%s is not on %s://%s, and one run loads one server", target, r.base.Scheme, r.base.Host)
	}
	r.targets = append(r.targets, Target{Method: method, Path: u.RequestURI(), Header: http.Header{}, Weight: max(r.weight, 1)})
	r.weight = 0
	return nil
}
