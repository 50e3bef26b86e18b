package brisk

import (
	"iter"

	"github.com/briskhttp/brisk/internal/exchange"
)

// Raw lends parts of the request without copying them. The bytes are the read
// buffer's: do not change them, and do not use them after the handler returns,
// when they may hold another client's request.
type Raw struct{ h exchange.Handle }

// Raw returns views of the request for handlers that must not allocate.
func (c Ctx) Raw() Raw { return Raw(c) }

// Target returns the request's target as it was sent, query included.
func (raw Raw) Target() []byte { return raw.h.RawTarget() }

// RewrittenTarget is Target, unless middleware such as [http.StripPrefix] has
// changed the request's URL. Then it is the path and query of that, escaped.
func (raw Raw) RewrittenTarget() []byte { return raw.h.RawRewrittenTarget() }

// Path is [Ctx.Path] without the copy, unless the path has to be decoded.
func (raw Raw) Path() []byte { return raw.h.RawPath() }

// Param is [Ctx.Param] without the copy, unless the value has to be decoded.
func (raw Raw) Param(name string) []byte { return raw.h.RawParam(name) }

// Header is [Ctx.Header] without the copy. It returns nil if there is no such header.
func (raw Raw) Header(name string) []byte { return raw.h.RawHeader(name) }

// Headers yields the name and value of every header line. The values of one
// name come in the order sent. Names may be in any case and in any order.
func (raw Raw) Headers() iter.Seq2[[]byte, []byte] { return raw.h.RawHeaders() }
