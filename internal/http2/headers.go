package http2

import (
	"time"

	"github.com/briskhttp/brisk/internal/message"
)

var (
	errCompression = &fault{compressionError, "bad_header_compression"}
	errBlockSize   = &fault{enhanceYourCalm, "header_block_too_large"}
	errStreamOrder = &fault{protocolError, "stream_out_of_order"}
	errTooMany     = &fault{refusedStream, "too_many_streams"}
	errHeadsHeld   = &fault{refusedStream, "too_many_header_bytes"}
	errOpenTrailer = &fault{protocolError, "trailers_without_end_stream"}
)

// maxFragments bounds the CONTINUATION frames of a block, beyond one for each
// kilobyte that they bring.
const maxFragments = 64

// A headerBlock is a HEADERS frame and its CONTINUATIONs. It is decoded only
// when it is whole, so that a field cut into many frames is read once.
type headerBlock struct {
	stream        uint32 // 0 between blocks
	endStream     bool
	selfDependent bool
	fragments     int
	bytes         *buffer
}

func (c *Conn) receiveHeaders(f *frame) *fault {
	const prioritySize = 5
	skip := 0
	if f.has(flagPriority) {
		skip = prioritySize
	}
	if failure := f.unpad(skip); failure != nil {
		return failure
	}
	if f.stream%2 == 0 {
		return errWrongStream
	}
	c.block = headerBlock{stream: f.stream, endStream: f.has(flagEndStream), selfDependent: skip > 0 && uint31(f.payload) == f.stream}
	f.payload = f.payload[skip:]
	return c.receiveFragment(f)
}

func (c *Conn) receiveFragment(f *frame) *fault {
	b, whole := &c.block, f.payload
	if b.fragments++; b.fragments > 1 || !f.has(flagEndHeaders) {
		// A block that is somewhat too large is still decoded, to answer it with a 431.
		b.bytes = b.bytes.append(f.payload)
		whole = b.bytes.data
		if len(whole) > 2*c.config.MaxHead+c.config.maxFrame || b.fragments > maxFragments+len(whole)>>10 {
			return errBlockSize
		}
	}
	if !f.has(flagEndHeaders) {
		return nil
	}
	done := *b
	defer done.bytes.free()
	c.block, c.schedule.headBegan = headerBlock{}, time.Time{}
	if done.stream > c.lastID {
		return c.openStream(&done, whole)
	}
	return c.receiveTrailers(&done, whole)
}

// decode must see every block, even of a stream that is refused, because each
// changes the table that later ones refer to.
func (c *Conn) decode(block []byte) *fault {
	c.decoded = true
	// A block may open with two size updates (RFC 7541 §4.2), but the decoder
	// takes one, so the first goes in as a block of its own.
	if n := sizeUpdateLength(block); n > 0 {
		if _, err := c.decoder.Write(block[:n]); err != nil || c.decoder.Close() != nil {
			return errCompression
		}
		block = block[n:]
	}
	_, err := c.decoder.Write(block)
	// Huffman coding alone expands a block by less than twice.
	c.budget.streams -= max(0, c.builder.size-2*len(block)) / headBytesPerUnit
	if err != nil || c.decoder.Close() != nil {
		return errCompression
	}
	return nil
}

// staticField is a block of one field from the static table (RFC 7541 §6.1).
var staticField = []byte{0x82}

// unpinInput gives the decoder a block that changes nothing. It keeps a slice of
// its last input, which would hold a whole read buffer for an idle connection.
func (c *Conn) unpinInput() {
	if c.decoded {
		c.decoded = false
		c.decoder.SetEmitEnabled(false)
		c.decoder.Write(staticField)
		c.decoder.Close()
	}
}

// sizeUpdateLength returns the length of the table size update that block starts
// with, or 0 (RFC 7541 §5.1 and §6.3).
func sizeUpdateLength(block []byte) int {
	const pattern, prefix, more = 0b001_00000, 0b000_11111, 0b1_0000000
	if len(block) == 0 || block[0]&^prefix != pattern {
		return 0
	}
	n := 1
	for goesOn := block[0]&prefix == prefix; goesOn && n < len(block); n++ {
		goesOn = block[n]&more != 0
	}
	return n
}

func (c *Conn) openStream(b *headerBlock, block []byte) *fault {
	if b.stream > c.lastID+2 {
		c.skipped = [2]uint32{c.lastID, b.stream}
	}
	c.lastID = b.stream
	s := newStream(c, b.stream)
	c.builder.begin(&s.Request, c.config, false)
	if failure := c.decode(block); failure != nil {
		return failure
	}
	if !c.builder.overLimit() { // or else the header is dropped
		s.headBytes = c.builder.size
	}
	signals := c.builder.priority
	var failure *fault
	s.refusal, failure = c.builder.endRequest(b.endStream)
	switch {
	case b.stream > c.lastAccepted():
		// The GOAWAY has told the peer that this was not served.
	case b.selfDependent:
		c.reject(b.stream, errSelfDependency)
	case failure != nil:
		c.reject(b.stream, failure)
	case !c.admitsStream():
		c.reject(b.stream, errTooMany)
	case !c.canHold(s.headBytes):
		c.reject(b.stream, errHeadsHeld)
	default:
		if !c.config.DisableClientPriority {
			s.setPriority(c.priorities.forRequest(s.id, &signals))
		}
		s.open(b.endStream)
	}
	// One stream may follow the acknowledgement and yet have been opened before it.
	c.limitUnseen = c.limitUnseen && !c.acked
	return nil
}

func (c *Conn) receiveTrailers(b *headerBlock, block []byte) *fault {
	trailer := new(message.Request)
	c.builder.begin(trailer, c.config, true)
	if failure := c.decode(block); failure != nil {
		return failure
	}
	s, failure := c.streams[b.stream], c.builder.endTrailers()
	switch {
	case s == nil && c.ignored(b.stream):
	case s == nil && c.skipped[0] < b.stream && b.stream < c.skipped[1]:
		return errStreamOrder
	case s == nil:
		return errAfterEnd
	case s.in.ended:
		c.reject(b.stream, errAfterEnd)
	case !b.endStream:
		c.reject(b.stream, errOpenTrailer)
	case b.selfDependent:
		c.reject(b.stream, errSelfDependency)
	case failure != nil:
		c.reject(b.stream, failure)
	case !c.canHold(c.builder.size):
		c.reject(b.stream, errTrailerSize)
	default:
		s.in.trailer = &trailer.Block
		s.headBytes, c.heldHeads = s.headBytes+c.builder.size, c.heldHeads+int64(c.builder.size)
		s.endInput()
	}
	return nil
}
