package brisk

import (
	"bytes"
	"errors"
	"fmt"
	"html/template"
	"io"
	"io/fs"
	"mime"
	"net/http"
	"strings"
	"time"
)

// SetCookie adds a cookie to the response. It fails if the cookie could not be sent
// as it is, such as for a semicolon in its value.
func (c Ctx) SetCookie(cookie *http.Cookie) error {
	if err := cookie.Valid(); err != nil {
		return err
	}
	c.AddHeader("Set-Cookie", cookie.String())
	return nil
}

// Redirect responds with a status from 300 to 399 and a Location. Bytes that a
// URL cannot have are escaped. If the URL comes from the client, check first
// that it leads somewhere you trust.
func (c Ctx) Redirect(status int, url string) error {
	if status/100 != 3 {
		return fmt.Errorf("brisk: %d is not the status of a redirect; try http.StatusSeeOther", status)
	}
	var location strings.Builder
	for _, b := range []byte(url) {
		if b <= ' ' || b >= 0x7f {
			fmt.Fprintf(&location, "%%%02X", b)
		} else {
			location.WriteByte(b)
		}
	}
	c.SetHeader("Location", location.String())
	return c.Bytes(status, "", nil)
}

// HTML responds with the named template of t. If that fails, nothing has been
// sent, so the client gets an error and not half a page.
func (c Ctx) HTML(status int, t *template.Template, name string, data any) error {
	var page bytes.Buffer
	if err := t.ExecuteTemplate(&page, name, data); err != nil {
		return err
	}
	return c.h.Respond(status, "text/html; charset=utf-8", false, page.Bytes())
}

// File responds with a file, and answers conditional and range requests. A name
// that is not a regular file of fsys gives a 404. If the name comes from the
// client, take fsys from an [os.Root], which no link can leave.
func (c Ctx) File(fsys fs.FS, name string) error {
	// Opening a pipe would wait for ever, so look first.
	info, err := fs.Stat(fsys, name)
	if err != nil || !info.Mode().IsRegular() {
		return &Error{Status: http.StatusNotFound, Err: err}
	}
	file, err := fsys.Open(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		return &Error{Status: http.StatusNotFound, Err: err}
	} else if err != nil {
		return err
	}
	defer file.Close()
	content, ok := file.(io.ReadSeeker)
	if !ok { // as in a zip archive
		data, err := io.ReadAll(file)
		if err != nil {
			return err
		}
		content = bytes.NewReader(data)
	}
	return c.Content(name, info.ModTime(), content)
}

// Content responds with content, and answers conditional and range requests, as
// [http.ServeContent] does. Unless Content-Type is set, name's extension decides it.
func (c Ctx) Content(name string, modified time.Time, content io.ReadSeeker) error {
	w, r := c.HTTP()
	if r == nil {
		return ErrStale
	}
	http.ServeContent(w, r, name, modified, content)
	return nil
}

// Attachment has the browser save the response under the given name, and not show
// it. Call it before writing the body.
func (c Ctx) Attachment(fileName string) {
	c.SetHeader("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": fileName}))
}
