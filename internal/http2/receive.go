package http2

import (
	"encoding/binary"
	"errors"
	"time"
)

// Faults that end the connection.
var (
	errPreface       = &fault{protocolError, "bad_preface"}
	errFrameTooLarge = &fault{frameSizeError, "frame_too_large"}
	errFrameSize     = &fault{frameSizeError, "wrong_frame_size"}
	errWrongStream   = &fault{protocolError, "frame_on_wrong_stream"}
	errIdleStream    = &fault{protocolError, "frame_on_idle_stream"}
	errContinuation  = &fault{protocolError, "header_block_interrupted"}
	errPush          = &fault{protocolError, "push_promise_from_client"}
	errSetting       = &fault{protocolError, "bad_setting"}
)

// Faults that end a stream, or the connection if they are about all of it.
var (
	errWindowExceeded = &fault{flowControlError, "window_exceeded"}
	errWindowOverflow = &fault{flowControlError, "window_overflow"}
	errZeroIncrement  = &fault{protocolError, "zero_window_increment"}
	errAfterEnd       = &fault{streamClosed, "frame_on_closed_stream"}
	errSelfDependency = &fault{protocolError, "stream_depends_on_itself"}
	errBodyLength     = &fault{protocolError, "content_length_mismatch"}
)

var errResetByPeer = errors.New("the client reset the HTTP/2 stream")

// receive acts on one frame, and returns the fault if it ends the connection.
// Like everything in this file it needs c.mu.
func (c *Conn) receive(f *frame) *fault {
	c.budget.charge(f.kind)
	switch {
	case !c.settled && (f.kind != settingsFrame || f.has(flagAck)):
		return errPreface
	case (c.block.stream != 0) != (f.kind == continuationFrame), f.kind == continuationFrame && f.stream != c.block.stream:
		return errContinuation
	}
	switch f.kind {
	case settingsFrame, pingFrame, goAwayFrame, priorityUpdateFrame:
		if f.stream != 0 {
			return errWrongStream
		}
	case dataFrame, headersFrame, priorityFrame, resetFrame, continuationFrame:
		if f.stream == 0 {
			return errWrongStream
		}
	}
	switch f.kind {
	case dataFrame:
		return c.receiveData(f)
	case headersFrame:
		return c.receiveHeaders(f)
	case continuationFrame:
		return c.receiveFragment(f)
	case priorityFrame:
		return c.receivePriority(f)
	case priorityUpdateFrame:
		return c.receivePriorityUpdate(f)
	case resetFrame:
		return c.receiveReset(f)
	case settingsFrame:
		return c.receiveSettings(f)
	case pingFrame:
		return c.receivePing(f)
	case goAwayFrame:
		// It speaks of streams that we might have opened, and we open none.
		if len(f.payload) < 8 {
			return errFrameSize
		}
	case windowUpdateFrame:
		return c.receiveWindowUpdate(f)
	case pushPromiseFrame:
		return errPush
	}
	return nil
}

// idle reports whether a stream has never been opened. Even ones are the server's.
func (c *Conn) idle(id uint32) bool { return id > c.lastID || id%2 == 0 }

// ignored reports whether frames on a stream that is not open are to be expected.
func (c *Conn) ignored(id uint32) bool { return id > c.lastAccepted() || c.resetByUs.has(id) }

// reject answers a peer's mistake on one stream.
func (c *Conn) reject(id uint32, f *fault) {
	c.config.count(f)
	c.budget.streams -= resetCost
	c.reset(id, f.code, f)
}

// reset ends a stream from our side.
func (c *Conn) reset(id uint32, code errorCode, cause error) {
	c.controlWord(resetFrame, id, uint32(code))
	c.resetByUs.add(id)
	if s := c.streams[id]; s != nil {
		s.close(cause)
	}
}

func (c *Conn) receiveData(f *frame) *fault {
	size := int64(len(f.payload)) // padding counts (RFC 9113 §6.1)
	if failure := f.unpad(0); failure != nil {
		return failure
	}
	if c.idle(f.stream) {
		return errIdleStream
	}
	c.inflow.window -= size
	if c.inflow.window < 0 {
		return errWindowExceeded
	}
	switch s := c.streams[f.stream]; {
	case s == nil && c.ignored(f.stream):
	case s == nil || s.in.ended:
		c.reject(f.stream, errAfterEnd)
	default:
		s.receiveData(f, size)
	}
	if len(f.payload) > 0 {
		// Even a short message may bring a ping with it, as gRPC's do.
		c.budget.earnFrames(min(frameEarnings, 2*frameCost+len(f.payload)>>8))
	}
	c.addBuffered(0) // returns the room of whatever was not kept
	return nil
}

