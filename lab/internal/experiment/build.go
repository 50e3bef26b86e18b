package experiment

import (
	"bytes"
	"cmp"
	"context"
	"debug/buildinfo"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/briskhttp/brisk/internal/selfsigned"
	"github.com/briskhttp/brisk/lab/servers/work"
)

// buildLimit bounds one step of a build, downloads included.
const buildLimit = 15 * time.Minute

// A builder makes each program once, in a directory that lasts as long as the run.
type builder struct {
	lab, dir string // the lab's module, and where to build
	built    map[string]bool
	versions map[string]string
}

func newBuilder(ctx context.Context) (*builder, error) {
	b := &builder{built: map[string]bool{}, versions: map[string]string{}}
	lab, err := b.run(ctx, "", "go", "list", "-m", "-f", "{{.Dir}}", "github.com/briskhttp/brisk/lab")
	if err != nil {
		return nil, fmt.Errorf("run the lab from a checkout of Brisk, with \"go run -C lab . run\": %w", err)
	}
	b.lab = lab
	b.versions["brisk"] = "not a git checkout"
	if commit, err := b.run(ctx, lab, "git", "describe", "--always", "--dirty"); err == nil {
		b.versions["brisk"] = commit
	}
	b.dir, err = os.MkdirTemp("", "lab")
	return b, err
}

func (b *builder) run(ctx context.Context, dir, program string, args ...string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, buildLimit)
	defer cancel()
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir, cmd.Stderr, cmd.WaitDelay = dir, &complaints, time.Second
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s %s: %w\n%s%s", program, strings.Join(args, " "), err, out, &complaints)
	}
	return strings.TrimSpace(string(out)), nil
}

// rivals names the modules whose versions belong in the results.
var rivals = map[string]string{
	"github.com/valyala/fasthttp": "fasthttp", "github.com/gofiber/fiber/v3": "fiber",
	"github.com/gin-gonic/gin": "gin", "github.com/labstack/echo/v5": "echo",
	"github.com/goccy/go-json": "go-json",
}

// goProgram runs a go command that makes the named program, and returns its path.
func (b *builder) goProgram(ctx context.Context, name, pkg, ablated string, verb ...string) (string, error) {
	dir := filepath.Join(b.dir, name)
	program := filepath.Join(dir, name+".exe")
	if b.built[name] {
		return program, nil
	}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	// Linking is most of a build, and -w saves it the debugger's tables.
	flags := []string{"-ldflags=-w"}
	if ablated != "" {
		flags = []string{"-tags=ablation", "-ldflags=-w -X github.com/briskhttp/brisk/internal/ablation.switchName=" + ablated}
	}
	_, err := b.run(ctx, b.lab, "go", slices.Concat(verb, flags, []string{"-o", program, pkg})...)
	if err != nil {
		return "", err
	}
	info, err := buildinfo.ReadFile(program)
	if err != nil {
		return "", err
	}
	b.built[name], b.versions["go"] = true, info.GoVersion
	for _, dep := range info.Deps {
		if rival := rivals[dep.Path]; rival != "" {
			b.versions[rival] = dep.Version
		}
	}
	return program, nil
}

// nodeScript installs the Node servers from their lock file, and returns the
// path of one.
func (b *builder) nodeScript(ctx context.Context, script string) (string, error) {
	dir := filepath.Join(b.dir, "node")
	if !b.built["node"] {
		source := os.DirFS(filepath.Join(b.lab, "servers", "node"))
		if err := os.CopyFS(dir, source); err != nil {
			return "", err
		}
		if _, err := b.run(ctx, dir, "npm", "ci", "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund"); err != nil {
			os.RemoveAll(dir)
			return "", err
		}
		listing, err := b.run(ctx, dir, "node", "-p", `JSON.stringify({node: process.version, ...require("./package.json").dependencies})`)
		if err == nil {
			err = json.Unmarshal([]byte(listing), &b.versions)
		}
		if err != nil {
			return "", err
		}
		b.built["node"] = true
	}
	return filepath.Join(dir, script), nil
}

