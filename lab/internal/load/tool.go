package load

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/briskhttp/brisk/lab/internal/proc"
)

// A tool is what the drivers that run an outside program share.
type tool struct {
	plan    Plan
	program string
	dir     string // holds the program's input files
}

func newTool(plan Plan, name, install string) (*tool, error) {
	if err := plan.check(); err != nil {
		return nil, err
	}
	program, err := exec.LookPath(name)
	if err != nil {
		return nil, fmt.Errorf("%s is not installed; %s", name, install)
	}
	dir, err := os.MkdirTemp("", "lab-"+name)
	return &tool{plan, program, dir}, err
}

func (t *tool) write(name string, data []byte) error {
	return os.WriteFile(filepath.Join(t.dir, name), data, 0o600)
}

func (t *tool) Close() { os.RemoveAll(t.dir) }

// run runs the program, which should take about d, and has read make a Result
// of its output.
func (t *tool) run(ctx context.Context, d time.Duration, args []string, read func(io.Reader, *Result) error) (*Result, error) {
	ctx, cancel := context.WithTimeout(ctx, d+t.plan.Timeout+30*time.Second)
	defer cancel()
	cmd := exec.CommandContext(ctx, t.program, args...)
	var complaints bytes.Buffer
	cmd.Dir, cmd.Stderr = t.dir, &complaints
	out, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	result, own := NewResult(), proc.CPUTime(os.Getpid())
	var readErr error
	proc.Pinned(t.plan.CPUs, func() {
		err = cmd.Start()
		if err == nil {
			readErr = read(out, result)
			io.Copy(io.Discard, out)
			err = cmd.Wait()
		}
	})
	err = cmp.Or(err, readErr)
	if err != nil {
		return nil, fmt.Errorf("%s: %w\n%s", filepath.Base(t.program), err, &complaints)
	}
	result.CPU = cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime() + proc.CPUTime(os.Getpid()) - own
	return result, nil
}
