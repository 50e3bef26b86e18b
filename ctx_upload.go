package brisk

import (
	"bytes"
	"io"
	"iter"
	"mime"
	"mime/multipart"
	"net/http"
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
		body := &endSeeker{Reader: c, end: lastBoundary(params["boundary"])}
		for reader := multipart.NewReader(body, params["boundary"]); ; {
			part, err := reader.NextPart()
			if err == io.EOF && body.seen {
				return
			} else if err == io.EOF {
				yield(nil, errNoLastBoundary)
				return
			} else if err != nil {
				yield(nil, bodyError(err))
				return
			}
			if !yield(&Part{part.FormName(), baseName(part.FileName()), part.Header.Get("Content-Type"), part}, nil) {
				return
			}
		}
	}
}

// baseName drops the directories that some Windows clients send.
func baseName(name string) string { return name[strings.LastIndexByte(name, '\\')+1:] }

// mime/multipart takes a form that ends inside a part's headers for a whole one.
var errNoLastBoundary = &Error{Status: http.StatusBadRequest, Message: "the multipart form is malformed: it ends before its last boundary"}

func lastBoundary(boundary string) []byte { return []byte("--" + boundary + "--") }

// An endSeeker notes whether end has passed through it.
type endSeeker struct {
	io.Reader
	end, recent []byte
	seen        bool
}

func (r *endSeeker) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.recent = append(r.recent, p[:n]...)
	r.seen = r.seen || bytes.Contains(r.recent, r.end)
	r.recent = append(r.recent[:0], r.recent[max(0, len(r.recent)-len(r.end)):]...)
	return n, err
}
