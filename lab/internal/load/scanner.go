package load

import (
	"bytes"
	"errors"
	"strconv"
)

var errMalformed = errors.New("malformed reply")

// maxLine bounds a line of a response's head or framing.
const maxLine = 1 << 20

type scanState uint8

const (
	atStatus scanState = iota
	inFields
	inBody
	atChunkSize
	inChunk
	inTrailers
	untilClose
)

// A scanner finds where responses end. It shares no code with Brisk, whose
// responses it has to judge.
type scanner struct {
	state   scanState
	partial []byte // the start of a line
	left    int64

	status         int
	chunked, close bool
}

// scan reads data up to the end of a final response, and returns the rest. head
// says that the request was a HEAD.
func (s *scanner) scan(data []byte, head bool) (rest []byte, done bool, err error) {
	for len(data) > 0 && !done && err == nil {
		switch s.state {
		case untilClose:
			return nil, false, nil
		case inBody, inChunk:
			n := min(s.left, int64(len(data)))
			data, s.left = data[n:], s.left-n
			if s.left > 0 {
				break
			}
			done = s.state == inBody
			if done {
				s.state = atStatus
			} else {
				s.state = atChunkSize
			}
		default:
			end := bytes.IndexByte(data, '\n')
			if end < 0 {
				s.partial = append(s.partial, data...)
				if len(s.partial) > maxLine {
					err = errMalformed
				}
				return nil, false, err
			}
			line := data[:end]
			data = data[end+1:]
			if len(s.partial) > 0 {
				line, s.partial = append(s.partial, line...), s.partial[:0]
			}
			if n := len(line); n > 0 && line[n-1] == '\r' {
				line = line[:n-1]
			}
			done, err = s.line(line, head)
		}
	}
	return data, done, err
}

func (s *scanner) line(line []byte, head bool) (done bool, err error) {
	switch {
	case s.state == atStatus:
		if len(line) < len("HTTP/1.1 200") || string(line[:7]) != "HTTP/1." {
			return false, errMalformed
		}
		s.state, s.left, s.chunked, s.close = inFields, -1, false, line[7] == '0'
		s.status, err = strconv.Atoi(string(line[9:12]))
		if err != nil {
			return false, errMalformed
		}
	case s.state == atChunkSize:
		size, _, _ := bytes.Cut(line, []byte(";"))
		n, err := strconv.ParseUint(string(bytes.TrimSpace(size)), 16, 62)
		if err != nil {
			return false, errMalformed
		}
		s.state, s.left = inChunk, int64(n)+int64(len("\r\n"))
		if n == 0 {
			s.state = inTrailers
		}
	case len(line) > 0:
		if s.state == inFields {
			return false, s.field(line)
		}
	case s.status < 200:
		s.state = atStatus
	case s.state == inTrailers || head || s.status == 204 || s.status == 304 || s.left == 0 && !s.chunked:
		s.state = atStatus
		return true, nil
	case s.chunked:
		s.state = atChunkSize
	case s.left > 0:
		s.state = inBody
	default:
		s.state, s.close = untilClose, true
	}
	return false, nil
}

func (s *scanner) field(line []byte) error {
	value := func(name string) ([]byte, bool) {
		if len(line) <= len(name) || line[len(name)] != ':' || !bytes.EqualFold(line[:len(name)], []byte(name)) {
			return nil, false
		}
		return bytes.TrimSpace(line[len(name)+1:]), true
	}
	if v, ok := value("Content-Length"); ok {
		n, err := strconv.Atoi(string(v))
		s.left = int64(n)
		if err != nil || n < 0 {
			return errMalformed
		}
	} else if v, ok := value("Connection"); ok {
		s.close = bytes.EqualFold(v, []byte("close")) || s.close && !bytes.EqualFold(v, []byte("keep-alive"))
	} else if _, ok := value("Transfer-Encoding"); ok {
		s.chunked = true
	}
	return nil
}
