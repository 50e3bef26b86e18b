// Package http1 is the syntax of HTTP/1.0 and HTTP/1.1 (RFC 9112): bytes in,
// values out, and the reverse. It has no sockets and no clocks.
//
// Input may be split anywhere. Running out of it is not an error: a parser keeps its
// position and reads no byte twice, so neither the result nor the time taken depends on
// the splits. Errors are [*message.Error]s.
package http1

import "github.com/briskhttp/brisk/internal/message"

var (
	errFolded      = message.BadRequest("a header line starts with whitespace (obsolete line folding)")
	errSpaceInName = message.BadRequest("whitespace before the colon of a header line")
	errNoColon     = message.BadRequest("a header line has no colon")
	errFieldName   = message.BadRequest("invalid header name")
	errFieldValue  = message.BadRequest("control character in a header value")
	errBareCR      = message.BadRequest("carriage return without a line feed")
	errBareLF      = message.BadRequest("a line of the chunked body ends without a carriage return")
)

// A fieldParser reads field lines up to and including the empty line.
type fieldParser struct {
	line  int  // where the current line starts
	colon int  // where its colon is; 0 until that is known
	pos   int  // the first byte that has not been checked
	crlf  bool // whether a line feed alone is an error
}

// parse adds the fields in b.Buf that it has not yet seen to b.Fields. When it
// is done, p.pos is the end of the section.
func (p *fieldParser) parse(b *message.Block) (done bool, err error) {
	buf, line, colon, i := b.Buf, p.line, p.colon, p.pos
	for {
		if colon == 0 {
			if i == line && i+1 < len(buf) && buf[i] == '\r' && buf[i+1] == '\n' {
				p.line, p.colon, p.pos = line, 0, i+2
				return true, nil
			}
			i = message.SkipToken(buf, i)
			if i == len(buf) {
				break
			}
			if i == line && (buf[i] == '\r' || buf[i] == '\n') {
				n, err := lineEnd(buf, i, p.crlf)
				p.line, p.colon, p.pos = line, 0, i+n
				return n > 0, err
			}
			if i == line || buf[i] != ':' {
				return false, nameError(buf[i], i == line)
			}
			colon = i
			i++
		}
		n := 2
		i = message.SkipVisible(buf, i)
		if i+1 >= len(buf) || buf[i] != '\r' || buf[i+1] != '\n' {
			i = message.SkipValue(buf, i)
			if i == len(buf) {
				break
			}
			if buf[i] != '\r' && buf[i] != '\n' {
				return false, errFieldValue
			}
			n, err = lineEnd(buf, i, p.crlf)
			if n == 0 {
				break
			}
		}
		start, end := colon+1, i
		for start < end && message.IsSpace(buf[start]) {
			start++
		}
		for start < end && message.IsSpace(buf[end-1]) {
			end--
		}
		b.Fields = append(b.Fields, message.Field{Name: message.SpanOf(line, colon), Value: message.SpanOf(start, end)})
		i += n
		line, colon = i, 0
	}
	p.line, p.colon, p.pos = line, colon, i
	return false, err
}

// lineEnd returns the length of the line ending that starts with the CR or LF
// at buf[i], or 0 if it is cut short or wrong. RFC 9112 §2.2 lets a line feed
// alone end a line of the header, but not of a chunked body.
func lineEnd(buf []byte, i int, crlf bool) (int, error) {
	switch {
	case buf[i] == '\n' && crlf:
		return 0, errBareLF
	case buf[i] == '\n':
		return 1, nil
	case i+1 == len(buf):
		return 0, nil
	case buf[i+1] != '\n':
		return 0, errBareCR
	}
	return 2, nil
}

// nameError explains the byte c at which a field name stopped.
func nameError(c byte, first bool) error {
	switch {
	case message.IsSpace(c) && first:
		return errFolded
	case message.IsSpace(c):
		return errSpaceInName
	case c == '\r' || c == '\n':
		return errNoColon
	}
	return errFieldName
}