// nodeRoutes writes the routes other than /ping for a Node server to read.
func (b *builder) nodeRoutes(routes []*work.Route) (string, error) {
	type route struct {
		Path    string   `json:"path"`
		Type    string   `json:"type"`
		DelayMS int64    `json:"delayMs"`
		Bodies  []string `json:"bodies"`
	}
	data := []route{}
	for _, r := range routes {
		if r.Path == "/ping" {
			continue
		}
		entry := route{Path: r.Path, Type: r.Type, DelayMS: r.Delay.Milliseconds()}
		for _, body := range r.Bodies {
			entry.Bodies = append(entry.Bodies, string(body))
		}
		data = append(data, entry)
	}
	path := filepath.Join(b.dir, "routes.json")
	text, _ := json.Marshal(data) // strings and numbers always encode
	return path, os.WriteFile(path, text, 0o600)
}

// unavailable returns why s cannot take part in w here, or "".
func (s Server) unavailable(w workload) string {
	routes := w.routes()
	computes := slices.ContainsFunc(routes, func(r *work.Route) bool { return r.Compute != nil })
	switch {
	case s.role != w.role:
		return "it does not play the part that this case measures"
	case s.nginx:
		if _, err := exec.LookPath("nginx"); err != nil {
			return "nginx is not installed"
		}
		return ""
	case runtime.GOOS != "linux" && (s.canned || s.ablated != ""):
		return "it runs only on Linux"
	case s.canned && (computes || len(routes) > 1 || routes[0].Delay > 0 || w.backend != ""):
		return "it can only repeat the replies of one route"
	case !s.hasRoutes(w):
		return "the lab has not given it this route"
	case w.http2 && s.url == nil && !slices.Contains([]string{"brisk", "router", "nethttp", "gin", "echo", "shopbrisk", "shopgin", "fairness"}, s.program):
		return "it does not serve HTTP/2"
	case w.secure && (s.canned || s.script != "" || s.Name == "fasthttp-prefork" || s.Name == "brisk-prefork"):
		return "the lab has no TLS form of it"
	case s.url != nil && w.secure != (s.url.Scheme == "https"):
		return "the scheme of its URL is not this case's"
	case s.script == "":
		return ""
	case computes:
		return "only the Go servers have /compute"
	}
	for _, program := range []string{"node", "npm"} {
		if _, err := exec.LookPath(program); err != nil {
			return program + " is not installed"
		}
	}
	return ""
}

// hasRoutes reports whether s may serve the routes of w. The check of its
// responses decides for a user's server and for the floor.
func (s Server) hasRoutes(w workload) bool {
	switch {
	case w.app == fairnessApp:
		return s.app == fairnessApp
	case s.url != nil:
		return true
	case w.only != nil:
		return s.app == w.app && slices.Contains(w.only, s.program)
	}
	return s.app == w.app || s.canned
}

// command builds one of the lab's servers, and returns how to start it.
func (b *builder) command(ctx context.Context, s Server, w workload, routes []*work.Route, port string) ([]string, error) {
	if s.nginx {
		return b.nginxCommand(ctx, port, s.backend)
	}
	if s.script != "" {
		script, err := b.nodeScript(ctx, s.script)
		if err != nil {
			return nil, err
		}
		data, err := b.nodeRoutes(routes)
		return []string{"node", script, "--port", port, "--routes", data}, err
	}
	name := s.program
	if s.ablated != "" {
		name = s.Name
	}
	program, err := b.goProgram(ctx, name, "./servers/"+s.program, s.ablated, "build")
	command := append([]string{program, "-port", port, fmt.Sprint("-catalog=", w.catalog)}, s.args...)
	if w.fairness != nil {
		command = append(command, fmt.Sprint("-processors=", w.fairness.Processors))
	}
	if s.canned {
		command = append(command, "-route", routes[0].Path)
	}
	if name, ok := strings.CutPrefix(routes[0].Path, "/files/"); ok && err == nil {
		files := filepath.Join(b.dir, "files")
		command = append(command, "-files", files)
		err = cmp.Or(os.MkdirAll(files, 0o700), os.WriteFile(filepath.Join(files, name), routes[0].Bodies[0], 0o600))
	}
	if w.secure {
		pem := filepath.Join(b.dir, "localhost.pem")
		command = append(command, "-tls", pem)
		if !b.built[pem] && err == nil {
			cert, _ := selfsigned.Certificate("localhost")
			b.built[pem], err = true, os.WriteFile(pem, selfsigned.PEM(cert), 0o600)
		}
	} else if w.http2 {
		command = append(command, "-h2c")
	}
	return command, err
}
