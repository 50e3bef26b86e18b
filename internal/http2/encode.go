package http2

import (
	"strconv"
	"strings"

	"golang.org/x/net/http2/hpack"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/message"
)

// The cache of lower-case names is bounded, because a proxy's come from outside.
const (
	maxCachedNames = 64
	maxCachedName  = 64
)

// keptBlockSize is the most room that an encoder keeps between blocks.
const keptBlockSize = 2 << 10

// An encoder compresses header blocks. Blocks must reach the wire in the order
// in which they were encoded, so it is used under the connection's lock.
type encoder struct {
	hpack *hpack.Encoder
	block []byte
	lower map[string]string
	// copying is set when a value may point into a long request header, which the
	// compression table must not keep alive.
	copying bool
	// recent has the last value of each field that nearly every response has, if
	// that was sent as an index. It is emptied when the table may have changed.
	recent [usualFields]indexedValue
}

// An indexedValue is a field's value and the one byte that encodes the field, or zero.
type indexedValue struct {
	value string
	code  byte
}

const (
	statusField = iota
	contentTypeField
	dateField
	contentLengthField
	usualFields
)

var usualNames = [usualFields]string{":status", "content-type", "date", "content-length"}

func (e *encoder) init(tableSize uint32) {
	e.hpack = hpack.NewEncoder(e)
	e.hpack.SetMaxDynamicTableSizeLimit(tableSize)
}

// resize empties the table on the way to a new size. A block may then open with
// two size updates, and Go's decoder takes the second only on an empty table.
func (e *encoder) resize(size uint32) {
	if size != e.hpack.MaxDynamicTableSize() {
		e.hpack.SetMaxDynamicTableSize(0)
		e.hpack.SetMaxDynamicTableSize(size)
		clear(e.recent[:])
	}
}

// Write takes the output of e.hpack.
func (e *encoder) Write(p []byte) (int, error) {
	e.block = append(e.block, p...)
	return len(p), nil
}

// maxPinnedHeader is the longest header that an echoed value may keep alive.
const maxPinnedHeader = 2 << 10

// encoder returns the connection's encoder, ready for a block of s.
func (s *Stream) encoder() *encoder {
	s.conn.encoder.copying = s.headerBytes > maxPinnedHeader
	return &s.conn.encoder
}

func (e *encoder) add(name, value string) {
	if e.copying {
		name, value = strings.Clone(name), strings.Clone(value)
	}
	field := hpack.HeaderField{Name: name, Value: value}
	if field.Size() > defaultTableSize && len(e.block) > 0 {
		// An hpack.Encoder keeps a buffer as large as the longest field that it has
		// written. This field is too long for a new encoder's table, so a temporary
		// encoder can write it instead. The first field is left to e.hpack, which may have
		// a table size update to send.
		hpack.NewEncoder(e).WriteField(field)
		return
	}
	start := len(e.block)
	e.hpack.WriteField(field)
	if len(e.block) != start+1 {
		clear(e.recent[:]) // only an index takes one byte, and anything else may move the others
	}
}

// addUsual is add without the search of the table, if the value is the last one.
func (e *encoder) addUsual(field int, value string) {
	recent := &e.recent[field]
	if recent.code != 0 && recent.value == value {
		e.block = append(e.block, recent.code)
		return
	}
	start := len(e.block)
	e.add(usualNames[field], value)
	if len(e.block) == start+1 && !e.copying {
		*recent = indexedValue{value, e.block[start]}
	}
}

func (e *encoder) status(status int) {
	if status == 200 {
		e.addUsual(statusField, "200")
	} else {
		e.addUsual(statusField, strconv.Itoa(status))
	}
}

func (e *encoder) response(r *message.Response) {
	e.status(r.Status)
	e.fields(r.Fields)
	if r.ContentType != "" {
		e.addUsual(contentTypeField, message.CleanValue(r.ContentType))
	}
	if r.Date != "" {
		e.addUsual(dateField, r.Date)
	}
	if r.Length >= 0 {
		e.addUsual(contentLengthField, strconv.FormatInt(r.Length, 10))
	}
}

func (e *encoder) fields(fields []message.Pair) {
	for _, f := range fields {
		if name := e.wireName(f.Name); name != "" {
			e.add(name, message.CleanValue(f.Value))
		}
	}
}

// wireName returns a name in lower case, or "" if it cannot be sent.
func (e *encoder) wireName(name string) string {
	lower, ok := e.lower[name]
	if ok {
		return lower
	}
	lower = strings.ToLower(name)
	if !message.IsToken(arena.View(name)) || connectionSpecific(lower) {
		lower = ""
	}
	if len(e.lower) < maxCachedNames && len(name) <= maxCachedName {
		if e.lower == nil {
			e.lower = make(map[string]string)
		}
		e.lower[strings.Clone(name)] = strings.Clone(lower)
	}
	return lower
}

// queueBlock queues what has been encoded, as HEADERS and any CONTINUATIONs.
func (c *Conn) queueBlock(stream uint32, endStream bool) {
	kind, flags, block := headersFrame, uint8(0), c.encoder.block
	if endStream {
		flags = flagEndStream
	}
	for ; len(block) > defaultFrameSize; kind, flags = continuationFrame, 0 {
		c.queueFrame(kind, flags, stream, block[:defaultFrameSize])
		block = block[defaultFrameSize:]
	}
	c.queueFrame(kind, flags|flagEndHeaders, stream, block)
	c.encoder.block = c.encoder.block[:0]
	if cap(c.encoder.block) > keptBlockSize {
		c.encoder.block = nil
	}
}
