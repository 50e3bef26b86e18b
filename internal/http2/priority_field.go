package http2

import (
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"
)

// parsePriority reads the value of a Priority field, which is a Structured Fields
// dictionary (RFC 9651 §4.2.2). Members that are unknown, out of range or of the wrong
// type are ignored (RFC 9218 §4). If the syntax is wrong it returns defaults and false.
func parsePriority(value string, defaults priority) (p priority, ok bool) {
	p = defaults
	in := fieldScanner{strings.TrimLeft(value, " ")}
	for in.rest != "" {
		key, item, ok := in.member()
		if !ok {
			return defaults, false
		}
		switch {
		case key == "i" && item[0] == '?':
			p.incremental = item == "?1"
		case key == "u" && (item[0] == '-' || digits.has(item[0])):
			if n, err := strconv.Atoi(item); err == nil && n >= 0 && n <= maxUrgency {
				p.urgency = uint8(n)
			}
		}
		in.span(whitespace)
		if in.rest == "" {
			break
		}
		comma := in.accept(",")
		in.span(whitespace)
		if !comma || in.rest == "" {
			return defaults, false
		}
	}
	return p, true
}

// A byteSet lists its members.
type byteSet string

func (s byteSet) has(c byte) bool { return strings.IndexByte(string(s), c) >= 0 }

// The character classes of RFC 9651 §3.
const (
	spaces      byteSet = " "
	whitespace  byteSet = " \t"
	digits      byteSet = "0123456789"
	lowerCase   byteSet = "abcdefghijklmnopqrstuvwxyz"
	letters             = lowerCase + "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	keyBytes            = lowerCase + digits + "_-.*"
	tokenBytes          = letters + digits + "!#$%&'*+-.^_`|~:/"
	base64Bytes         = letters + digits + "+/="
)

// A fieldScanner consumes Structured Fields syntax. Its methods that return a bool
// report whether what they consumed was well formed.
type fieldScanner struct{ rest string }

// accept consumes prefix, if that comes next.
func (in *fieldScanner) accept(prefix string) (found bool) {
	in.rest, found = strings.CutPrefix(in.rest, prefix)
	return found
}

// span consumes a run of bytes in set, and returns it.
func (in *fieldScanner) span(set byteSet) string {
	n := 0
	for n < len(in.rest) && set.has(in.rest[n]) {
		n++
	}
	run := in.rest[:n]
	in.rest = in.rest[n:]
	return run
}

// member returns a dictionary member's key, and its value without the parameters.
func (in *fieldScanner) member() (key, item string, ok bool) {
	key, ok = in.key()
	item = "?1" // a key alone means true
	if ok && in.accept("=") {
		start := in.rest
		if in.accept("(") {
			ok = in.innerList()
		} else {
			ok = in.bareItem()
		}
		item = start[:len(start)-len(in.rest)]
	}
	return key, item, ok && in.parameters()
}

func (in *fieldScanner) key() (string, bool) {
	key := in.span(keyBytes)
	return key, key != "" && (lowerCase.has(key[0]) || key[0] == '*')
}

func (in *fieldScanner) parameters() bool {
	for in.accept(";") {
		in.span(spaces)
		_, ok := in.key()
		if ok && in.accept("=") {
			ok = in.bareItem()
		}
		if !ok {
			return false
		}
	}
	return true
}

// innerList starts after the opening parenthesis.
func (in *fieldScanner) innerList() bool {
	in.span(spaces)
	for !in.accept(")") {
		ok := in.bareItem() && in.parameters()
		separator := in.span(spaces)
		if !ok || separator == "" && !strings.HasPrefix(in.rest, ")") {
			return false
		}
	}
	return true
}

func (in *fieldScanner) bareItem() bool {
	switch {
	case in.accept(`"`):
		return in.quotedString()
	case in.accept(`%"`):
		return in.displayString()
	case in.accept(":"):
		in.span(base64Bytes)
		return in.accept(":")
	case in.accept("?"):
		return in.accept("0") || in.accept("1")
	case in.accept("@"):
		return in.number(false)
	case in.rest != "" && (letters.has(in.rest[0]) || in.rest[0] == '*'):
		in.span(tokenBytes)
		return true
	}
	return in.number(true)
}

// number checks the lengths of RFC 9651 §3.3.1 and §3.3.2.
func (in *fieldScanner) number(allowDecimal bool) bool {
	in.accept("-")
	whole := len(in.span(digits))
	if !in.accept(".") {
		return whole >= 1 && whole <= 15
	}
	fraction := len(in.span(digits))
	return allowDecimal && whole >= 1 && whole <= 12 && fraction >= 1 && fraction <= 3
}

// quotedString starts after the opening quote.
func (in *fieldScanner) quotedString() bool {
	for !in.accept(`"`) {
		switch {
		case in.accept(`\\`), in.accept(`\"`):
		case in.rest == "" || in.rest[0] == '\\' || !printable(in.rest[0]):
			return false
		default:
			in.rest = in.rest[1:]
		}
	}
	return true
}

// displayString starts after the opening quote. Its escapes are in lower case, and
// spell UTF-8 (RFC 9651 §3.3.8).
func (in *fieldScanner) displayString() bool {
	const hex = digits + "abcdef"
	text, rest, closed := strings.Cut(in.rest, `"`)
	in.rest = rest
	decoded, err := url.PathUnescape(text)
	if !closed || err != nil {
		return false
	}
	for i := range len(text) {
		if !printable(text[i]) || text[i] == '%' && !(hex.has(text[i+1]) && hex.has(text[i+2])) {
			return false
		}
	}
	return utf8.ValidString(decoded)
}

func printable(c byte) bool { return c >= ' ' && c <= '~' }
