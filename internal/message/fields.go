package message

import (
	"encoding/binary"
	"net/http"

	"github.com/briskhttp/brisk/internal/arena"
)

// A Span is a range of a [Block]'s bytes. Unlike a slice it stays right when
// the buffer is moved or copied.
type Span struct{ Start, End int32 }

// SpanOf returns the span from start up to end.
func SpanOf(start, end int) Span { return Span{int32(start), int32(end)} }

// In returns the part of a copy of the block's bytes that s covers.
func (s Span) In(text string) string { return text[s.Start:s.End] }

// A Field is a received field line. Its value has no whitespace around it.
type Field struct{ Name, Value Span }

// A Block is a received header or trailer section, every byte of it checked.
// It borrows Buf from whoever parsed it.
type Block struct {
	Buf    []byte
	Fields []Field
}

// Bytes returns the borrowed bytes that s covers.
func (b *Block) Bytes(s Span) []byte { return b.Buf[s.Start:s.End:s.End] }

// Peek is Bytes as a string, for comparing. It must not be kept.
func (b *Block) Peek(s Span) string { return arena.Freeze(b.Buf[s.Start:s.End]) }

// Find returns the index of the first field at or after from with the given
// name, in any case, or -1.
func (b *Block) Find(name string, from int) int {
	for i := from; i < len(b.Fields); i++ {
		if s := b.Fields[i].Name; int(s.End-s.Start) == len(name) && EqualFold(b.Peek(s), name) {
			return i
		}
	}
	return -1
}

// Text returns a copy of the block's bytes with the field names in the
// canonical case of net/http.
func (b *Block) Text() string { return b.textIn(make([]byte, len(b.Buf)+textSlack)) }

// TextFrom is Text with its memory taken from a.
func (b *Block) TextFrom(a *arena.Arena) string { return b.textIn(a.Alloc(len(b.Buf) + textSlack)) }

// textSlack lets a word be read at any byte of a text.
const textSlack = 7

func (b *Block) textIn(text []byte) string {
	copy(text, b.Buf)
	for _, f := range b.Fields {
		canonicalize(text[f.Name.Start:], int(f.Name.End-f.Name.Start))
	}
	return arena.Freeze(text[:len(b.Buf)])
}

// canonicalize gives the token b[:n] a capital at its start and after each
// dash, and small letters elsewhere, eight bytes at a time. Tokens are ASCII,
// so the sums below carry into no byte of the token but the one they are for.
func canonicalize(b []byte, n int) {
	starts := uint64(0x80) // the bytes that begin a word
	for i := 0; i < n; i += 8 {
		word := binary.LittleEndian.Uint64(b[i:])
		small := word | lowBits*0x20
		letters := (small + lowBits*(0x80-'a')) &^ (small + lowBits*(0x7f-'z')) & highBits
		if n-i < 8 {
			letters &= 1<<(8*uint(n-i)) - 1
		}
		dashes := ^((word ^ lowBits*'-') + lowBits*0x7f) & highBits
		starts |= dashes << 8
		binary.LittleEndian.PutUint64(b[i:], (word|letters>>2)&^((letters&starts)>>2))
		starts = dashes >> 56
	}
}

// Header returns the fields as a map whose strings are parts of text, which
// is the result of Text. It leaves out the field whose value is omit. It keeps
// the values in slab if that is long enough.
func (b *Block) Header(text string, omit Span, slab []string) http.Header {
	n := len(b.Fields)
	if omit != (Span{}) {
		n--
	}
	if n > len(slab) {
		slab = make([]string, n)
	}
	// Most requests repeat no name, so assign without a lookup, and start again with
	// lookups if the map fails to grow.
	header := make(http.Header, min(n, 64))
	count := 0
	for _, f := range b.Fields {
		if f.Value == omit {
			continue
		}
		slab[count] = f.Value.In(text)
		header[f.Name.In(text)] = slab[count : count+1 : count+1]
		count++
		if len(header) != count {
			return b.headerWithRepeats(header, text, omit, slab)
		}
	}
	return header
}

func (b *Block) headerWithRepeats(header http.Header, text string, omit Span, slab []string) http.Header {
	clear(header)
	for _, f := range b.Fields {
		if f.Value == omit {
			continue
		}
		name := f.Name.In(text)
		values, seen := header[name]
		if !seen {
			values, slab = slab[:0:1], slab[1:]
		}
		header[name] = append(values, f.Value.In(text))
	}
	return header
}

// Tidy treats Content-Length, Pragma, Transfer-Encoding and Trailer in a received header
// as net/http does. It returns a map with the names of the announced trailers, or nil.
func Tidy(h http.Header, http1, chunked bool) (trailer http.Header) {
	if lengths := h["Content-Length"]; len(lengths) > 1 {
		h["Content-Length"] = lengths[:1] // the parser has found them equal
	}
	if _, ok := h["Cache-Control"]; !ok && http1 && h.Get("Pragma") == "no-cache" {
		h["Cache-Control"] = []string{"no-cache"} // RFC 9111 §5.4
	}
	if chunked {
		delete(h, "Transfer-Encoding")
		delete(h, "Content-Length")
	} else if http1 {
		return nil
	}
	for _, list := range h["Trailer"] {
		for name := range Elements(list) {
			if trailer == nil {
				trailer = make(http.Header)
			}
			trailer[http.CanonicalHeaderKey(name)] = nil
		}
	}
	delete(h, "Trailer")
	return trailer
}
