// Package sharedstore lets one process use a store that another holds, over a
// connection between the two.
//
// A request is applied only when all of it has arrived, and the store is never
// locked while the connection is waited for. So a client that dies or stalls at
// any point harms nothing. Responses come in the order of the requests.
//
// A supervisor outlives the programs that it starts, so the format may gain
// operations and outcomes but must not change.
package sharedstore

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"time"

	"github.com/briskhttp/brisk/store"
)

// The codes of requests.
const (
	opGet = iota + 1
	opSet
	opDelete
	opIncrement
)

// The codes of responses.
const (
	statusOK = iota
	statusNotFound
	statusTooLarge
	statusNotCounter
	statusUnknownOp
)

// A frame is a request or a response. On the wire, the code, the lengths of the key
// and the value, the number and the duration are followed by the key and the value.
type frame struct {
	code     byte
	number   int64
	duration time.Duration
	key      string
	value    []byte
}

const headerSize = 1 + 4 + 4 + 8 + 8

var errFrame = errors.New("a frame is longer than any key and value")

func (f *frame) append(dst []byte) []byte {
	order := binary.LittleEndian
	dst = order.AppendUint32(order.AppendUint32(append(dst, f.code), uint32(len(f.key))), uint32(len(f.value)))
	dst = order.AppendUint64(order.AppendUint64(dst, uint64(f.number)), uint64(f.duration))
	return append(append(dst, f.key...), f.value...)
}

func readFrame(r *bufio.Reader) (f frame, err error) {
	header, err := r.Peek(headerSize)
	if err != nil {
		return f, err
	}
	order := binary.LittleEndian
	keySize, valueSize := order.Uint32(header[1:]), order.Uint32(header[5:])
	if keySize > store.MaxKeyBytes || valueSize > store.MaxValueBytes {
		return f, errFrame
	}
	f = frame{code: header[0], number: int64(order.Uint64(header[9:])), duration: time.Duration(order.Uint64(header[17:]))}
	r.Discard(headerSize)
	rest := make([]byte, keySize+valueSize)
	_, err = io.ReadFull(r, rest)
	f.key, f.value = string(rest[:keySize]), rest[keySize:]
	return f, err
}
