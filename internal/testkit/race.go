//go:build race

package testkit

// Race reports whether the race detector is on. It makes sync.Pool drop items,
// so allocations cannot be counted under it.
const Race = true
