package exchange

import (
	"net/http"
	"slices"
	"strings"

	"github.com/briskhttp/brisk/internal/message"
)

// maxKeptFields is the longest list of fields worth keeping for another request.
const maxKeptFields = 256

// headerState is the response's status, headers and trailers.
//
// Headers live in the list res.Fields, which costs no allocation. When a
// handler asks for an http.Header they move into that map, until freeze takes a
// snapshot of it back into the list. After that, as in net/http, the map only
// supplies trailers.
type headerState struct {
	res      message.Response
	header   http.Header
	trailers []message.Pair

	frozen     bool
	frozenKeys int  // len(header) at freeze
	whole      bool // the body was given in one call, which set res.Length
	// suppressed is the headers that the handler set to nil, which asks the server
	// not to supply them.
	suppressed presence
}

// presence says which headers that matter to the server a response has.
type presence struct {
	date, contentType, length bool
	encoded                   bool // Content-Encoding
	hopCoding                 bool // Transfer-Encoding
	coding                    bool // Transfer-Encoding other than identity
	trailers                  bool // announced or given
}

func (h *headerState) inMap() bool { return h.header != nil && !h.frozen }

func (h *headerState) get(name string) string {
	if h.inMap() {
		return h.header.Get(name)
	}
	for _, f := range h.res.Fields {
		if message.EqualFold(f.Name, name) {
			return f.Value
		}
	}
	return ""
}

// A headerChange is what to do to one header.
type headerChange uint8

const (
	dropOld headerChange = 1 << iota
	addNew
)

func (h *headerState) edit(change headerChange, name, value string) {
	if change&dropOld != 0 {
		h.del(name)
	}
	switch {
	case change&addNew == 0:
		if message.EqualFold(name, "Content-Type") {
			h.res.ContentType = ""
		}
	case h.inMap():
		h.header.Add(name, value)
	default:
		h.res.Fields = append(h.res.Fields, message.Pair{Name: name, Value: value})
	}
}

func (h *headerState) del(name string) {
	if h.inMap() {
		h.header.Del(name)
	} else if len(h.res.Fields) > 0 {
		h.res.Fields = slices.DeleteFunc(h.res.Fields, func(f message.Pair) bool { return message.EqualFold(f.Name, name) })
	}
}

// asMap returns the headers as a map, the same one every time.
func (h *headerState) asMap() http.Header {
	if h.header == nil {
		h.header = make(http.Header)
		h.fillMap()
	}
	return h.header
}

func (h *headerState) fillMap() {
	for _, f := range h.res.Fields {
		h.header.Add(f.Name, f.Value)
	}
	if h.suppressed != (presence{}) {
		h.suppressed.suppress(h.header)
	}
	h.frozenKeys = len(h.header)
	if !h.frozen {
		clear(h.res.Fields)
		h.res.Fields, h.suppressed = h.res.Fields[:0], presence{}
	}
}

func (suppressed presence) suppress(header http.Header) {
	for name, on := range map[string]bool{"Date": suppressed.date, "Content-Type": suppressed.contentType, "Content-Length": suppressed.length} {
		if on && header[name] == nil {
			header[name] = nil
		}
	}
}

// freeze copies the map into the list, which is used from then on.
func (h *headerState) freeze() {
	if h.inMap() {
		h.frozenKeys = len(h.header)
		h.take(h.header)
	}
	h.frozen = true
}

// take adds the contents of header to the list, sorted by name.
func (h *headerState) take(header http.Header) {
	if len(header) == 1 {
		// Most handlers set only this, and a look-up costs far less than a range.
		if values := header["Content-Type"]; len(values) == 1 {
			h.res.Fields = append(h.res.Fields, message.Pair{Name: "Content-Type", Value: values[0]})
			return
		}
	}
	fields := h.res.Fields
	for name, values := range header {
		if len(values) == 0 {
			h.suppressed.date = h.suppressed.date || name == "Date"
			h.suppressed.contentType = h.suppressed.contentType || name == "Content-Type"
			h.suppressed.length = h.suppressed.length || name == "Content-Length"
			h.suppressed.trailers = h.suppressed.trailers || strings.HasPrefix(name, http.TrailerPrefix)
		}
		for _, value := range values {
			fields = append(fields, message.Pair{Name: name, Value: value})
		}
	}
	if len(header) > 1 {
		slices.SortStableFunc(fields, func(a, b message.Pair) int { return strings.Compare(a.Name, b.Name) })
	}
	h.res.Fields = fields
}

