package workpool

import "fmt"

// A PanicError is the error of a task that panicked.
type PanicError struct {
	// Value is what was passed to panic.
	Value any
	// Stack is the goroutine's stack at the panic, as [runtime/debug.Stack] gives it.
	Stack []byte
}

// Error gives the value and then the stack.
func (e *PanicError) Error() string {
	return fmt.Sprintf("workpool: a task panicked: %v\n%s", e.Value, e.Stack)
}

// Unwrap returns the value if it is an error, and otherwise nil.
func (e *PanicError) Unwrap() error {
	err, _ := e.Value.(error)
	return err
}
