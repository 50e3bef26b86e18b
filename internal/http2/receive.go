package http2

import (
	"encoding/binary"
	"errors"
	"time"
)

// Connection errors (RFC 9113 §5.4.1).
var (
	errPreface       = &peerError{protocolError, "bad_preface"}
	errFrameTooLarge = &peerError{frameSizeError, "frame_too_large"}
	errFrameSize     = &peerError{frameSizeError, "wrong_frame_size"}
	errWrongStream   = &peerError{protocolError, "frame_on_wrong_stream"}
	errIdleStream    = &peerError{protocolError, "frame_on_idle_stream"}
	errContinuation  = &peerError{protocolError, "header_block_interrupted"}
	errPush          = &peerError{protocolError, "push_promise_from_client"}
	errSetting       = &peerError{protocolError, "bad_setting"}
)

// Stream errors (RFC 9113 §5.4.2), or connection errors if they concern the whole
// connection.
var (
	errWindowExceeded = &peerError{flowControlError, "window_exceeded"}
	errWindowOverflow = &peerError{flowControlError, "window_overflow"}
	errZeroIncrement  = &peerError{protocolError, "zero_window_increment"}
	errStreamClosed   = &peerError{streamClosed, "frame_on_closed_stream"}
	errSelfDependency = &peerError{protocolError, "stream_depends_on_itself"}
	errBodyLength     = &peerError{protocolError, "content_length_mismatch"}
)

var errResetByPeer = errors.New("the client reset the HTTP/2 stream")

// receive processes one frame, and returns any error that ends the connection. Like
// everything in this file it needs c.mu.
func (c *Conn) receive(f *frame) *peerError {
	c.budget.charge(f.kind)
	switch {
	case !c.sawSettings && (f.kind != settingsFrame || f.has(flagAck)):
		return errPreface
	case (c.block.stream != 0) != (f.kind == continuationFrame), f.kind == continuationFrame && f.stream != c.block.stream:
		return errContinuation
	}
	switch f.kind {
	case settingsFrame, pingFrame, goAwayFrame, priorityUpdateFrame:
		if f.stream != 0 {
			return errWrongStream
		}
	case dataFrame, headersFrame, priorityFrame, rstStreamFrame, continuationFrame:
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
	case rstStreamFrame:
		return c.receiveReset(f)
	case settingsFrame:
		return c.receiveSettings(f)
	case pingFrame:
		return c.receivePing(f)
	case goAwayFrame:
		// It concerns streams that the server opened, and we open none.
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

// reject counts a stream error and resets the stream.
func (c *Conn) reject(id uint32, perr *peerError) {
	c.config.count(perr)
	c.budget.streams -= resetCost
	c.reset(id, perr.code, perr)
}

// reset ends a stream from our side.
func (c *Conn) reset(id uint32, code errorCode, cause error) {
	c.queueControlUint32(rstStreamFrame, id, uint32(code))
	c.resetByUs.add(id)
	if s := c.streams[id]; s != nil {
		s.close(cause)
	}
}

func (c *Conn) receiveData(f *frame) *peerError {
	size := int64(len(f.payload)) // padding counts (RFC 9113 §6.1)
	if perr := f.unpad(0); perr != nil {
		return perr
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
		c.reject(f.stream, errStreamClosed)
	default:
		s.receiveData(f, size)
	}
	if len(f.payload) > 0 {
		// Even a short message may bring a ping with it, as gRPC's do.
		c.budget.addFrameTokens(min(tokensPerFrame, 2*frameCost+len(f.payload)>>8))
	}
	c.addBuffered(0) // returns credit for whatever was not buffered
	return nil
}

// receivePriority validates a PRIORITY frame and otherwise ignores it (RFC 9113 §5.3).
func (c *Conn) receivePriority(f *frame) *peerError {
	var perr *peerError
	switch {
	case len(f.payload) != 5:
		perr = errFrameSize
	case uint31(f.payload) == f.stream:
		perr = errSelfDependency
	}
	if perr == nil || c.idle(f.stream) {
		return perr // an idle stream cannot be reset
	}
	c.reject(f.stream, perr)
	return nil
}

func (c *Conn) receiveReset(f *frame) *peerError {
	switch {
	case len(f.payload) != 4:
		return errFrameSize
	case c.idle(f.stream):
		return errIdleStream
	}
	if s := c.streams[f.stream]; s != nil {
		c.budget.addTokens(tokensPerFrame)
		if s.handler < handlerRunning {
			c.budget.earlyResets--
			s.noteEarlyReset()
		}
		s.close(errResetByPeer)
	}
	return nil
}

func (c *Conn) receiveSettings(f *frame) *peerError {
	const size = 6
	if len(f.payload)%size != 0 || f.has(flagAck) && len(f.payload) > 0 {
		return errFrameSize
	}
	if f.has(flagAck) {
		if !c.settingsAcked {
			c.settingsAcked, c.inflow.roundTrip = true, time.Duration(c.inputTime)
		}
		c.decoder.SetAllowedMaxDynamicTableSize(c.config.decoderTable)
		return nil
	}
	c.budget.frames -= len(f.payload) / size
	window := c.peerStreamWindow
	for b := f.payload; len(b) > 0; b = b[size:] {
		switch id, value := binary.BigEndian.Uint16(b), binary.BigEndian.Uint32(b[2:]); {
		case (id == settingEnablePush || id == settingNoRFC7540Priorities) && value > 1,
			id == settingMaxFrameSize && (value < defaultFrameSize || value > maxFrameSize):
			return errSetting
		case id == settingInitialWindowSize && value > maxWindowSize:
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
			s.sendWindow += change
			if s.sendWindow > maxWindowSize {
				return errWindowOverflow
			}
			s.sendWindowChanged()
		}
	}
	c.sawSettings = true
	c.queueControl(settingsFrame, flagAck, nil)
	return nil
}

func (c *Conn) receivePing(f *frame) *peerError {
	switch {
	case len(f.payload) != 8:
		return errFrameSize
	case !f.has(flagAck):
		c.queueControl(pingFrame, flagAck, f.payload)
	case c.goAwayState == goAwayWarned && string(f.payload) == shutdownPingData:
		c.sendFinalGoAway()
	case c.timeouts.finalPing == finalPingSent && string(f.payload) == finalPingData:
		c.timeouts.finalPing = finalPingAcked
	}
	return nil
}

func (c *Conn) receiveWindowUpdate(f *frame) *peerError {
	if len(f.payload) != 4 {
		return errFrameSize
	}
	more := int64(uint31(f.payload))
	if f.stream == 0 {
		if more == 0 {
			return errZeroIncrement
		}
		c.sendWindow += more
		if c.sendWindow > maxWindowSize {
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
	case s.sendWindow+more > maxWindowSize:
		c.reject(f.stream, errWindowOverflow)
	default:
		s.sendWindow += more
		s.sendWindowChanged()
	}
	return nil
}
