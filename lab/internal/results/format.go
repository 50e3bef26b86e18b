// Package results is the content of results.json, and the statistics that are
// worked out from it. The file holds raw measurements; durations are nanoseconds.
package results

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Format is the version of the file's layout. Adding a field needs no new
// version. Any other change does, with a migration in Read and a sample of the
// old layout in testdata.
const Format = 1

// A File is one run of the lab.
type File struct {
	Format      int               `json:"format"`
	Started     time.Time         `json:"started"`
	Command     []string          `json:"command"`
	Driver      string            `json:"driver"`
	Interrupted bool              `json:"interrupted,omitempty"`
	Machine     Machine           `json:"machine"`
	Versions    map[string]string `json:"versions"`
	Experiments []*Experiment     `json:"experiments"`
}

// A Machine is what the run ran on.
type Machine struct {
	System string `json:"system"`
	Kernel string `json:"kernel"`
	CPU    string `json:"cpu"`
	Cores  int    `json:"cores"`
	Memory int64  `json:"memory_bytes"`
}

// An Experiment has cases, which load real servers, or benchmarks, a soak or growths.
type Experiment struct {
	Name       string       `json:"name"`
	About      string       `json:"about"`
	Cases      []*Case      `json:"cases,omitempty"`
	Benchmarks []*Benchmark `json:"benchmarks,omitempty"`
	Soak       *Soak        `json:"soak,omitempty"`
	Growths    []Growth     `json:"growths,omitempty"`
	Findings   []Finding    `json:"findings,omitempty"`
}

// A Case is one workload, sent to several servers in turn.
type Case struct {
	Name string `json:"name"`
	Work string `json:"work"`
	// Baseline is the server that ratios are taken against.
	Baseline    string        `json:"baseline"`
	Connections int           `json:"connections"`
	Pipeline    int           `json:"pipeline"`
	Rate        float64       `json:"offered_rate,omitempty"`
	Delay       time.Duration `json:"handler_delay,omitempty"`
	// HTTP2 says that the load was HTTP/2. Outside a fairness case, h2load sent
	// it, with Pipeline streams on each connection.
	HTTP2 bool `json:"http2,omitempty"`
	// Background is other load that the servers were under, or nil.
	Background *Background `json:"background,omitempty"`
	// Fairness is nil outside that experiment. In it, Work describes the load,
	// and Connections and Pipeline do not.
	Fairness *Fairness `json:"fairness,omitempty"`
	// Idle says that the case measures the memory of idle connections.
	Idle        bool   `json:"idle,omitempty"`
	ServerCores int    `json:"server_cores"`
	LoadThreads int    `json:"load_threads"`
	Pinned      bool   `json:"pinned"`
	Runs        []*Run `json:"runs"`
	// Skipped says why servers, or the whole case, could not run here.
	Skipped []string `json:"skipped,omitempty"`
	Notes   []Note   `json:"notes,omitempty"`
}

// A Run is one server's part in a case. The i'th rounds of a case's runs were
// measured side by side.
type Run struct {
	Server string `json:"server"`
	URL    string `json:"url"`
	// Codec names the server's JSON package, in a case that compares them.
	Codec string `json:"json_codec,omitempty"`
	// BodyBytes is the least and the most that a right response's body has.
	BodyBytes [2]int64         `json:"body_bytes"`
	Rounds    []Round          `json:"rounds"`
	Latency   Latency          `json:"latency"`
	Errors    map[string]int64 `json:"errors,omitempty"`
	Memory    Memory           `json:"memory"`
	Workers   []Worker         `json:"workers,omitempty"`
	// Background has an entry for each round, if the case has a background.
	Background []BackgroundRound `json:"background,omitempty"`
	// Turns has an entry for each round of a fairness case.
	Turns []Turn `json:"turns,omitempty"`
}

