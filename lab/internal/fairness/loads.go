// Package fairness holds the loads of the fairness experiment, and the terms
// that they share with lab/servers/fairness. Each load keeps a server busy in
// one way, and times the requests that should not suffer from it.
package fairness

import (
	"context"
	"fmt"
	"time"
)

// A Load is one case of the experiment.
type Load struct {
	Name string
	// Work describes a turn of length d. A load that has a size grows with d, so
	// that a quick run sends less.
	Work func(d time.Duration) string
	// Timed says what the latencies are of.
	Timed string
	// Processors is the servers' GOMAXPROCS.
	Processors int
	HTTP2      bool
	// Turn and Rounds are those of a full run.
	Turn   time.Duration
	Rounds int
	// JudgeRate says that the other load goes as fast as the server lets it, and
	// JudgeMemory that the load measures live memory.
	JudgeRate, JudgeMemory bool

	// pinsItself says that only the lab's generators send the load.
	pinsItself bool
	// send runs one turn, and leaves the server with nothing to do.
	send func(*Driver, context.Context, *turn) error
}

const (
	ms = time.Millisecond

	trivial      = "a trivial request"
	responseWait = "a finished reply's wait"
)

func always(work string) func(time.Duration) string {
	return func(time.Duration) string { return work }
}

// sized describes a load by a format with one verb, for its size.
func sized[T any](format string, size func(time.Duration) T) func(time.Duration) string {
	return func(d time.Duration) string { return fmt.Sprintf(format, size(d)) }
}

// Loads lists the loads in the order in which they run.
var Loads = []*Load{
	{
		Name: "after-idle", Work: sized("after an idle spell, a computation of %v for each processor", longComputation),
		Timed: trivial, Processors: 2, Turn: 300 * ms, Rounds: 10, pinsItself: true, send: (*Driver).afterIdle,
	},
	{
		Name: "after-idle-one", Work: sized("after an idle spell, a computation of %v", longComputation),
		Timed: trivial, Processors: 1, Turn: 300 * ms, Rounds: 10, pinsItself: true, send: (*Driver).afterIdle,
	},
	{
		Name: "background", Work: always("a goroutine computes, beside 200 connections on a 100 µs handler"),
		Timed: trivial, Processors: 1, Turn: 400 * ms, Rounds: 10, JudgeRate: true, pinsItself: true, send: (*Driver).background,
	},
	{
		Name: "mixed", Work: always("two clients on a 200 ms handler, and 500 that call a 300 µs one twice a second"),
		Timed: trivial, Processors: 2, Turn: 600 * ms, Rounds: 8, pinsItself: true, send: (*Driver).mixed,
	},
	{
		Name: "together", Work: always("a quick request and a 3 ms one are ready together, and the quick one runs first"),
		Timed: responseWait, Processors: 1, Turn: 400 * ms, Rounds: 10, send: (*Driver).together,
	},
	{
		Name: "together-rarely", Work: always("a quick request and a 3 ms one are sent together after a spell of quick ones, and the quick one runs first"),
		Timed: responseWait, Processors: 1, Turn: 500 * ms, Rounds: 12, send: (*Driver).togetherRarely,
	},
	{
		Name: "stalled", Work: sized("%d chunked uploads send 200 KiB and stall", stalledUploads),
		Timed: trivial, Processors: 1, Turn: 200 * ms, Rounds: 8, JudgeMemory: true, send: (*Driver).stalled,
	},
	{
		Name: "queue", Work: sized("%d requests of 25 ms arrive at once", queueLength),
		Timed: trivial, Processors: 2, Turn: 2500 * ms, Rounds: 6, pinsItself: true, send: (*Driver).queue,
	},
	{
		Name: "h2-burst", Work: sized("a burst of %d requests of 5 ms", burstSize),
		Timed: responseWait, Processors: 1, HTTP2: true, Turn: 500 * ms, Rounds: 10, send: (*Driver).burst,
	},
	{
		Name: "h2-late-readers", Work: sized("%d replies of 3 MiB are read late, one after another, in 4 KiB reads", lateResponses),
		Timed: trivial, Processors: 1, HTTP2: true, Turn: 400 * ms, Rounds: 10, send: (*Driver).lateReaders,
	},
	{
		Name: "h2-cancels", Work: always("1,400 calls a second are cancelled early, beside a long poll"),
		Timed: trivial, Processors: 1, HTTP2: true, Turn: 1000 * ms, Rounds: 6, send: (*Driver).cancels,
	},
	{
		Name: "h2-timed-out", Work: sized("250 calls time out on handlers that run for %v more; then 50 POSTs with streamed bodies", overrun),
		Timed: "a POST", Processors: 1, HTTP2: true, Turn: 300 * ms, Rounds: 10, send: (*Driver).timedOut,
	},
	{
		Name: "h2-large-upload", Work: sized("%d KiB go up at 40 ms round trip, beside four idle request streams", largeUploadKiB),
		Timed: "the upload", Processors: 1, HTTP2: true, Turn: 400 * ms, Rounds: 8, send: (*Driver).largeUpload,
	},
	{
		Name: "h2-small-upload", Work: always("100 KiB go up at 40 ms round trip, each time on a new connection"),
		Timed: "the upload", Processors: 1, HTTP2: true, Turn: 300 * ms, Rounds: 10, send: (*Driver).smallUploads,
	},
}
