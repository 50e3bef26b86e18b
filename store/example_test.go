package store_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/briskhttp/brisk/store"
)

func ExampleMemory() {
	ctx := context.Background()
	state := &store.Memory{MaxBytes: 16 << 20}
	visits, left, err := state.Increment(ctx, "visits", 1, time.Hour)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(visits, left)
	// Output: 1 1h0m0s
}
