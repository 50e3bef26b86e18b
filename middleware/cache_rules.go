package middleware

// This file holds the rules of RFC 9111: what may be stored, and for whom and for
// how long it may be used.

import (
	"net/http"
	"slices"
	"strings"
	"time"
)

// bypassesCache reports whether a GET or HEAD must go to the handler: it has a
// body, which the key does not cover, a precondition that only the origin may
// evaluate (§4.3.2), or asks for something other than a whole response.
func bypassesCache(r *http.Request) bool {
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

func cacheableStatus(status int) bool {
	return status == http.StatusOK || status == http.StatusNonAuthoritativeInfo || status == http.StatusNoContent
}

// canonicalHeader returns a copy of h with its names in the form that Header.Get
// looks for.
func canonicalHeader(h http.Header) http.Header {
	result := make(http.Header, len(h))
	for name, values := range h {
		name = http.CanonicalHeaderKey(name)
		result[name] = append(result[name], values...)
	}
	return result
}

// newCachedResponse returns a response with its status and times, or nil if it
// may not be stored (§3). The request was forwarded at requestTime, and
// authenticated says whether it had credentials.
func newCachedResponse(status int, h http.Header, authenticated bool, requestTime time.Time, defaultLifetime time.Duration) *cachedResponse {
	d := parseDirectives(h)
	// §3.5 also lets must-revalidate share a response, which few who write it intend.
	public := d.public || d.sharedMaxAge.present
	if !cacheableStatus(status) || d.forbidStoring() || authenticated && !public || hasCookieOrTrailer(h) {
		return nil
	}

	// §4.2.3
	now := time.Now()
	age, _, _ := strings.Cut(h.Get("Age"), ",")
	generated := requestTime.Add(-parseSeconds(strings.TrimSpace(age)))
	date, err := http.ParseTime(h.Get("Date"))
	if err != nil {
		date = now
	} else if date.Before(generated) {
		generated = date
	}

	// §4.2.1
	lifetime := defaultLifetime
	switch {
	case d.sharedMaxAge.present:
		lifetime = d.sharedMaxAge.value
	case d.maxAge.present:
		lifetime = d.maxAge.value
	case h["Expires"] != nil:
		expires, err := http.ParseTime(h.Get("Expires"))
		if err != nil {
			return nil // it means the past (§5.3)
		}
		lifetime = expires.Sub(date)
	}
	if expires := generated.Add(lifetime); expires.After(now) {
		return &cachedResponse{status: status, public: public, generated: generated, expires: expires}
	}
	return nil
}

// satisfies reports whether e may answer a request (§4.2, §5.2.1). A stale response
// never does, whatever max-stale says.
func (e *cachedResponse) satisfies(requested directives, authenticated bool, now time.Time) bool {
	return !requested.noCache && (e.public || !authenticated) && e.expires.Sub(now) > requested.minFresh.value &&
		(!requested.maxAge.present || e.age(now) < requested.maxAge.value)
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
		name = strings.TrimSpace(name)
		if name != "" {
			names = append(names, http.CanonicalHeaderKey(name))
		}
	}
	return names
}

// unstoredHeaders belong to one connection (§3.1) or one request, or are computed
// for each response.
var unstoredHeaders = []string{
	"Connection", "Keep-Alive", "Proxy-Authenticate", "Proxy-Authentication-Info", "Proxy-Connection", "Te", "Transfer-Encoding", "Upgrade",
	"Authentication-Info", "Ratelimit", "Ratelimit-Policy", requestIDHeader,
	"Age", "Content-Length",
}

// headerChanges returns the handler's changes to the headers that outer middleware
// had set, so that they can be applied to another response.
func headerChanges(outer, response http.Header) (fields []cachedField) {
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
	return slices.DeleteFunc(fields, func(f cachedField) bool {
		return slices.Contains(unstoredHeaders, f.name) || slices.Contains(hop, f.name)
	})
}

// notModified reports whether the client already has the response (§4.3.2).
func notModified(request, response http.Header) bool {
	if tags := request["If-None-Match"]; tags != nil {
		return etagMatches(tags, response.Get("Etag")) || slices.Contains(tags, "*")
	}
	if request["If-Modified-Since"] == nil {
		return false
	}
	// Not by Date, which §4.3.2 allows: two versions can be made in one second.
	since, err := http.ParseTime(request.Get("If-Modified-Since"))
	modified, modifiedErr := http.ParseTime(response.Get("Last-Modified"))
	return err == nil && modifiedErr == nil && !modified.After(since)
}
