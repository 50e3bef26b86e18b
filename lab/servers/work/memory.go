package work

import "runtime"

// LiveMemory collects garbage, and returns the bytes of heap objects and stacks.
func LiveMemory() int64 {
	runtime.GC() // a sync.Pool takes two collections to empty
	runtime.GC()
	var memory runtime.MemStats
	runtime.ReadMemStats(&memory)
	return int64(memory.HeapAlloc + memory.StackInuse)
}
