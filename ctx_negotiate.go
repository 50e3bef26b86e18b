package brisk

import (
	"strconv"
	"strings"

	"github.com/briskhttp/brisk/internal/message"
)

// Negotiate returns the offer that the client likes best, going by one of the
// headers Accept, Accept-Encoding and Accept-Language (RFC 9110 §12.5), or "" if
// it takes none of them. Of equals it returns the first. It adds the header to
// the reply's Vary.
//
// A client that does not send the header takes the first offer, but no encoding.
func (c Ctx) Negotiate(header string, offers ...string) string {
	c.AddHeader("Vary", header)
	wishes := c.headerList(header)
	if wishes == "" && len(offers) > 0 && !message.EqualFold(header, "Accept-Encoding") {
		return offers[0]
	}
	best, bestQuality := "", 0.0
	for _, offer := range offers {
		bare, _, _ := strings.Cut(offer, ";")
		if q := quality(wishes, bare); q > bestQuality {
			best, bestQuality = offer, q
		}
	}
	return best
}

// headerList joins the lines of a header that is a list. It must not be kept.
func (c Ctx) headerList(name string) string {
	x := c.lock()
	if x == nil {
		return ""
	}
	defer x.mu.Unlock()
	if r := x.in.request; r != nil {
		return strings.Join(r.Header.Values(name), ",")
	}
	lines := make([]string, 0, 2)
	for i := x.head.Find(name, 0); i >= 0; i = x.head.Find(name, i+1) {
		lines = append(lines, x.head.Peek(x.head.Fields[i].Value))
	}
	return strings.Join(lines, ",")
}

// quality returns the weight of the most specific wish that covers the offer.
func quality(wishes, offer string) (q float64) {
	closest := -1
	for wish := range message.Elements(wishes) {
		name, params, _ := strings.Cut(wish, ";")
		name = strings.TrimSpace(name)
		stem := strings.TrimSuffix(strings.TrimSuffix(name, "*"), "*/")
		begins := len(stem) <= len(offer) && message.EqualFold(stem, offer[:len(stem)])
		// "text/*" covers "text/html", and "en" covers "en-GB".
		if !begins || len(stem) <= closest || stem == name && len(stem) < len(offer) && (offer[len(stem)] != '-' || strings.Contains(stem, "/")) {
			continue
		}
		closest, q = len(stem), 1
		for param := range strings.SplitSeq(params, ";") {
			if key, value, _ := strings.Cut(strings.TrimSpace(param), "="); key == "q" || key == "Q" {
				q, _ = strconv.ParseFloat(value, 64)
			}
		}
	}
	return q
}
