// Package poller reports which descriptors are ready. It is an edge-triggered
// epoll set and the goroutine that waits for it, and exists only on Linux.
package poller
