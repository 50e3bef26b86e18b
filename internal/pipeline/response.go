package pipeline

import (
	"io"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/briskhttp/brisk/internal/http1"
	"github.com/briskhttp/brisk/internal/message"
)

// A framing is how a client finds the end of a response's body (RFC 9112 §6.3).
type framing uint8

const (
	noBody framing = iota
	byLength
	byChunks
	byClose
)

// response is the state that the response's header determines.
type response struct {
	wroteHeader atomic.Bool // the header is in the output, so no 100 Continue may follow
	framing     framing
	closing     bool
}

// typicalHeaderSize is enough room for most headers.
const typicalHeaderSize = 512

var crlf = []byte(http1.CRLF)

// Inform implements [message.Stream].
func (p *Pipeline) Inform(status int, fields []message.Pair) error {
	if p.isHTTP10() {
		return nil // RFC 9110 §15.2
	}
	p.out.lock()
	defer p.out.mu.Unlock()
	if status == http.StatusContinue {
		p.body.needsContinue = false
	}
	p.out.buf = append(http1.AppendFields(http1.AppendStatusLine(p.out.buf, status, false), fields), crlf...)
	return p.out.write()
}

// isHTTP10 reports whether the client speaks HTTP/1.0.
func (p *Pipeline) isHTTP10() bool { return p.Request.Minor == 0 && p.Request.Major == 1 }

// Send implements [message.Stream].
func (p *Pipeline) Send(header *message.Response, first, second []byte) error {
	p.handleUnreadBody(header, false)
	p.out.lock()
	defer p.out.mu.Unlock()
	p.appendHeader(header)
	return p.writeBody(first, second)
}

func (p *Pipeline) writeBody(first, second []byte) error {
	switch size := len(first) + len(second); {
	case size == 0 || p.response.framing == noBody:
		return p.out.write()
	case p.response.framing == byChunks:
		p.out.buf = http1.AppendChunkSize(p.out.buf, size)
		return p.out.writeWith(first, second, crlf)
	}
	return p.out.writeWith(first, second, nil)
}

// SendFile implements [message.FileSender].
func (p *Pipeline) SendFile(header *message.Response, first []byte, src *io.LimitedReader) (int64, error) {
	p.handleUnreadBody(header, false)
	p.out.lock()
	defer p.out.mu.Unlock()
	p.appendHeader(header)
	p.out.append(first)
	return p.out.writeFile(src)
}

// Finish implements [message.Stream].
func (p *Pipeline) Finish(header *message.Response, body []byte, trailers []message.Pair) {
	if header != nil && !p.body.empty {
		p.handleUnreadBody(header, true)
		// A malformed body is the client's error, whatever status the handler chose.
		if malformed, ok := p.body.err.(*message.Error); ok && header.Status/100 != 4 {
			p.Reject(malformed)
			return
		}
	}
	o := &p.out
	inTime := p.finishedInTime()
	o.mu.Lock()
	if !inTime || !o.deadlines.canJoin() {
		o.write()
		p.invalidateNow()
	}
	if inTime {
		o.deadlines.hold()
	}
	o.buf = o.loan.Grow(o.buf, typicalHeaderSize)
	p.appendHeader(header)
	switch p.response.framing {
	case noBody:
	case byChunks:
		if len(body) > 0 {
			o.buf = http1.AppendChunkSize(o.buf, len(body))
			o.append(body)
			o.append(crlf)
		}
		o.buf = http1.AppendLastChunk(o.buf, trailers)
	default:
		if len(body) > maxCopied && len(p.in.unread()) == 0 {
			o.writeWith(body, nil, nil)
			p.invalidateNow()
		} else {
			o.buf = append(o.loan.Grow(o.buf, len(body)), body...)
		}
	}
	drained := p.body.decoder.Done()
	more := len(p.in.unread()) > 0
	if more && p.turn.firstDone == 0 {
		p.turn.firstDone = p.now()
	}
	switch {
	case len(o.buf) == 0:
		o.written()
	case !inTime || !drained || len(o.buf) >= maxHeld || more && !p.history.mayHold():
		o.write()
		p.invalidateNow()
	case more:
		o.limitHold()
	}
	failed := o.err != nil
	o.mu.Unlock()

	switch {
	case failed:
		p.outcome = Close
	case p.Request.Close && drained && len(p.in.unread()) == 0:
		p.outcome = Close
	case p.response.closing:
		p.outcome = Linger
	case !drained:
		reusable := p.discard()
		if !reusable {
			p.outcome = Linger
		}
	}
	if !drained {
		p.invalidateNow()
	}
}

// Abort implements [message.Stream].
func (p *Pipeline) Abort() {
	p.outcome = Linger
	if p.response.framing == byClose {
		// An orderly close would look like the end of the body.
		p.out.flush()
		p.sock.Reset()
		p.outcome = Close
	}
}

