//go:build unix

package prefork

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
)

// launch is how this process was started, recorded before main can change it. The
// path keeps its symbolic links, which a deployment may point elsewhere.
var launch = func() (l struct {
	path, dir string
	args      []string
}) {
	l.dir, _ = os.Getwd()
	l.path, _ = os.Executable()
	l.args = slices.Clone(os.Args)
	if len(l.args) > 0 {
		called, _ := exec.LookPath(l.args[0])
		if !filepath.IsAbs(called) {
			called = l.dir + "/" + called // not cleaned: ".." must follow links
		}
		if running, err := os.Stat(l.path); err == nil && isSameFile(called, running) {
			l.path = called
		}
	}
	return l
}()

func isSameFile(path string, file os.FileInfo) bool {
	info, err := os.Stat(path)
	return err == nil && os.SameFile(info, file)
}

// A program is the file that one set of workers runs. It is held open, so that
// a worker that crashes is replaced by the same code, whatever is on disk by then.
// Only Linux can run a file that has been unlinked.
type program struct{ file *os.File }

func openProgram() (program, error) {
	file, err := os.Open(launch.path)
	return program{file}, err
}

func (p program) path() string {
	if info, err := p.file.Stat(); err == nil && isSameFile(launch.path, info) {
		return launch.path
	}
	return cmp.Or(pathOf(p.file), launch.path)
}
