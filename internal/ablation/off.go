//go:build !ablation

// Package ablation lets the lab measure Brisk with one technique taken out. In a
// normal build each switch is a false constant, so the code behind it is dropped.
package ablation

// The switches.
const (
	NoPooling     = false // allocate the memory for each turn afresh
	CopyRequests  = false // build an http.Request for native handlers too
	NetHTTPParser = false // parse requests with http.ReadRequest
	NoWorkerReuse = false // start a goroutine for each task
	NoWriteBatch  = false // send each response at once
)
