package sharedstore

import (
	"bufio"
	"context"
	"io"

	"github.com/briskhttp/brisk/store"
)

// batchSize is how much is read, or gathered for one write.
const batchSize = 32 << 10

// Serve answers one client from memory, until conn fails. Then it closes conn.
func Serve(conn io.ReadWriteCloser, memory *store.Memory) {
	defer conn.Close()
	var out []byte
	for in := bufio.NewReaderSize(conn, batchSize); ; {
		request, err := readFrame(in)
		if err != nil {
			return
		}
		response := apply(memory, &request)
		out = response.append(out)
		if in.Buffered() > 0 && len(out) < batchSize {
			continue
		}
		if _, err := conn.Write(out); err != nil {
			return
		}
		out = out[:0]
		if cap(out) > 4*batchSize {
			out = nil
		}
	}
}

func apply(memory *store.Memory, request *frame) (response frame) {
	var err error
	switch ctx, found := context.Background(), false; request.code {
	case opGet:
		response.value, found, err = memory.Get(ctx, request.key)
		if !found {
			response.code = statusNotFound
		}
	case opSet:
		err = memory.Set(ctx, request.key, request.value, request.duration)
	case opDelete:
		err = memory.Delete(ctx, request.key)
	case opIncrement:
		response.number, response.duration, err = memory.Increment(ctx, request.key, request.number, request.duration)
	default:
		response.code = statusUnknownOp
	}
	// A Memory has no other errors.
	switch err {
	case store.ErrTooLarge:
		response.code = statusTooLarge
	case store.ErrNotCounter:
		response.code = statusNotCounter
	}
	return response
}
