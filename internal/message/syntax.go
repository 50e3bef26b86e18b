package message

import (
	"encoding/binary"
	"iter"
	"math"
	"math/bits"
	"strings"
)

// The lowest and the highest bit of each byte of a word.
const lowBits, highBits = 0x0101010101010101, 0x8080808080808080

// Byte classes.
const (
	classToken = 1 << iota // RFC 9110 §5.6.2
	classHost              // RFC 3986 §3.2.2, with a port and an IPv6 zone
	classLower             // a token, but for capital letters
	classPath              // stands for itself in a path, and net/url would not escape it
)

var classes = func() (table [256]uint8) {
	const alphanumeric = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
	for class, members := range map[uint8]string{
		classToken: "!#$%&'*+-.^_`|~",
		classHost:  "-._~!$&'()*+,;=%:[]",
		classPath:  "-._~$&+,/:;=@",
	} {
		for _, c := range []byte(alphanumeric + members) {
			table[c] |= class
		}
	}
	for c := range table {
		if table[c]&classToken != 0 && (c < 'A' || c > 'Z') {
			table[c] |= classLower
		}
	}
	return table
}()

// SkipToken returns the index of the first byte of b at or after i that cannot
// be part of a token, or len(b).
func SkipToken(b []byte, i int) int {
	for ; uint(i) < uint(len(b)); i++ {
		if classes[b[i]]&classToken == 0 {
			break
		}
	}
	return i
}

// allOfClass reports whether every byte is of a class, with no branch for each.
func allOfClass(b []byte, class uint8) bool {
	for ; len(b) >= 4; b = b[4:] {
		class &= classes[b[0]] & classes[b[1]] & classes[b[2]] & classes[b[3]]
	}
	for _, c := range b {
		class &= classes[c]
	}
	return class != 0
}

// IsToken reports whether b is a valid method or field name.
func IsToken(b []byte) bool {
	return len(b) > 0 && allOfClass(b, classToken)
}

// IsLowerToken reports whether b is a valid field name in HTTP/2.
func IsLowerToken(b []byte) bool { return len(b) > 0 && allOfClass(b, classLower) }

// SkipValue returns the index of the first byte of b at or after i that cannot
// be part of a field value (RFC 9110 §5.5), or len(b).
func SkipValue(b []byte, i int) int {
	for {
		i = SkipVisible(b, i)
		if i == len(b) || b[i] != '\t' {
			return i
		}
		i++
	}
}

// SkipVisible is SkipValue, but also stops at a tab, which is rare.
func SkipVisible(b []byte, i int) int { return skipFrom(b, i, ' ') }

// SkipTarget returns the index of the first space or control byte of b at or
// after i, or len(b).
func SkipTarget(b []byte, i int) int {
	return skipFrom(b, i, ' '+1)
}

// skipFrom skips the bytes that are at least floor and are not DEL, eight at a
// time. Subtracting floor from a smaller byte sets its top bit, as does adding
// one to DEL. Carries and borrows only travel upward from a byte that is
// already marked, so the lowest mark is exact.
func skipFrom(b []byte, i int, floor byte) int {
	floors := lowBits * uint64(floor)
	for ; i >= 0 && i < len(b)-7; i += 8 {
		word := binary.LittleEndian.Uint64(b[i : i+8])
		if marks := ((word - floors) | (word&^highBits + lowBits)) &^ word & highBits; marks != 0 {
			return i + bits.TrailingZeros64(marks)/8
		}
	}
	for i < len(b) && b[i] >= floor && b[i] != 0x7f {
		i++
	}
	return i
}

// IsSpace reports whether c is optional whitespace (RFC 9110 §5.6.3).
func IsSpace(c byte) bool { return c == ' ' || c == '\t' }

// EqualFold reports whether a and b are equal but for the case of ASCII
// letters. Unicode folding would let "K" (U+212A) pass for "k".
func EqualFold(a, b string) bool {
	if len(a) != len(b) {
		return false
	}
	for i := range len(a) {
		if x, y := a[i], b[i]; x != y && (x^y != 0x20 || (x|0x20)-'a' > 'z'-'a') {
			return false
		}
	}
	return true
}

// Elements yields the non-empty members of a comma-separated list.
func Elements(list string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for element := range strings.SplitSeq(list, ",") {
			element = strings.Trim(element, " \t")
			if element != "" && !yield(element) {
				return
			}
		}
	}
}

// HasElement reports whether a comma-separated list holds token, in any case.
func HasElement(list, token string) bool {
	for element := range Elements(list) {
		if EqualFold(element, token) {
			return true
		}
	}
	return false
}

// ParseLength reads a Content-Length: decimal digits and nothing else.
func ParseLength(digits string) (n int64, ok bool) {
	for i := range len(digits) {
		d := int64(digits[i] - '0')
		if d > 9 || n > (math.MaxInt64-d)/10 {
			return 0, false
		}
		n = n*10 + d
	}
	return n, digits != ""
}

// Unhex returns the value of a hexadecimal digit, or -1.
func Unhex(c byte) int {
	switch {
	case c-'0' <= 9:
		return int(c - '0')
	case (c|0x20)-'a' <= 5:
		return int((c|0x20)-'a') + 10
	}
	return -1
}

// Unescape appends src to dst with its percent-escapes decoded, and with each
// '+' turned into plus. It reports whether every escape was well formed.
func Unescape(dst []byte, src string, plus byte) ([]byte, bool) {
	for i := 0; i < len(src); i++ {
		switch c := src[i]; c {
		case '%':
			if !escapeAt(src, i) {
				return dst, false
			}
			dst = append(dst, byte(Unhex(src[i+1])<<4|Unhex(src[i+2])))
			i += 2
		case '+':
			dst = append(dst, plus)
		default:
			dst = append(dst, c)
		}
	}
	return dst, true
}

func escapeAt(s string, i int) bool {
	return i+2 < len(s) && Unhex(s[i+1])|Unhex(s[i+2]) >= 0
}

// IsHost reports whether b may be the value of a Host field.
func IsHost(b []byte) bool { return allOfClass(b, classHost) }

// Idempotent reports whether a request with this method may be sent twice
// (RFC 9110 §9.2.2).
func Idempotent(method string) bool {
	switch method {
	case "GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE":
		return true
	}
	return false
}
