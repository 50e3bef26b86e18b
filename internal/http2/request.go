package http2

import (
	"fmt"
	"net/http"
	"strings"

	"golang.org/x/net/http2/hpack"

	"github.com/briskhttp/brisk/internal/arena"
	"github.com/briskhttp/brisk/internal/message"
)

// A malformed request (RFC 9113 §8.1.1) gets its stream reset.
var (
	errFieldName       = &peerError{protocolError, "bad_field_name"}
	errFieldValue      = &peerError{protocolError, "bad_field_value"}
	errConnectionField = &peerError{protocolError, "connection_specific_field"}
	errPseudo          = &peerError{protocolError, "bad_pseudo_header"}
	errHost            = &peerError{protocolError, "bad_host"}
	errLength          = &peerError{protocolError, "bad_content_length"}
	errTrailerSize     = &peerError{enhanceYourCalm, "trailers_too_large"}
	errTrailerCount    = &peerError{protocolError, "too_many_trailers"}
)

// connectionSpecific reports whether a field, named in lower case, has no place
// in HTTP/2 (RFC 9113 §8.2.2).
func connectionSpecific(name string) bool {
	switch name {
	case "connection", "keep-alive", "proxy-connection", "transfer-encoding", "upgrade":
		return true
	}
	return false
}

// The pseudo-headers, as indexes.
const (
	pseudoMethod = iota
	pseudoScheme
	pseudoAuthority
	pseudoPath
)

// A requestBuilder turns decoded fields into the same message.Request that the
// HTTP/1 parser makes.
type requestBuilder struct {
	decoder *hpack.Decoder
	builderState
}

type builderState struct {
	r           *message.Request
	size, limit int
	perr        *peerError

	// As in net/http, the names in Trailer fields are counted apart from other fields.
	fields, trailerNames, maxFields int
	priority                        prioritySignals

	pseudo        [4]string
	seen          [4]bool
	noPseudo      bool // a regular field has been seen, or these are trailers
	trailers      bool
	host          string
	hasHost       bool
	length        string
	cookies       []string
	inlineCookies [8]string
}

func (b *requestBuilder) begin(r *message.Request, config *Config, trailers bool) {
	b.builderState = builderState{r: r, limit: config.MaxHead, maxFields: config.MaxFields, noPseudo: trailers, trailers: trailers}
	b.cookies = b.inlineCookies[:0]
	b.decoder.SetEmitEnabled(true)
}

func (b *requestBuilder) field(f hpack.HeaderField) {
	b.size += len(f.Name) + len(f.Value) + fieldOverhead
	if f.Name == "trailer" {
		b.trailerNames += strings.Count(f.Value, ",") + 1
	} else {
		b.fields++
	}
	over := b.overLimit()
	if !over {
		b.perr = b.addField(f.Name, f.Value)
	}
	if over || b.perr != nil {
		b.decoder.SetEmitEnabled(false)
	}
}

func (b *requestBuilder) overLimit() bool { return b.size > b.limit || b.tooManyFields() }

func (b *requestBuilder) tooManyFields() bool {
	return b.maxFields > 0 && max(b.fields, b.trailerNames) > b.maxFields
}

func (b *requestBuilder) addField(name, value string) *peerError {
	if message.SkipValue(arena.View(value), 0) != len(value) {
		return errFieldValue
	}
	if strings.HasPrefix(name, ":") {
		return b.addPseudo(name, value)
	}
	b.noPseudo = true
	if !message.IsLowerToken(arena.View(name)) {
		return errFieldName
	}
	// RFC 9113 §8.2.1 forbids whitespace around a value, but clients that
	// also speak HTTP/1 pass it on. Read it as HTTP/1 does.
	if value != "" && (message.IsSpace(value[0]) || message.IsSpace(value[len(value)-1])) {
		value = strings.Trim(value, " \t")
	}
	switch {
	case connectionSpecific(name), name == "te" && !message.EqualFold(value, "trailers"), b.trailers && message.FramingField(name):
		return errConnectionField
	case b.trailers:
	case name == "host":
		if b.hasHost {
			return errHost
		}
		b.host, b.hasHost = value, true
		return nil
	case name == "cookie":
		b.cookies = append(b.cookies, value)
		return nil
	case name == "expect" && message.HasElement(value, "100-continue"):
		b.r.Continue = true
		return nil
	case name == "priority":
		b.priority.value, b.priority.present = value, true
	case name == "via", name == "forwarded", name == "x-forwarded-for":
		b.priority.intermediary = true
	case name == "trailer":
		b.r.Irregular = true
	case name == "content-length" && b.length != "":
		if value != b.length {
			return errLength
		}
		return nil
	case name == "content-length":
		var ok bool
		b.r.ContentLength, ok = message.ParseLength(value)
		if !ok {
			return errLength
		}
		b.length = value
	}
	b.add(name, value)
	return nil
}

