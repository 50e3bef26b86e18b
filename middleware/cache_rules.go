package middleware

// This file holds the rules of RFC 9111: what may be kept, and for whom and for
// how long it may be used.

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// handlerOnly reports whether a GET or HEAD has nothing to do with the cache: it
// has a body, which the key does not cover, a condition that is the origin's to
// judge (§4.3.2), or asks for something other than a whole response.
func handlerOnly(r *http.Request) bool {
	h := r.Header
	return r.ContentLength != 0 || h["If-Match"] != nil || h["If-Unmodified-Since"] != nil || h["Range"] != nil || h["Upgrade"] != nil
}

// hasCredentials reports whether the response might depend on who is asking. §3.5
// names only Authorization, but sessions live in cookies.
func hasCredentials(r *http.Request) bool {
	h := r.Header
	return h["Authorization"] != nil || h["Proxy-Authorization"] != nil || h["Cookie"] != nil ||
		r.TLS != nil && len(r.TLS.PeerCertificates) > 0 || UserFrom(r.Context()) != ""
}

// hasCookieOrTrailer looks through all of a response's headers, since a handler that
// writes to the map itself may spell their names in any case.
func hasCookieOrTrailer(h http.Header) bool {
	for name := range h {
		if strings.EqualFold(name, "Set-Cookie") || strings.EqualFold(name, "Trailer") || strings.HasPrefix(name, http.TrailerPrefix) {
			return true
		}
	}
	return false
}

func keepable(status int) bool {
	return status == http.StatusOK || status == http.StatusNonAuthoritativeInfo || status == http.StatusNoContent
}

// canonical returns a copy of h with its names in the form that Header.Get looks for.
func canonical(h http.Header) http.Header {
	result := make(http.Header, len(h))
	for name, values := range h {
		name = http.CanonicalHeaderKey(name)
		result[name] = append(result[name], values...)
	}
	return result
}

// admit returns a response with its status and times, or nil if it may not be kept
// (§3). The request was passed on at began, and had credentials if personal.
func admit(status int, h http.Header, personal bool, began time.Time, defaultLifetime time.Duration) *cachedResponse {
	d := parseDirectives(h)
	// §3.5 also lets must-revalidate share a response, which few who write it intend.
	public := d.public || d.sharedMaxAge.given
	if !keepable(status) || d.forbidKeeping() || personal && !public || hasCookieOrTrailer(h) {
		return nil
	}

	// §4.2.3
	now := time.Now()
	age, _, _ := strings.Cut(h.Get("Age"), ",")
	born := began.Add(-parseSeconds(strings.TrimSpace(age)))
	date, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		date = now
	} else if date.Before(born) {
		born = date
	}

	// §4.2.1
	lifetime := defaultLifetime
	switch {
	case d.sharedMaxAge.given:
		lifetime = d.sharedMaxAge.value
	case d.maxAge.given:
		lifetime = d.maxAge.value
	case h["Expires"] != nil:
		expires, err := http.ParseTime(h.Get("Expires"))
		if err != nil {
			return nil // it means the past (§5.3)
		}
		lifetime = expires.Sub(date)
	}
	if expires := born.Add(lifetime); expires.After(now) {
		return &cachedResponse{status: status, public: public, born: born, expires: expires}
	}
	return nil
}

// suits reports whether e may answer a request (§4.2, §5.2.1). A stale response
// never does, whatever max-stale says.
func (e *cachedResponse) suits(wishes directives, personal bool, now time.Time) bool {
	return !wishes.noCache && (e.public || !personal) && e.expires.Sub(now) > wishes.minFresh.value &&
		(!wishes.maxAge.given || e.age(now) < wishes.maxAge.value)
}

// varyNames returns the request headers that select a response (§4.1). Those that
// outer middleware names count too, as it may pass its choice on to the handler.
func varyNames(outer, response http.Header) []string {
	names := listedNames(slices.Concat(outer["Vary"], response["Vary"]))
	slices.Sort(names)
	return slices.Compact(names)
}

func listedNames(lines []string) (names []string) {
	for name := range strings.SplitSeq(strings.Join(lines, ","), ",") {
		if name = strings.TrimSpace(name); name != "" {
			names = append(names, http.CanonicalHeaderKey(name))
		}
	}
	return names
}

// unkept is the headers that belong to one connection (§3.1) or one request, and
// those that are worked out for each answer.
var unkept = []string{
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authentication-Info", "Proxy-Connection", "Te", "Transfer-Encoding", "Upgrade",
	"Authentication-Info", "Ratelimit", "Ratelimit-Policy", requestIDHeader,
	"Age", "Content-Length",
}

// ownFields returns what the handler did to the headers that outer middleware
// had set, so that the same can be done to those of another request.
func ownFields(outer, response http.Header) (fields []cachedField) {
	for name, values := range response {
		before, had := outer[name]
		switch n := len(before); {
		case had && slices.Equal(before, values):
		case n > 0 && n < len(values) && slices.Equal(before, values[:n]):
			fields = append(fields, cachedField{name: name, values: values[n:], added: true})
		default:
			fields = append(fields, cachedField{name: name, values: values, added: name == "Vary"})
		}
	}
	for name := range outer {
		if _, kept := response[name]; !kept {
			fields = append(fields, cachedField{name: name})
		}
	}
	if _, dated := response["Date"]; !dated {
		// RFC 9110 §6.6.1
		fields = append(fields, cachedField{name: "Date", values: []string{time.Now().UTC().Format(http.TimeFormat)}})
	}
	hop := listedNames(response["Connection"])
	return slices.DeleteFunc(fields, func(f cachedField) bool { return slices.Contains(unkept, f.name) || slices.Contains(hop, f.name) })
}

// unmodified reports whether the client already has the response (§4.3.2).
func unmodified(request, response http.Header) bool {
	if tags := request["If-None-Match"]; tags != nil {
		return matches(tags, response.Get("Etag")) || slices.Contains(tags, "*")
	}
	if request["If-Modified-Since"] == nil {
		return false
	}
	// Not by Date, which §4.3.2 allows: two versions can be made in one second.
	since, err := http.ParseTime(request.Get("If-Modified-Since"))
	modified, unknown := http.ParseTime(response.Get("Last-Modified"))
	return err == nil && unknown == nil && !modified.After(since)
}