// serverFields is the headers that matter to the server, by the length of their
// names, no two of which are the same.
var serverFields = [...]string{
	4: "Date", 7: "Trailer", 10: "Connection", 12: "Content-Type", 14: "Content-Length", 16: "Content-Encoding", 17: "Transfer-Encoding",
}

// scanHeaders takes out of the list what is not sent as it stands, and says what
// the response has.
func (h *headerState) scanHeaders() presence {
	has, kept := h.suppressed, h.res.Fields[:0]
	if has.contentType {
		h.res.ContentType = ""
	}
	for _, f := range h.res.Fields {
		name := ""
		if n := len(f.Name); n < len(serverFields) && (f.Name == serverFields[n] || message.EqualFold(f.Name, serverFields[n])) {
			name = serverFields[n]
		}
		switch name {
		case "Content-Type":
			// The last type goes in res.ContentType, where encoders cache it.
			if has.contentType && h.res.ContentType != "" && h.res.Status != http.StatusNotModified {
				kept = append(kept, message.Pair{Name: f.Name, Value: h.res.ContentType})
			}
			has.contentType, h.res.ContentType = true, f.Value
			if f.Value != "" || h.res.Status == http.StatusNotModified {
				continue
			}
		case "Content-Length":
			continue
		case "Date":
			has.date = true
		case "Content-Encoding":
			has.encoded = has.encoded || f.Value != ""
		case "Connection":
			h.res.HopFields = true
		case "Transfer-Encoding":
			if f.Value == "" {
				continue
			}
			h.res.HopFields, has.hopCoding = true, true
			has.coding = has.coding || !message.EqualFold(f.Value, "identity")
		case "Trailer":
			has.trailers = true
		default:
			if strings.HasPrefix(f.Name, http.TrailerPrefix) {
				has.trailers = true
				continue
			}
		}
		kept = append(kept, f)
	}
	clear(h.res.Fields[len(kept):])
	h.res.Fields, h.suppressed.trailers = kept, has.trailers
	return has
}

// interimFields returns the headers that go with a 1xx response (RFC 8297).
func (h *headerState) interimFields() []message.Pair {
	snapshot := headerState{res: message.Response{Fields: slices.Clone(h.res.Fields)}}
	snapshot.take(h.header)
	return slices.DeleteFunc(snapshot.res.Fields, func(f message.Pair) bool {
		return message.EqualFold(f.Name, "Content-Length") || message.EqualFold(f.Name, "Transfer-Encoding")
	})
}

// gatherTrailers adds to the trailers those that the handler left in the map:
// under a name that the Trailer header announced, or under http.TrailerPrefix.
func (r *responseState) gatherTrailers() {
	r.freeze()
	add := func(name string, values []string) {
		for _, value := range values {
			r.addTrailer(name, value)
		}
	}
	search := r.committed || len(r.header) != r.frozenKeys
	for _, f := range r.res.Fields {
		search = search || strings.HasPrefix(f.Name, http.TrailerPrefix)
		if message.EqualFold(f.Name, "Trailer") {
			for name := range message.Elements(f.Value) {
				add(http.CanonicalHeaderKey(name), r.asMap().Values(name))
			}
		}
	}
	if !search && !r.suppressed.trailers {
		return
	}
	for name, values := range r.header {
		if name, ok := strings.CutPrefix(name, http.TrailerPrefix); ok {
			add(name, values)
		}
	}
}

func (h *headerState) addTrailer(name, value string) {
	if message.MayTrail(name) {
		h.trailers = append(h.trailers, message.Pair{Name: name, Value: value})
	}
}

// bodyHeaders describe a body, or how long it may be kept, and go when it does.
var bodyHeaders = []string{
	"Accept-Ranges", "Cache-Control", "Content-Disposition", "Content-Encoding", "Content-Language", "Content-Length",
	"Content-Location", "Content-Range", "Content-Type", "Etag", "Expires", "Last-Modified", "Trailer", "Transfer-Encoding",
}

// restart drops the body of a response that is not committed, and its headers. If
// encoding is not empty, middleware will apply it to the next body too.
func (r *responseState) restart(encoding string) {
	r.freeze()
	for _, name := range bodyHeaders {
		r.del(name)
	}
	if encoding != "" {
		r.edit(addNew, "Content-Encoding", encoding)
	}
	*r = responseState{
		headerState: headerState{res: message.Response{Status: http.StatusInternalServerError, Fields: r.res.Fields}, header: r.header},
		buf:         r.buf[:0],
		loan:        r.loan,
		failed:      r.failed,
	}
	if r.header != nil {
		clear(r.header)
		r.fillMap()
	}
}
