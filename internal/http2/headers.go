package http2

import (
	"time"

	"github.com/briskhttp/brisk/internal/message"
)

var (
	errCompression    = &peerError{compressionError, "bad_header_compression"}
	errBlockSize      = &peerError{enhanceYourCalm, "header_block_too_large"}
	errStreamOrder    = &peerError{protocolError, "stream_out_of_order"}
	errTooManyStreams = &peerError{refusedStream, "too_many_streams"}
	errHeaderMemory   = &peerError{refusedStream, "too_many_header_bytes"}
	errOpenTrailer    = &peerError{protocolError, "trailers_without_end_stream"}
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

func (c *Conn) receiveHeaders(f *frame) *peerError {
	const prioritySize = 5
	skip := 0
	if f.has(flagPriority) {
		skip = prioritySize
	}
	if perr := f.unpad(skip); perr != nil {
		return perr
	}
	if f.stream%2 == 0 {
		return errWrongStream
	}
	c.block = headerBlock{stream: f.stream, endStream: f.has(flagEndStream), selfDependent: skip > 0 && uint31(f.payload) == f.stream}
	f.payload = f.payload[skip:]
	return c.receiveFragment(f)
}

func (c *Conn) receiveFragment(f *frame) *peerError {
	b, whole := &c.block, f.payload
	b.fragments++
	if b.fragments > 1 || !f.has(flagEndHeaders) {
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
	c.block, c.timeouts.headerStart = headerBlock{}, time.Time{}
	if done.stream > c.lastID {
		return c.openStream(&done, whole)
	}
	return c.receiveTrailers(&done, whole)
}

// decode must see every block, even of a stream that is refused, because each
// changes the table that later ones refer to.
func (c *Conn) decode(block []byte) *peerError {
	c.decoded = true
	// A block may start with two size updates (RFC 7541 §4.2), but the decoder accepts
	// only one, so the first is decoded as a block of its own.
	if n := sizeUpdateLength(block); n > 0 {
		if _, err := c.decoder.Write(block[:n]); err != nil {
			return errCompression
		}
		if err := c.decoder.Close(); err != nil {
			return errCompression
		}
		block = block[n:]
	}
	_, err := c.decoder.Write(block)
	// Huffman coding alone expands a block by less than twice.
	c.budget.streams -= max(0, c.builder.size-2*len(block)) / headerBytesPerToken
	if err == nil {
		err = c.decoder.Close()
	}
	if err != nil {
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
	for continues := block[0]&prefix == prefix; continues && n < len(block); n++ {
		continues = block[n]&more != 0
	}
	return n
}

func (c *Conn) openStream(b *headerBlock, block []byte) *peerError {
	if b.stream > c.lastID+2 {
		c.skipped = [2]uint32{c.lastID, b.stream}
	}
	c.lastID = b.stream
	s := newStream(c, b.stream)
	c.builder.begin(&s.Request, c.config, false)
	if perr := c.decode(block); perr != nil {
		return perr
	}
	if !c.builder.overLimit() { // or else the header is dropped
		s.headerBytes = c.builder.size
	}
	signals := c.builder.priority
	var perr *peerError
	s.errorResponse, perr = c.builder.endRequest(b.endStream)
	switch {
	case b.stream > c.lastAccepted():
		// The GOAWAY has told the peer that this was not served.
	case b.selfDependent:
		c.reject(b.stream, errSelfDependency)
	case perr != nil:
		c.reject(b.stream, perr)
	case !c.admitsStream():
		c.reject(b.stream, errTooManyStreams)
	case !c.hasHeaderRoom(s.headerBytes):
		c.reject(b.stream, errHeaderMemory)
	default:
		if !c.config.DisableClientPriority {
			s.setPriority(c.priorities.forRequest(s.id, &signals))
		}
		s.open(b.endStream)
	}
	// One stream may follow the acknowledgement and yet have been opened before it.
	c.limitUnseen = c.limitUnseen && !c.settingsAcked
	return nil
}

func (c *Conn) receiveTrailers(b *headerBlock, block []byte) *peerError {
	trailer := new(message.Request)
	c.builder.begin(trailer, c.config, true)
	if perr := c.decode(block); perr != nil {
		return perr
	}
	s, perr := c.streams[b.stream], c.builder.endTrailers()
	switch {
	case s == nil && c.ignored(b.stream):
	case s == nil && c.skipped[0] < b.stream && b.stream < c.skipped[1]:
		return errStreamOrder
	case s == nil:
		return errStreamClosed
	case s.in.ended:
		c.reject(b.stream, errStreamClosed)
	case !b.endStream:
		c.reject(b.stream, errOpenTrailer)
	case b.selfDependent:
		c.reject(b.stream, errSelfDependency)
	case perr != nil:
		c.reject(b.stream, perr)
	case !c.hasHeaderRoom(c.builder.size):
		c.reject(b.stream, errTrailerSize)
	default:
		s.in.trailer = &trailer.Block
		s.headerBytes, c.headerBytes = s.headerBytes+c.builder.size, c.headerBytes+int64(c.builder.size)
		s.endInput()
	}
	return nil
}
