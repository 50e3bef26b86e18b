package http2

import "encoding/binary"

// Preface is what a client sends first (RFC 9113 §3.4).
const Preface = "PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"

// Sizes that RFC 9113 fixes.
const (
	frameHeaderLen   = 9
	defaultFrameSize = 1 << 14
	maxFrameSize     = 1<<24 - 1
	defaultWindow    = 1<<16 - 1
	maxWindowSize    = 1<<31 - 1
	maxStreamID      = 1<<31 - 1
	defaultTableSize = 4096
	fieldOverhead    = 32 // what each field adds to the size of a list
)

type frameType uint8

// RFC 9113 §6.
const (
	dataFrame frameType = iota
	headersFrame
	priorityFrame
	rstStreamFrame
	settingsFrame
	pushPromiseFrame
	pingFrame
	goAwayFrame
	windowUpdateFrame
	continuationFrame

	priorityUpdateFrame frameType = 0x10 // RFC 9218 §7.1
)

const (
	flagEndStream  = 0x01
	flagAck        = 0x01
	flagEndHeaders = 0x04
	flagPadded     = 0x08
	flagPriority   = 0x20
)

// RFC 9113 §6.5.2.
const (
	settingHeaderTableSize = iota + 1
	settingEnablePush
	settingMaxConcurrentStreams
	settingInitialWindowSize
	settingMaxFrameSize
	settingMaxHeaderListSize

	settingNoRFC7540Priorities = 0x9 // RFC 9218 §2.1
)

type errorCode uint32

// RFC 9113 §7.
const (
	noError            errorCode = 0x0
	protocolError      errorCode = 0x1
	internalError      errorCode = 0x2
	flowControlError   errorCode = 0x3
	streamClosed       errorCode = 0x5
	frameSizeError     errorCode = 0x6
	refusedStream      errorCode = 0x7
	compressionError   errorCode = 0x9
	enhanceYourCalm    errorCode = 0xb
	inadequateSecurity errorCode = 0xc
)

// A peerError is a violation of the protocol or of a limit. Its name goes to
// Config.CountError and, if it ends the connection, into the GOAWAY.
type peerError struct {
	code errorCode
	name string
}

func (f *peerError) Error() string { return "HTTP/2 error: " + f.name }

// A frame borrows its payload from the read buffer.
type frame struct {
	kind    frameType
	flags   uint8
	stream  uint32
	payload []byte
}

func (f *frame) has(flag uint8) bool { return f.flags&flag != 0 }

// frameLength returns the length of the payload of the frame that b starts with.
func frameLength(b []byte) int { return int(b[0])<<16 | int(b[1])<<8 | int(b[2]) }

// parseFrame reads b, which is exactly one frame.
func parseFrame(b []byte) frame {
	return frame{frameType(b[3]), b[4], uint31(b[5:]), b[frameHeaderLen:]}
}

// uint31 reads a number whose top bit is reserved.
func uint31(b []byte) uint32 { return binary.BigEndian.Uint32(b) &^ (1 << 31) }

var errPadding = &peerError{protocolError, "padding_too_long"}

// unpad strips a payload's padding, and checks that it leaves least bytes.
func (f *frame) unpad(least int) *peerError {
	padding := 0
	if f.has(flagPadded) {
		if len(f.payload) == 0 {
			return errFrameSize
		}
		padding, f.payload = int(f.payload[0]), f.payload[1:]
	}
	switch {
	case len(f.payload) < least:
		return errFrameSize
	case len(f.payload)-padding < least:
		return errPadding
	}
	f.payload = f.payload[:len(f.payload)-padding]
	return nil
}

func appendFrameHeader(dst []byte, kind frameType, flags uint8, stream uint32, length int) []byte {
	dst = append(dst, byte(length>>16), byte(length>>8), byte(length), byte(kind), flags)
	return binary.BigEndian.AppendUint32(dst, stream)
}

func appendSetting(dst []byte, id uint16, value uint32) []byte {
	return binary.BigEndian.AppendUint32(binary.BigEndian.AppendUint16(dst, id), value)
}
