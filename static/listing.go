package static

import (
	"html/template"
	"io/fs"
	"net/http"
	"net/url"

	"github.com/briskhttp/brisk"
)

var listing = template.Must(template.New("").Parse(`<!doctype html>
<meta name="viewport" content="width=device-width">
<title>{{.Path}}</title>
<h1>{{.Path}}</h1>
<ul>
{{range .Links}}<li><a href="./{{.Target}}">{{.Text}}</a>
{{end}}</ul>
`))

func (s *server) list(c brisk.Ctx, dir string) error {
	entries, err := fs.ReadDir(s.files.fsys, dir)
	if err != nil {
		return &brisk.Error{Status: http.StatusNotFound, Err: err}
	}
	type link struct {
		Target template.URL
		Text   string
	}
	var links []link
	for _, entry := range entries {
		if name, slash := entry.Name(), ""; s.allowed(name) {
			if entry.IsDir() {
				slash = "/"
			}
			links = append(links, link{template.URL(url.PathEscape(name) + slash), name + slash})
		}
	}
	return c.HTML(http.StatusOK, listing, "", struct {
		Path  string
		Links []link
	}{c.Path(), links})
}
