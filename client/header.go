package client

import (
	"iter"
	"slices"

	"github.com/briskhttp/brisk/internal/message"
)

// A Header is a list of header fields, in the order and the letter case that
// they were given. Names are looked up in any case. The zero value is empty.
// Do not copy one, or use one from two goroutines, except to send it.
//
// The strings that it returns may be kept. They all come from one allocation,
// made when the first is asked for.
type Header struct {
	block message.Block
	text  string // a copy of the start of block.Buf
	loops int    // of All, in progress
}

// stringAt returns a part of the block as a string.
func (h *Header) stringAt(s message.Span) string {
	if int(s.End) > len(h.text) {
		if h.text != "" {
			return string(h.block.Bytes(s)) // added since the copy
		}
		h.text = string(h.block.Buf)
	}
	return s.In(h.text)
}

// Get returns the first value of a field, or "".
func (h *Header) Get(name string) string {
	if i := h.block.Find(name, 0); i >= 0 {
		return h.stringAt(h.block.Fields[i].Value)
	}
	return ""
}

// Peek is Get without the copy. The bytes are good until h changes or is
// reused. It returns nil if there is no such field.
func (h *Header) Peek(name string) []byte {
	if i := h.block.Find(name, 0); i >= 0 {
		return h.block.Bytes(h.block.Fields[i].Value)
	}
	return nil
}

// All yields the name and value of every field that h has when the loop begins.
// The loop may add, set and delete fields.
func (h *Header) All() iter.Seq2[string, string] {
	return func(yield func(name, value string) bool) {
		if len(h.text) < len(h.block.Buf) {
			h.text = string(h.block.Buf)
		}
		text := h.text
		h.loops++
		for _, f := range h.block.Fields {
			if !yield(f.Name.In(text), f.Value.In(text)) {
				break
			}
		}
		h.loops--
	}
}

// Add appends a field. A request with an invalid name, or with a control
// character in a value, fails when it is sent.
func (h *Header) Add(name, value string) {
	b := &h.block
	start, middle := len(b.Buf), len(b.Buf)+len(name)
	b.Buf = append(append(b.Buf, name...), value...)
	b.Fields = append(b.Fields, message.Field{Name: message.SpanOf(start, middle), Value: message.SpanOf(middle, len(b.Buf))})
}

// Set is Del and then Add.
func (h *Header) Set(name, value string) {
	h.Del(name)
	h.Add(name, value)
}

// Del removes every field with the given name.
func (h *Header) Del(name string) {
	b := &h.block
	if b.Find(name, 0) < 0 {
		return
	}
	if h.loops > 0 {
		b.Fields = slices.Clone(b.Fields)
	}
	b.Fields = slices.DeleteFunc(b.Fields, func(f message.Field) bool { return message.EqualFold(b.Peek(f.Name), name) })
	// Close the gap, or a request that is reused would grow with every Set.
	packed := b.Buf[:0]
	for i, f := range b.Fields {
		start := len(packed)
		middle := start + len(b.Peek(f.Name))
		packed = append(append(packed, b.Bytes(f.Name)...), b.Bytes(f.Value)...)
		b.Fields[i] = message.Field{Name: message.SpanOf(start, middle), Value: message.SpanOf(middle, len(packed))}
	}
	b.Buf, h.text = packed, ""
}

// Reset empties h and keeps its memory.
func (h *Header) Reset() {
	*h = Header{block: message.Block{Buf: h.block.Buf[:0], Fields: h.block.Fields[:0]}}
}