// A Round is one slice of load.
type Round struct {
	Requests  int64         `json:"requests"`
	Missed    int64         `json:"missed,omitempty"`
	Bytes     int64         `json:"bytes"`
	Wall      time.Duration `json:"wall"`
	ServerCPU time.Duration `json:"server_cpu"`
	LoadCPU   time.Duration `json:"load_cpu"`
}

// Latency describes the requests of all rounds.
type Latency struct {
	Mean      time.Duration `json:"mean"`
	Deviation time.Duration `json:"deviation"`
	Max       time.Duration `json:"max"`
	Curve     []Percentile  `json:"curve"`
}

// A Percentile is the latency that a share of the requests stayed within.
type Percentile struct {
	Percent float64       `json:"percent"`
	Latency time.Duration `json:"latency"`
}

// Memory is the resident bytes of all a server's processes.
type Memory struct {
	Before  int64          `json:"before"`
	Under   int64          `json:"under"`
	After   int64          `json:"after"`
	Samples []MemorySample `json:"samples"`
}

// A MemorySample is resident bytes at a time since the case began.
type MemorySample struct {
	At    time.Duration `json:"at"`
	Bytes int64         `json:"bytes"`
}

// A Worker is one of a server's processes.
type Worker struct {
	PID int           `json:"pid"`
	CPU time.Duration `json:"cpu"`
	// Requests is -1 if the driver could not tell.
	Requests int64 `json:"requests"`
}

// A Benchmark is the repeated results of one testing.B benchmark.
type Benchmark struct {
	Name   string    `json:"name"`
	Nanos  []float64 `json:"ns_per_op"`
	Allocs []float64 `json:"allocs_per_op"`
	Bytes  []float64 `json:"bytes_per_op"`
	Notes  []Note    `json:"notes,omitempty"`
}

// A Note is what a check has to say.
type Note struct {
	Check  string `json:"check"`
	Server string `json:"server,omitempty"`
	Text   string `json:"text"`
	// Fault says that the figures are wrong or missing, not just in need of care.
	Fault bool `json:"fault,omitempty"`
}

// A Verdict is what became of a published finding.
type Verdict string

// The verdicts.
const (
	Held      Verdict = "held"
	Refuted   Verdict = "did not hold"
	NotTested Verdict = "not tested"
)

// A Finding is a published claim and how it fared.
type Finding struct {
	Claim    string  `json:"claim"`
	Verdict  Verdict `json:"verdict"`
	Evidence string  `json:"evidence"`
	// Required says that the run fails unless the claim holds.
	Required bool `json:"required,omitempty"`
}

// Unmet reports whether a required finding did not hold.
func (f *File) Unmet() bool {
	return slices.ContainsFunc(f.Experiments, func(e *Experiment) bool {
		return slices.ContainsFunc(e.Findings, func(f Finding) bool { return f.Required && f.Verdict != Held })
	})
}

// Write saves f, leaving any earlier file whole if it fails.
func (f *File) Write(path string) error {
	text, err := json.MarshalIndent(f, "", " ")
	if err == nil {
		err = os.WriteFile(path+".new", append(text, '\n'), 0o644)
	}
	if err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

// Read loads a file of this format or an earlier one.
func Read(path string) (*File, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var version struct{ Format int }
	text, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), text)
	if err == nil {
		err = json.Unmarshal(text, &version)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s is not a results.json: %w", path, err)
	case version.Format < 1:
		return nil, fmt.Errorf("%s is not a results.json: it has no format version", path)
	case version.Format > Format:
		return nil, fmt.Errorf("%s has format %d and this lab reads up to %d; use a newer lab", path, version.Format, Format)
	}
	f := new(File)
	if err := json.Unmarshal(text, f); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	for _, e := range f.Experiments {
		if e == nil || slices.Contains(e.Benchmarks, nil) || slices.ContainsFunc(e.Cases, func(c *Case) bool { return c == nil || slices.Contains(c.Runs, nil) }) {
			return nil, fmt.Errorf("%s has a null where a result should be", path)
		}
	}
	return f, nil
}
