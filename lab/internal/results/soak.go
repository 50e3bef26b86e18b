package results

import "time"

// A Soak is what came of a long mix of clients.
type Soak struct {
	Duration time.Duration `json:"duration"`
	Seed     uint64        `json:"seed"`
	// Race says that the servers were built with the race detector.
	Race      bool          `json:"race,omitempty"`
	Clients   []SoakClient  `json:"clients"`
	Processes []SoakProcess `json:"processes"`
}

// A SoakClient is the tally of one kind of client, on one protocol and service.
type SoakClient struct {
	Service  string `json:"service"`
	Kind     string `json:"kind"`
	Protocol string `json:"protocol"`
	// Rude says that this kind breaks a rule or a limit, or leaves early.
	Rude bool `json:"rude,omitempty"`
	// Sessions counts the connections that went as they should.
	Sessions int64 `json:"sessions"`
	// Responses counts the right responses, by route.
	Responses map[string]int64 `json:"replies"`
	// Crossed counts the sessions that got bytes which were not theirs, and Failed
	// those that went wrong in any other way.
	Crossed int64 `json:"crossed"`
	Failed  int64 `json:"failed"`
	// Errors is the first few of both.
	Errors []string `json:"errors,omitempty"`
}

// A SoakProcess is a process that lived through a soak.
type SoakProcess struct {
	Name       string `json:"name"`
	Supervisor bool   `json:"supervisor,omitempty"`
	Before     Vitals `json:"before"`
	After      Vitals `json:"after"`
	// Trouble is what it or its workers printed, or why After is missing.
	Trouble string `json:"trouble,omitempty"`
	// Races is the start of the race detector's reports.
	Races string `json:"races,omitempty"`
}

// Vitals is what a process holds, just after a garbage collection.
type Vitals struct {
	Goroutines  int64 `json:"goroutines"`
	Descriptors int64 `json:"descriptors"`
	// Live is the bytes of heap objects and stacks.
	Live     int64 `json:"live_bytes"`
	Resident int64 `json:"resident_bytes"`
	// Peak is the most that has ever been resident.
	Peak    int64 `json:"peak_bytes"`
	Reloads int64 `json:"reloads,omitempty"`
}
