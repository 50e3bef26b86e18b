package results

import "time"

// A Growth is the cost of the same work at a usual size and at a larger one.
type Growth struct {
	Name  string `json:"name"`
	Usual Cost   `json:"usual"`
	Large Cost   `json:"large"`
}

// A Cost is the least that several fresh servers spent on work of one size.
type Cost struct {
	Size int           `json:"size"`
	CPU  time.Duration `json:"server_cpu"`
	// Memory is how far the work raised the peak of resident bytes.
	Memory int64 `json:"memory_bytes"`
}
