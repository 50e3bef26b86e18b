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

// response is what the head of the response has settled.
type response struct {
	begun   atomic.Bool // the head is in the output, so no 100 Continue can be owed
	framing framing
	closing bool
}

// usualHead is room for most heads.
const usualHead = 512

var crlf = []byte(http1.CRLF)

// Inform implements [message.Stream].
func (p *Pipeline) Inform(status int, fields []message.Pair) error {
	if p.old() {
		return nil // RFC 9110 §15.2
	}
	p.out.lock()
	defer p.out.mu.Unlock()
	if status == http.StatusContinue {
		p.body.owed = false
	}
	p.out.buf = append(http1.AppendFields(http1.AppendStatusLine(p.out.buf, status, false), fields), crlf...)
	return p.out.write()
}

// old reports whether the client speaks HTTP/1.0.
func (p *Pipeline) old() bool { return p.Request.Minor == 0 && p.Request.Major == 1 }

// Send implements [message.Stream].
func (p *Pipeline) Send(head *message.Response, first, second []byte) error {
	p.settleBody(head, false)
	p.out.lock()
	defer p.out.mu.Unlock()
	p.appendHead(head)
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
func (p *Pipeline) SendFile(head *message.Response, first []byte, src *io.LimitedReader) (int64, error) {
	p.settleBody(head, false)
	p.out.lock()
	defer p.out.mu.Unlock()
	p.appendHead(head)
	p.out.append(first)
	return p.out.writeFile(src)
}

// Finish implements [message.Stream].
func (p *Pipeline) Finish(head *message.Response, body []byte, trailers []message.Pair) {
	if head != nil && !p.body.empty {
		p.settleBody(head, true)
		// Whatever the handler made of a malformed body, it was the client's mistake.
		if fault, ok := p.body.err.(*message.Error); ok && head.Status/100 != 4 {
			p.Reject(fault)
			return
		}
	}
	o := &p.out
	inTime := p.finishedInTime()
	o.mu.Lock()
	if !inTime || !o.deadlines.canJoin() {
		o.write()
		p.forgetTime()
	}
	if inTime {
		o.deadlines.hold()
	}
	o.buf = o.loan.Grow(o.buf, usualHead)
	p.appendHead(head)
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
			p.forgetTime()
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
		p.forgetTime()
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
	case p.response.closing || !drained && !p.discard():
		p.outcome = Linger
	}
	if !drained {
		p.forgetTime()
	}
}

// Abort implements [message.Stream].
func (p *Pipeline) Abort() {
	p.outcome = Linger
	if p.response.framing == byClose {
		// An orderly close would pass for the end of the body.
		p.out.flush()
		p.sock.Reset()
		p.outcome = Close
	}
}

// settleBody deals with an unread body before head, if there is one, goes out.
// Many clients read nothing until they have sent everything, and would
// deadlock with a server that writes a long response first. As in net/http, a
// handler that is still running keeps the body if the connection is to close.
func (p *Pipeline) settleBody(head *message.Response, last bool) {
	if head == nil || p.body.empty {
		return
	}
	unasked := false
	if p.Request.Continue {
		p.out.mu.Lock()
		unasked, p.body.owed = p.body.owed, false
		p.out.mu.Unlock()
	}
	if unasked {
		p.response.closing = true
		return
	}
	if head.Duplex && !last || !p.body.mu.TryLock() {
		return
	}
	defer p.body.mu.Unlock()
	if !last && (p.Request.Close || p.Request.Continue || head.WantsClose() || !p.config.KeepAlive()) {
		p.response.closing = !p.body.decoder.Done()
	} else {
		p.response.closing = !p.discard()
	}
}

// appendHead puts head, if there is one, in the output.
func (p *Pipeline) appendHead(head *message.Response) {
	if head == nil {
		return
	}
	r, request, extra := &p.response, &p.Request, ""
	// The usual response has a length, and leaves the connection as it was.
	if head.Length >= 0 && !(p.old() || head.HopFields || r.closing || request.Close) &&
		!request.Is(http.MethodHead) && !request.Is(http.MethodConnect) && p.config.KeepAlive() {
		r.framing = byLength
	} else {
		extra = p.chooseFraming(head)
	}
	p.out.buf = p.out.heads.Append(p.out.buf, head, p.old(), extra)
	if request.Continue {
		r.begun.Store(true)
	}
}

// chooseFraming decides how the response is framed and whether the connection closes
// after it. It returns the field lines that say so.
func (p *Pipeline) chooseFraming(head *message.Response) (extra string) {
	r, old := &p.response, p.old()
	var wish wishes
	if head.HopFields {
		wish = readWishes(head)
	}
	connect := p.Request.Is(http.MethodConnect)
	tunnel := connect && head.Status/100 == 2
	switch {
	case !message.BodyAllowed(head.Status) || p.Request.Is(http.MethodHead):
		r.framing = noBody
	case tunnel:
		r.framing, head.Length = byClose, -1 // RFC 9110 §9.3.6
	case head.Length >= 0:
		r.framing = byLength
	case old || wish.identity:
		r.framing = byClose
	default:
		r.framing = byChunks
	}
	// Bytes sent behind a refused CONNECT were meant for the tunnel, and must not be
	// read as requests.
	r.closing = r.closing || r.framing == byClose || connect || p.Request.Close || wish.close || !p.config.KeepAlive()

	// A switch of protocols, or a tunnel, is not the end of the connection.
	announce := r.closing && !wish.close && !tunnel && head.Status != http.StatusSwitchingProtocols
	if head.HopFields {
		head.Fields = slices.DeleteFunc(head.Fields, func(f message.Pair) bool {
			if message.EqualFold(f.Name, "Transfer-Encoding") {
				return r.framing != byChunks || message.EqualFold(f.Value, "chunked")
			}
			return announce && message.EqualFold(f.Name, "Connection")
		})
	}
	switch {
	case old && !r.closing && !wish.connection:
		extra = "Connection: keep-alive\r\n"
	case old:
	case announce && r.framing == byChunks:
		extra = "Connection: close\r\nTransfer-Encoding: chunked\r\n"
	case announce:
		extra = "Connection: close\r\n"
	case r.framing == byChunks:
		extra = "Transfer-Encoding: chunked\r\n"
	}
	return extra
}

// wishes is what a handler asked of the connection through header fields.
type wishes struct{ connection, close, identity bool }

func readWishes(head *message.Response) (w wishes) {
	w.close = head.WantsClose()
	for _, f := range head.Fields {
		if message.EqualFold(f.Name, "Connection") {
			w.connection = true
		} else if message.EqualFold(f.Name, "Transfer-Encoding") {
			w.identity = message.EqualFold(f.Value, "identity")
		}
	}
	return w
}

// Reject answers the request in hand with fault, and ends the connection.
func (p *Pipeline) Reject(fault *message.Error) {
	head, text := fault.Response(p.config.Date())
	if p.Request.Is(http.MethodHead) {
		text = ""
	}
	p.out.lock()
	defer p.out.mu.Unlock()
	p.out.buf = append(p.out.heads.Append(p.out.buf, &head, false, "Connection: close\r\n"), text...)
	p.outcome = Linger
}
