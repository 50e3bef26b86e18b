package brisk_test

import (
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/briskhttp/brisk/internal/testkit"
)

const module = "github.com/briskhttp/brisk"

// layers lists internal packages from the top down. One may import only those in later rows.
var layers = [][]string{
	{"server", "bind"},
	{"exchange", "pipeline", "http2"},
	{"route", "http1", "engine"},
	{"message"},
}

// against reports whether an import runs up or across the layers.
func against(pkg, imported string) bool {
	layer := func(path string) int {
		return slices.IndexFunc(layers, func(row []string) bool { return slices.Contains(row, strings.TrimPrefix(path, "/internal/")) })
	}
	if pkg == "/internal/exchange" && (imported == "/internal/http1" || strings.HasPrefix(imported, "/internal/engine")) {
		return true // it knows its connection only through interfaces
	}
	from, to := layer(pkg), layer(imported)
	return from >= 0 && to >= 0 && to <= from
}

// Imports point one way: from the public packages to brisk to internal/.
func TestImportLayers(t *testing.T) {
	out, err := exec.Command("go", "list", "-f", `{{.ImportPath}} {{join .Imports " "}}`, "./...").Output()
	testkit.Check(t, err)
	codecs := map[string]bool{"/internal/message": true, "/internal/http1": true}
	for line := range strings.Lines(string(out)) {
		fields := strings.Fields(line)
		pkg := strings.TrimPrefix(fields[0], module)
		core := pkg == "" || strings.HasPrefix(pkg, "/internal/")
		for _, imported := range fields[1:] {
			first, _, _ := strings.Cut(imported, "/")
			allowed := !strings.Contains(first, ".") || strings.HasPrefix(imported, module+"/internal/") ||
				strings.HasPrefix(imported, "golang.org/x/sys/") || strings.HasPrefix(imported, "golang.org/x/net/")
			ours := strings.HasPrefix(imported, module)
			switch {
			case (pkg == "/internal/storetest" || pkg == "/internal/sharedstore") && imported == module+"/store":
				// They test and implement that package's interface.
			case pkg == "/internal/servertest" && (imported == module || imported == module+"/brisktest"):
			// It starts servers through the public API.
			case strings.HasSuffix(imported, "/internal/storetest") || strings.HasSuffix(imported, "/internal/servertest"):
				t.Errorf("brisk%s imports %s, which is only for tests", pkg, imported)
			case pkg == "/store" && strings.Contains(first, "."):
				t.Errorf("brisk/store must use only the standard library, but imports %s", imported)
			case core && !allowed:
				t.Errorf("brisk%s must not import %s", pkg, imported)
			case pkg == "/middleware" && imported == module+"/prefork":
				t.Error("middleware must not import prefork")
			case pkg == "/middleware" && imported == module+"/internal/workerstate" || imported == module+"/internal/ablation":
			case against(pkg, strings.TrimPrefix(imported, module)):
				t.Errorf("brisk%s imports %s, against the order of the layers", pkg, imported)
			case (pkg == "/middleware" || pkg == "/static") && strings.HasPrefix(imported, module+"/internal/"):
				t.Errorf("brisk%s must use only the public API, but imports %s", pkg, imported)
			case imported == "unsafe" && !strings.HasPrefix(pkg, "/internal/"):
				t.Errorf("brisk%s imports unsafe, which belongs in internal/", pkg)
			case strings.HasPrefix(pkg, "/internal/engine") && (imported == "net/http" || ours && !strings.HasPrefix(imported, module+"/internal/engine/")):
				t.Errorf("the engine knows no HTTP, but brisk%s imports %s", pkg, imported)
			case pkg == "/internal/engine/scheduler" && (imported == "net" || imported == "syscall" || ours && !strings.HasSuffix(imported, "/clock")):
				t.Errorf("the scheduler knows no sockets, but imports %s", imported)
			case codecs[pkg] && (imported == "os" || imported == "syscall" || strings.HasSuffix(imported, "/engine")):
				t.Errorf("brisk%s does no I/O, but imports %s", pkg, imported)
			}
		}
	}
}
