package experiment

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/briskhttp/brisk/lab/internal/proc"
	"github.com/briskhttp/brisk/lab/internal/results"
)

// A subject is a running lab/servers/soak.
type subject struct {
	*proc.Group
	process   *os.Process
	addresses map[string]string // by flag
	raceLog   string            // each process adds its id to this path
}

// startSubject starts the server with a loopback address for each of the
// listeners' flags, and returns once it listens on them all.
func (r *Runner) startSubject(ctx context.Context, race bool, workers int, listeners ...string) (*subject, error) {
	name, verb := "soak", []string{"build"}
	if race {
		name, verb = "soak-race", []string{"build", "-race"}
	}
	program, err := r.builder.goProgram(ctx, name, "./servers/soak", "", verb...)
	if err != nil {
		return nil, err
	}
	logs, err := os.MkdirTemp(r.builder.dir, "races")
	if err != nil {
		return nil, err
	}
	s := &subject{raceLog: filepath.Join(logs, "race")}
	s.addresses, err = freeAddresses(append(listeners, "vitals"))
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, fmt.Sprint("-workers=", workers))
	for flag, address := range s.addresses {
		cmd.Args = append(cmd.Args, "-"+flag, address)
	}
	cmd.Env = append(os.Environ(), `GORACE=atexit_sleep_ms=0 log_path="`+s.raceLog+`"`)
	s.Group, err = proc.Start(cmd, nil)
	if err != nil {
		return nil, err
	}
	s.process = cmd.Process
	deadline := time.Now().Add(startLimit)
	for _, address := range s.addresses {
		for ; err == nil && !listening(address); time.Sleep(10 * time.Millisecond) {
			err = cmp.Or(ctx.Err(), s.Ended())
			if err == nil && time.Now().After(deadline) {
				err = fmt.Errorf("it was not listening on %s after %v; its output:\n%s", address, startLimit, s.Output())
			}
		}
	}
	if err != nil {
		s.Stop()
		return nil, fmt.Errorf("the soak server: %w", err)
	}
	return s, nil
}

// freeAddresses holds each port until it has them all, so that they differ.
func freeAddresses(names []string) (map[string]string, error) {
	addresses := map[string]string{}
	for _, name := range names {
		l, err := net.Listen("tcp4", "127.0.0.1:0")
		if err != nil {
			return nil, err
		}
		defer l.Close()
		addresses[name] = l.Addr().String()
	}
	return addresses, nil
}

func (s *subject) vitals(ctx context.Context) (v results.Vitals, err error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+s.addresses["vitals"], nil)
	if err != nil {
		return v, err
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return v, cmp.Or(s.Ended(), err)
	}
	defer res.Body.Close()
	err = json.NewDecoder(res.Body).Decode(&v)
	return v, err
}

// races returns the start of each report from the process and its workers.
func (s *subject) races() (reports string) {
	paths, _ := filepath.Glob(s.raceLog + ".*") // the pattern is sound
	for _, path := range paths[:min(len(paths), 3)] {
		text, err := os.ReadFile(path)
		if err != nil {
			text = []byte(err.Error())
		}
		reports += fmt.Sprintf("%s:\n%.6000s\n", filepath.Base(path), text)
	}
	return reports
}
