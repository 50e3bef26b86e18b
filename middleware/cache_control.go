package middleware

import (
	"net/http"
	"strings"
	"time"
)

// directives is what a Cache-Control header says (RFC 9111 §5.2).
type directives struct {
	noStore, noCache, private, public, onlyIfCached bool
	maxAge, sharedMaxAge, minFresh                  delta
}

// A delta is the seconds of a directive, which may be absent.
type delta struct {
	value time.Duration
	given bool
}

// take reads a directive's argument. Of two, the shorter stands.
func (d *delta) take(argument string) {
	if value := parseSeconds(argument); !d.given || value < d.value {
		*d = delta{value, true}
	}
}

// parseSeconds gives 0 for what is not a number, and at most 2³¹ s (RFC 9111 §1.2.2).
func parseSeconds(text string) time.Duration {
	var n int64
	for _, digit := range []byte(text) {
		if digit < '0' || digit > '9' {
			return 0
		}
		n = min(n*10+int64(digit-'0'), 1<<31)
	}
	return time.Duration(n) * time.Second
}

func (d directives) forbidKeeping() bool { return d.noStore || d.noCache || d.private }

func requestDirectives(h http.Header) directives {
	d := parseDirectives(h)
	if h["Cache-Control"] == nil && strings.EqualFold(h.Get("Pragma"), "no-cache") {
		d.noCache = true
	}
	return d
}

// parseDirectives takes private and no-cache to cover the whole response, even where
// they name fields.
func parseDirectives(h http.Header) (d directives) {
	for _, line := range h["Cache-Control"] {
		for line != "" {
			directive, rest, ok := cutDirective(line)
			if line = rest; !ok {
				d.noStore = true // the open quote may have swallowed a "private"
			}
			name, argument, _ := strings.Cut(directive, "=")
			argument = strings.Trim(argument, " \t\"")
			switch name = strings.ToLower(strings.TrimSpace(name)); name {
			case "no-store":
				d.noStore = true
			case "no-cache":
				d.noCache = true
			case "private":
				d.private = true
			case "public":
				d.public = true
			case "only-if-cached":
				d.onlyIfCached = true
			case "max-age":
				d.maxAge.take(argument)
			case "s-maxage":
				d.sharedMaxAge.take(argument)
			case "min-fresh":
				d.minFresh.take(argument)
			default:
				// So may a wrong separator, as in "private; max-age=60".
				d.noStore = d.noStore || strings.ContainsAny(name, "; \t")
			}
		}
	}
	return d
}

// cutDirective cuts at the first comma outside quotes. It is not ok if a quote
// is left open.
func cutDirective(line string) (directive, rest string, ok bool) {
	quoted := false
	for i := 0; i < len(line); i++ {
		switch {
		case quoted && line[i] == '\\':
			i++
		case line[i] == '"':
			quoted = !quoted
		case line[i] == ',' && !quoted:
			return line[:i], line[i+1:], true
		}
	}
	return line, "", !quoted
}
