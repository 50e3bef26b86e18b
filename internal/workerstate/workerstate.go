// Package workerstate says whether this process is a prefork worker, for packages
// that must know without importing prefork.
package workerstate

import (
	"os"
	"sync/atomic"
)

// Variable marks a worker. It is taken out of the environment, so that a program
// which a worker runs does not take itself for one.
const Variable = "BRISK_PREFORK_WORKER"

var isWorker = func() bool {
	defer os.Unsetenv(Variable)
	return os.Getenv(Variable) != ""
}()

// IsWorker reports whether a supervisor started this process.
func IsWorker() bool { return isWorker }

// Replaced is set when this worker begins to drain because another has taken its place.
var Replaced atomic.Bool
