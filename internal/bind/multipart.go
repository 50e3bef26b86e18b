package bind

import (
	"bytes"
	"io"
	"math"
	"mime"
	"mime/multipart"
	"net/http"
	"strings"
)

func (b *binding) multipart(body []byte, boundary string) *Error {
	if boundary == "" {
		return errNoBoundary
	}
	// The body is in memory already, so no file goes to disk.
	form, err := multipart.NewReader(bytes.NewReader(body), boundary).ReadForm(math.MaxInt64 / 2)
	if err != nil {
		return badRequest("the multipart form is malformed: %v", err)
	}
	if !bytes.Contains(body, lastBoundary(boundary)) {
		return ErrNoLastBoundary
	}
	for _, files := range form.File {
		for _, file := range files {
			file.Filename = BaseName(file.Filename)
		}
	}
	b.fill(Form, form.Value)
	b.plan.FillFiles(b.value, func(name string) []*multipart.FileHeader { return lookup(form.File, name) })
	return nil
}

var errNoBoundary = &Error{Status: http.StatusBadRequest, Message: "the Content-Type of the multipart form has no boundary; let the client library set that header"}

// BaseName drops the directories that some Windows clients send.
func BaseName(name string) string { return name[strings.LastIndexByte(name, '\\')+1:] }

// ErrNoLastBoundary is for a form that ends inside a part's headers, which
// mime/multipart takes for a whole one.
var ErrNoLastBoundary = &Error{Status: http.StatusBadRequest, Message: "the multipart form is malformed: it ends before its last boundary"}

// A PartReader reads a multipart form as it arrives.
type PartReader struct {
	*multipart.Reader
	body *endDetector
}

// NewPartReader returns a reader for a body with the given Content-Type.
func NewPartReader(contentType string, body io.Reader) (PartReader, *Error) {
	kind, params, _ := mime.ParseMediaType(contentType)
	boundary := params["boundary"]
	switch {
	case kind != "multipart/form-data":
		return PartReader{}, unsupported("the body must be multipart/form-data")
	case boundary == "":
		return PartReader{}, errNoBoundary
	}
	detector := &endDetector{Reader: body, end: lastBoundary(boundary)}
	return PartReader{multipart.NewReader(detector, boundary), detector}, nil
}

// Complete reports whether the form's last boundary has been read.
func (r PartReader) Complete() bool { return r.body.seen }

func lastBoundary(boundary string) []byte { return []byte("--" + boundary + "--") }

// An endDetector notes whether end has passed through it.
type endDetector struct {
	io.Reader
	end, recent []byte
	seen        bool
}

func (r *endDetector) Read(p []byte) (int, error) {
	n, err := r.Reader.Read(p)
	r.recent = append(r.recent, p[:n]...)
	r.seen = r.seen || bytes.Contains(r.recent, r.end)
	r.recent = append(r.recent[:0], r.recent[max(0, len(r.recent)-len(r.end)):]...)
	return n, err
}
