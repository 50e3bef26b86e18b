package message

import (
	"strconv"
	"strings"
)

// Quality returns the weight that an Accept, Accept-Encoding or Accept-Language
// list gives to offer: that of the most specific element which covers it.
func Quality(accepted, offer string) (q float64) {
	closest := -1
	for element := range Elements(accepted) {
		name, params, _ := strings.Cut(element, ";")
		name = strings.TrimSpace(name)
		stem := strings.TrimSuffix(strings.TrimSuffix(name, "*"), "*/")
		begins := len(stem) <= len(offer) && EqualFold(stem, offer[:len(stem)])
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
