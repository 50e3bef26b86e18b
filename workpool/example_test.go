package workpool_test

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"github.com/briskhttp/brisk/workpool"
)

func Example() {
	var pool workpool.Pool // share one among all callers

	var sum [sha256.Size]byte
	err := pool.Do(context.Background(), func() { sum = sha256.Sum256([]byte("an upload")) })
	switch {
	case errors.Is(err, workpool.ErrFull):
		fmt.Println("too busy")
	case err != nil:
		fmt.Println(err) // the context ended, or the task panicked
	default:
		fmt.Println("hashed to", len(sum), "bytes")
	}
	// Output: hashed to 32 bytes
}

func ExamplePanicError() {
	err := (&workpool.Pool{Limit: 1, Queue: 10}).Do(context.Background(), func() { panic("a bad image") })
	if p, ok := errors.AsType[*workpool.PanicError](err); ok {
		fmt.Println(p.Value)
	}
	// Output: a bad image
}
