// Package sharedstore lets one process use a store that another holds, over a
// connection between the two.
//
// A request is applied only when all of it has arrived, and the store is never
// locked while the connection is waited for. So a client that dies or stalls at
// any point harms nothing. Replies come in the order of the requests.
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

// The codes of replies.
const (
	succeeded = iota
	absent
	tooLarge
	notCounter
	unknownOp
)

// A frame is a request or a reply. On the wire, the code, the lengths of the key
// and the value, the number and the duration are followed by the key and the value.
type frame struct {
	code     byte
	number   int64
	duration time.Duration
	key      string
	value    []byte
}

const headSize = 1 + 4 + 4 + 8 + 8

var errFrame = errors.New("a frame is longer than any key and value")

func (f *frame) append(dst []byte) []byte {
	order := binary.LittleEndian
	dst = order.AppendUint32(order.AppendUint32(append(dst, f.code), uint32(len(f.key))), uint32(len(f.value)))
	dst = order.AppendUint64(order.AppendUint64(dst, uint64(f.number)), uint64(f.duration))
	return append(append(dst, f.key...), f.value...)
}

func readFrame(r *bufio.Reader) (f frame, err error) {
	head, err := r.Peek(headSize)
	if err != nil {
		return f, err
	}
	order := binary.LittleEndian
	keySize, valueSize := order.Uint32(head[1:]), order.Uint32(head[5:])
	if keySize > store.MaxKeyBytes || valueSize > store.MaxValueBytes {
		return f, errFrame
	}
	f = frame{code: head[0], number: int64(order.Uint64(head[9:])), duration: time.Duration(order.Uint64(head[17:]))}
	r.Discard(headSize)
	rest := make([]byte, keySize+valueSize)
	_, err = io.ReadFull(r, rest)
	f.key, f.value = string(rest[:keySize]), rest[keySize:]
	return f, err
}
