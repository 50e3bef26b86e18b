package results

import "time"

// A Background is a second load, in a closed loop, that runs beside a case's
// own. The case's requests, bytes and latency leave it out.
type Background struct {
	Work        string `json:"work"`
	Connections int    `json:"connections"`
	// Sheds says that a 503 counts as shed, and not as an error.
	Sheds bool `json:"sheds,omitempty"`
}

// A BackgroundRound is the background's part in one slice. It starts before the
// Round and ends after it.
type BackgroundRound struct {
	// Requests counts all responses, of which Shed were expected 503s.
	Requests int64         `json:"requests"`
	Shed     int64         `json:"shed,omitempty"`
	Wall     time.Duration `json:"wall"`
	// ServerCPU and LoadCPU are for both loads together. They cannot be split,
	// so the Round has zero for them.
	ServerCPU time.Duration `json:"server_cpu"`
	LoadCPU   time.Duration `json:"load_cpu"`
}

// ServedRate is the responses per second that were not shed.
func (b BackgroundRound) ServedRate() float64 { return float64(b.Requests-b.Shed) / b.Wall.Seconds() }

// ShedRate is the responses per second that were shed.
func (b BackgroundRound) ShedRate() float64 { return float64(b.Shed) / b.Wall.Seconds() }

// BackgroundTotal returns the sum of the background's rounds.
func (r *Run) BackgroundTotal() (sum BackgroundRound) {
	for _, x := range r.Background {
		sum = BackgroundRound{sum.Requests + x.Requests, sum.Shed + x.Shed, sum.Wall + x.Wall, sum.ServerCPU + x.ServerCPU, sum.LoadCPU + x.LoadCPU}
	}
	return sum
}