// receivePriority checks a frame whose advice RFC 9113 §5.3 lets us ignore.
func (c *Conn) receivePriority(f *frame) *fault {
	var failure *fault
	switch {
	case len(f.payload) != 5:
		failure = errFrameSize
	case uint31(f.payload) == f.stream:
		failure = errSelfDependency
	}
	if failure == nil || c.idle(f.stream) {
		return failure // an idle stream cannot be reset
	}
	c.reject(f.stream, failure)
	return nil
}

func (c *Conn) receiveReset(f *frame) *fault {
	switch {
	case len(f.payload) != 4:
		return errFrameSize
	case c.idle(f.stream):
		return errIdleStream
	}
	if s := c.streams[f.stream]; s != nil {
		c.budget.earn(frameEarnings)
		if s.handler < handlerRunning {
			c.budget.earlyResets--
			s.noteEarlyReset()
		}
		s.close(errResetByPeer)
	}
	return nil
}

func (c *Conn) receiveSettings(f *frame) *fault {
	const size = 6
	if len(f.payload)%size != 0 || f.has(flagAck) && len(f.payload) > 0 {
		return errFrameSize
	}
	if f.has(flagAck) {
		if !c.acked {
			c.acked, c.inflow.roundTrip = true, time.Duration(c.turnTime)
		}
		c.decoder.SetAllowedMaxDynamicTableSize(c.config.decoderTable)
		return nil
	}
	c.budget.frames -= len(f.payload) / size
	window := c.peerStreamWindow
	for b := f.payload; len(b) > 0; b = b[size:] {
		switch id, value := binary.BigEndian.Uint16(b), binary.BigEndian.Uint32(b[2:]); {
		case (id == settingEnablePush || id == settingNoRFC7540Priorities) && value > 1,
			id == settingMaxFrameSize && (value < defaultFrameSize || value > largestFrameSize):
			return errSetting
		case id == settingInitialWindowSize && value > largestWindow:
			return errWindowOverflow
		case id == settingInitialWindowSize:
			window = int64(value)
		case id == settingHeaderTableSize:
			c.encoder.resize(min(value, c.config.encoderTable))
		}
	}
	if change := window - c.peerStreamWindow; change != 0 {
		c.peerStreamWindow = window
		for _, s := range c.streams {
			if s.sendWindow += change; s.sendWindow > largestWindow {
				return errWindowOverflow
			}
			s.sendWindowChanged()
		}
	}
	c.settled = true
	c.control(settingsFrame, flagAck, nil)
	return nil
}

func (c *Conn) receivePing(f *frame) *fault {
	switch {
	case len(f.payload) != 8:
		return errFrameSize
	case !f.has(flagAck):
		c.control(pingFrame, flagAck, f.payload)
	case c.leaving == warned && string(f.payload) == warningPing:
		c.sayLastStream()
	case c.schedule.farewell == farewellSent && string(f.payload) == farewellPing:
		c.schedule.farewell = farewellHeard
	}
	return nil
}

func (c *Conn) receiveWindowUpdate(f *frame) *fault {
	if len(f.payload) != 4 {
		return errFrameSize
	}
	more := int64(uint31(f.payload))
	if f.stream == 0 {
		if more == 0 {
			return errZeroIncrement
		}
		if c.sendWindow += more; c.sendWindow > largestWindow {
			return errWindowOverflow
		}
		c.wakeFirst()
		return nil
	}
	switch s := c.streams[f.stream]; {
	case c.idle(f.stream):
		return errIdleStream
	case s == nil:
	case more == 0:
		c.reject(f.stream, errZeroIncrement)
	case s.sendWindow+more > largestWindow:
		c.reject(f.stream, errWindowOverflow)
	default:
		s.sendWindow += more
		s.sendWindowChanged()
	}
	return nil
}
