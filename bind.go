package brisk

import (
	"errors"
	"io"
	"iter"
	"net/http"

	"github.com/briskhttp/brisk/internal/bind"
)

// Bind fills the value that v points to from the request, and validates it.
// Return its error from the handler: the client is told the field and the cause.
//
// It reads the body first, as JSON, a form or a multipart form, within the
// bounds of [Ctx.Body]. Then it sets the fields tagged `query:"name"`, and then
// those tagged `path:"name"`. A form field goes by its `form` tag, or else by
// its JSON name. A query or path field comes from the body too only if it has a
// `json` or `form` tag. Fields that the request does not mention keep their
// values, so set defaults beforehand.
//
// From text it can make strings, numbers, booleans, times, durations, types with
// an UnmarshalText method, and pointers to and slices of those. An uploaded
// file is a *multipart.FileHeader.
//
// Last it calls the router's validator, and v's method Validate() error if it
// has one. An [*Error] from either is returned as it is. Any other becomes a 422
// that shows its text.
func (c Ctx) Bind(v any) error {
	target, err := bind.NewTarget(v)
	if err != nil {
		return err
	}
	body, err := c.Body()
	if err != nil {
		return err
	}
	problem := target.Fill(c.h, body)
	if problem != nil {
		return (*Error)(problem)
	}
	return validate(v, c.h.Settings().Validate)
}

func validate(v any, validator func(any) error) (err error) {
	if validator != nil {
		err = validator(v)
	}
	if own, ok := v.(interface{ Validate() error }); ok && err == nil {
		err = own.Validate()
	}
	if _, ok := errors.AsType[*Error](err); err == nil || ok {
		return err
	}
	return &Error{Status: http.StatusUnprocessableEntity, Message: err.Error(), Err: err}
}

// A Part is one field or file of a multipart form, read straight from the
// connection. It is good until the loop over [Ctx.Parts] moves on.
type Part struct {
	// Name is the form field's name.
	Name string
	// FileName is what the client calls the file, without any directory, or ""
	// for a plain field. Do not trust it as a name on disk.
	FileName string
	// ContentType is the type that the client declared.
	ContentType string

	content io.Reader
}

// Read reads the part's content. Its errors are like those of [Ctx.Read].
func (p *Part) Read(b []byte) (int, error) {
	n, err := p.content.Read(b)
	return n, bodyError(err)
}

// Parts yields the parts of a multipart form as they arrive, so that an upload
// of any size takes little memory. Only [Ctx.SetBodyLimit] bounds it. An error
// ends the loop; return it from the handler.
func (c Ctx) Parts() iter.Seq2[*Part, error] {
	return func(yield func(*Part, error) bool) {
		reader, problem := bind.NewPartReader(c.Header("Content-Type"), c)
		if problem != nil {
			yield(nil, (*Error)(problem))
			return
		}
		for more := true; more; {
			part, err := reader.NextPart()
			switch {
			case err == nil:
				more = yield(&Part{part.FormName(), bind.BaseName(part.FileName()), part.Header.Get("Content-Type"), part}, nil)
				continue
			case err != io.EOF:
				yield(nil, bodyError(err))
			case !reader.Complete():
				yield(nil, (*Error)(bind.ErrNoLastBoundary))
			}
			return
		}
	}
}
