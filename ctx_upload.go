package brisk

import (
	"io"
	"iter"
	"mime"
	"mime/multipart"
	"strings"
)

// A Part is one field or file of a multipart form, read straight from the
// connection. It is good until the loop over [Ctx.Parts] moves on.
type Part struct {
	// Name is the form field's name.
	Name string
	// FileName is what the client calls the file, without any directory, or ""
	// for a plain field. Do not trust it as a name on disk.
	FileName string
	// ContentType is the client's word for it.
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
		kind, params, _ := mime.ParseMediaType(c.Header("Content-Type"))
		switch {
		case kind != "multipart/form-data":
			yield(nil, unsupported("the body must be multipart/form-data"))
			return
		case params["boundary"] == "":
			yield(nil, errNoBoundary)
			return
		}
		for reader := multipart.NewReader(c, params["boundary"]); ; {
			part, err := reader.NextPart()
			if err == io.EOF {
				return
			} else if err != nil {
				yield(nil, bodyError(err))
				return
			}
			// Some Windows clients send the whole path.
			name := part.FileName()
			name = name[strings.LastIndexByte(name, '\\')+1:]
			if !yield(&Part{part.FormName(), name, part.Header.Get("Content-Type"), part}, nil) {
				return
			}
		}
	}
}