// handleUnreadBody deals with an unread body before header, if not nil, is sent. Many
// clients read nothing until they have sent everything, and would deadlock with a
// server that writes a long response first. As in net/http, a handler that is still
// running keeps the body if the connection is to close.
func (p *Pipeline) handleUnreadBody(header *message.Response, last bool) {
	if header == nil || p.body.empty {
		return
	}
	awaitingContinue := false
	if p.Request.Continue {
		p.out.mu.Lock()
		awaitingContinue, p.body.needsContinue = p.body.needsContinue, false
		p.out.mu.Unlock()
	}
	if awaitingContinue {
		p.response.closing = true
		return
	}
	if header.Duplex && !last || !p.body.mu.TryLock() {
		return
	}
	defer p.body.mu.Unlock()
	if !last && (p.Request.Close || p.Request.Continue || header.WantsClose() || !p.config.KeepAlive()) {
		p.response.closing = !p.body.decoder.Done()
	} else {
		p.response.closing = !p.discard()
	}
}

// appendHeader puts header, if there is one, in the output.
func (p *Pipeline) appendHeader(header *message.Response) {
	if header == nil {
		return
	}
	r, request, extra := &p.response, &p.Request, ""
	// The usual response has a length, and leaves the connection as it was.
	if header.Length >= 0 && !(p.isHTTP10() || header.HopFields || r.closing || request.Close) &&
		!request.Is(http.MethodHead) && !request.Is(http.MethodConnect) && p.config.KeepAlive() {
		r.framing = byLength
	} else {
		extra = p.chooseFraming(header)
	}
	p.out.buf = p.out.encoder.Append(p.out.buf, header, p.isHTTP10(), extra)
	if request.Continue {
		r.wroteHeader.Store(true)
	}
}

// chooseFraming decides how the response is framed and whether the connection closes
// after it. It returns the field lines that say so.
func (p *Pipeline) chooseFraming(header *message.Response) (extra string) {
	r, http10 := &p.response, p.isHTTP10()
	var hop hopHeaders
	if header.HopFields {
		hop = parseHopHeaders(header)
	}
	connect := p.Request.Is(http.MethodConnect)
	tunnel := connect && header.Status/100 == 2
	switch {
	case !message.BodyAllowed(header.Status) || p.Request.Is(http.MethodHead):
		r.framing = noBody
	case tunnel:
		r.framing, header.Length = byClose, -1 // RFC 9110 §9.3.6
	case header.Length >= 0:
		r.framing = byLength
	case http10 || hop.identity:
		r.framing = byClose
	default:
		r.framing = byChunks
	}
	// Bytes sent behind a refused CONNECT were meant for the tunnel, and must not be
	// read as requests.
	r.closing = r.closing || r.framing == byClose || connect || p.Request.Close || hop.close || !p.config.KeepAlive()

	// A switch of protocols, or a tunnel, is not the end of the connection.
	announce := r.closing && !hop.close && !tunnel && header.Status != http.StatusSwitchingProtocols
	if header.HopFields {
		header.Fields = slices.DeleteFunc(header.Fields, func(f message.Pair) bool {
			if message.EqualFold(f.Name, "Transfer-Encoding") {
				return r.framing != byChunks || message.EqualFold(f.Value, "chunked")
			}
			return announce && message.EqualFold(f.Name, "Connection")
		})
	}
	switch {
	case http10 && !r.closing && !hop.connection:
		extra = "Connection: keep-alive\r\n"
	case http10:
	case announce && r.framing == byChunks:
		extra = "Connection: close\r\nTransfer-Encoding: chunked\r\n"
	case announce:
		extra = "Connection: close\r\n"
	case r.framing == byChunks:
		extra = "Transfer-Encoding: chunked\r\n"
	}
	return extra
}

// hopHeaders is what a handler set in Connection and Transfer-Encoding.
type hopHeaders struct{ connection, close, identity bool }

func parseHopHeaders(header *message.Response) (w hopHeaders) {
	w.close = header.WantsClose()
	for _, f := range header.Fields {
		if message.EqualFold(f.Name, "Connection") {
			w.connection = true
		} else if message.EqualFold(f.Name, "Transfer-Encoding") {
			w.identity = message.EqualFold(f.Value, "identity")
		}
	}
	return w
}

// Reject answers the current request with reason, and ends the connection.
func (p *Pipeline) Reject(reason *message.Error) {
	header, text := reason.Response(p.config.Date())
	if p.Request.Is(http.MethodHead) {
		text = ""
	}
	p.out.lock()
	defer p.out.mu.Unlock()
	p.out.buf = append(p.out.encoder.Append(p.out.buf, &header, false, "Connection: close\r\n"), text...)
	p.outcome = Linger
}