func (b *requestBuilder) addPseudo(name, value string) *peerError {
	var i int
	switch name {
	case ":method":
		i = pseudoMethod
	case ":scheme":
		i = pseudoScheme
	case ":authority":
		i = pseudoAuthority
	case ":path":
		i = pseudoPath
	default:
		return errPseudo
	}
	if b.noPseudo || b.seen[i] {
		return errPseudo
	}
	b.pseudo[i], b.seen[i] = value, true
	return nil
}

func (b *requestBuilder) text(s string) message.Span {
	b.r.Buf = append(b.r.Buf, s...)
	return message.SpanOf(len(b.r.Buf)-len(s), len(b.r.Buf))
}

func (b *requestBuilder) add(name, value string) message.Span {
	f := message.Field{Name: b.text(name), Value: b.text(value)}
	b.r.Fields = append(b.r.Fields, f)
	return f.Value
}

// endRequest completes the request. If it is invalid, it returns either the error
// response to send instead of calling the handler, or the error that resets the stream.
func (b *requestBuilder) endRequest(bodiless bool) (*message.Error, *peerError) {
	defer b.release()
	r := b.r
	r.Major = 2
	if b.length == "" && !bodiless {
		r.ContentLength = -1
	}
	if b.overLimit() {
		*r = message.Request{ContentLength: -1}
		if b.pseudo[pseudoMethod] == http.MethodHead {
			r.Method = b.text(http.MethodHead)
		}
		if b.tooManyFields() {
			return message.TooManyFields("header fields", b.maxFields), nil
		}
		return &message.Error{
			Status: http.StatusRequestHeaderFieldsTooLarge,
			Reason: fmt.Sprintf("the request's headers are over the limit of %d bytes", b.limit),
		}, nil
	}
	method, authority, target := b.pseudo[pseudoMethod], b.pseudo[pseudoAuthority], b.pseudo[pseudoPath]
	wellFormed := b.pseudo[pseudoScheme] != "" && (strings.HasPrefix(target, "/") || target == "*" && method == http.MethodOptions)
	if method == http.MethodConnect {
		target, wellFormed = authority, authority != "" && !b.seen[pseudoScheme] && !b.seen[pseudoPath] // RFC 9113 §8.5
	}
	switch {
	case b.perr != nil:
		return nil, b.perr
	case !wellFormed || !message.IsToken(arena.View(method)) || message.SkipTarget(arena.View(target), 0) != len(target):
		return nil, errPseudo
	case authority != "" && b.hasHost && !message.EqualFold(authority, b.host):
		return nil, errHost
	case bodiless && r.ContentLength > 0:
		return nil, errBodyLength
	}
	if authority == "" {
		authority = b.host
	}
	r.Method, r.Target, r.Host = b.text(method), b.text(target), b.add("host", authority)
	if len(b.cookies) > 0 {
		b.add("cookie", strings.Join(b.cookies, "; ")) // RFC 9113 §8.2.3
	}
	r.Continue = r.Continue && !bodiless
	if r.CheckHost() != nil {
		return nil, errHost
	}
	errorResponse, _ := r.CheckTarget().(*message.Error)
	return errorResponse, nil
}

func (b *requestBuilder) endTrailers() *peerError {
	defer b.release()
	if b.size > b.limit {
		return errTrailerSize
	}
	if b.tooManyFields() {
		return errTrailerCount
	}
	return b.perr
}

// release keeps an idle connection from holding its last request.
func (b *requestBuilder) release() { b.builderState = builderState{size: b.size} }
