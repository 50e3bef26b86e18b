package middleware

import (
	"net/http"
	"strings"
	"time"
)

// directives is what a Cache-Control header says (RFC 9111 §5.2).
type directives struct {
	noStore, noCache, private, public, onlyIfCached bool
	maxAge, sharedMaxAge, minFresh                  deltaSeconds
}

// A deltaSeconds is a directive's optional delta-seconds argument.
type deltaSeconds struct {
	value   time.Duration
	present bool
}

// parse reads a directive's argument. If the directive is repeated, the smaller
// value wins.
func (d *deltaSeconds) parse(argument string) {
	if value := parseSeconds(argument); !d.present || value < d.value {
		*d = deltaSeconds{value, true}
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

func (d directives) forbidStoring() bool { return d.noStore || d.noCache || d.private }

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
			line = rest
			if !ok {
				d.noStore = true // the unclosed quote may hide a "private"
			}
			name, argument, _ := strings.Cut(directive, "=")
			argument = strings.Trim(argument, " \t\"")
			name = strings.ToLower(strings.TrimSpace(name))
			switch name {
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
				d.maxAge.parse(argument)
			case "s-maxage":
				d.sharedMaxAge.parse(argument)
			case "min-fresh":
				d.minFresh.parse(argument)
			default:
				// A wrong separator may hide a directive too, as in "private; max-age=60".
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
