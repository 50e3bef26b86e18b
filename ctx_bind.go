package brisk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"mime"
	"mime/multipart"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/briskhttp/brisk/internal/bind"
	"github.com/briskhttp/brisk/internal/message"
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
	target := reflect.ValueOf(v)
	if target.Kind() != reflect.Pointer || target.IsNil() || target.Elem().Kind() == reflect.Pointer {
		return fmt.Errorf("brisk: Bind needs a pointer to the value to fill, and was given %T", v)
	}
	plan, err := bind.For(target.Type().Elem())
	if err != nil {
		return err
	}
	b := binding{c: c, v: v, target: target.Elem(), plan: plan, settings: c.settings()}
	if err := b.body(); err != nil {
		return err
	}
	if plan.Wants(bind.Query) {
		query, err := url.ParseQuery(c.text(func(r *http.Request) string { return r.URL.RawQuery }, func(x *exchange) string { return strings.Clone(x.rawQuery()) }))
		if err != nil {
			return badRequest("the query is malformed: %v", err)
		}
		b.fill(bind.Query, query)
	}
	if plan.Wants(bind.Path) {
		b.problems = plan.Fill(b.target, bind.Path, func(name string) []string {
			return slices.DeleteFunc([]string{c.Param(name)}, func(value string) bool { return value == "" })
		}, b.problems)
	}
	if b.problems != nil {
		return invalidFields(b.problems)
	}
	return b.validate()
}

func (c Ctx) settings() settings {
	x := c.lock()
	if x == nil {
		return settings{}
	}
	defer x.mu.Unlock()
	return x.in.settings
}

// A binding is one call of Bind.
type binding struct {
	c        Ctx
	v        any
	target   reflect.Value
	plan     *bind.Plan
	settings settings
	problems map[string]string
}

func badRequest(format string, args ...any) error {
	return &Error{Status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...)}
}

func unsupported(format string, args ...any) error {
	return &Error{Status: http.StatusUnsupportedMediaType, Message: fmt.Sprintf(format, args...)}
}

func invalidFields(problems map[string]string) error {
	first := slices.Min(slices.Collect(maps.Keys(problems)))
	return &Error{Status: http.StatusBadRequest, Message: first + ": " + problems[first], Fields: problems}
}

const bindableTypes = "application/json, application/x-www-form-urlencoded or multipart/form-data"

func (b *binding) body() error {
	body, err := b.c.Body()
	if err != nil || len(body) == 0 {
		return err
	}
	if coding := b.c.Header("Content-Encoding"); coding != "" && !message.EqualFold(coding, "identity") {
		return unsupported("the body has the Content-Encoding %q; send it uncompressed", coding)
	}
	kind, params := "application/json", map[string]string(nil)
	if declared := b.c.Raw().Header("Content-Type"); len(declared) == 0 {
		return unsupported("the body has no Content-Type; use %s", bindableTypes)
	} else if string(declared) != kind {
		if kind, params, err = mime.ParseMediaType(string(declared)); err != nil && err != mime.ErrInvalidMediaParameter {
			return unsupported("the Content-Type %q is malformed", declared)
		}
	}
	if kind == "multipart/form-data" {
		return b.multipart(body, params["boundary"])
	}
	body, charset := bytes.TrimPrefix(body, []byte("\ufeff")), strings.ToLower(params["charset"])
	switch {
	case bytes.HasPrefix(body, []byte("\xff\xfe")) || bytes.HasPrefix(body, []byte("\xfe\xff")) || strings.HasPrefix(charset, "utf-16"):
		return unsupported("the body is in UTF-16; send it in UTF-8")
	case charset != "" && charset != "utf-8" && charset != "utf8" && slices.ContainsFunc(body, func(c byte) bool { return c >= utf8.RuneSelf }):
		return unsupported("the body is in %s; send it in UTF-8", charset)
	case kind == "application/json" || kind == "text/json" || strings.HasSuffix(kind, "+json"):
		return b.json(body)
	case kind == "application/x-www-form-urlencoded":
		return b.form(bytes.TrimSpace(body))
	}
	return unsupported("the body is %s; use %s", kind, bindableTypes)
}

func (b *binding) json(body []byte) error {
	// encoding/json would put U+FFFD in place of what it cannot read.
	if !utf8.Valid(body) {
		return badRequest("the body is not valid UTF-8")
	}
	unmarshal := json.Unmarshal
	if b.settings.json != nil {
		unmarshal = b.settings.json.Unmarshal
	}
	var err error
	b.plan.ShieldFromJSON(b.target, func() { err = unmarshal(body, b.v) })
	if err == nil {
		return nil
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return badRequest("the body %s", bind.Expected(mismatch.Type))
		}
		problem := bind.Expected(mismatch.Type)
		if b.plan.ListOf(b.target.Type(), mismatch.Field, mismatch.Type) {
			problem = "each item " + problem
		}
		return invalidFields(map[string]string{mismatch.Field: problem})
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := body[:min(max(syntax.Offset-1, 0), int64(len(body)))]
		line, column := bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])+1
		return badRequest("the body is not valid JSON at line %d, column %d: %v", line, column, err)
	}
	if name := b.culprit(body, unmarshal); name != "" {
		return invalidFields(map[string]string{name: err.Error()})
	}
	return badRequest("the body is not valid: %v", err)
}

// culprit finds the member of a JSON object that fails to decode by itself,
// because the errors of types that decode themselves do not name their field.
func (b *binding) culprit(body []byte, unmarshal func([]byte, any) error) string {
	const mostTried = 64
	var members map[string]json.RawMessage
	if json.Unmarshal(body, &members) != nil || len(members) > mostTried {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		alone, _ := json.Marshal(map[string]json.RawMessage{name: members[name]}) // it has just been decoded
		if unmarshal(alone, reflect.New(b.target.Type()).Interface()) != nil {
			return name
		}
	}
	return ""
}

func (b *binding) form(body []byte) error {
	// It is what curl -d sends if it is not told otherwise.
	if len(body) > 0 && (body[0] == '{' || body[0] == '[') && json.Valid(body) || b.target.Kind() != reflect.Struct {
		return unsupported("the body is labelled as a form; for JSON, set Content-Type: application/json")
	}
	values, err := url.ParseQuery(string(body))
	if err != nil {
		return badRequest("the form is malformed: %v", err)
	}
	b.fill(bind.Form, values)
	return nil
}

func (b *binding) multipart(body []byte, boundary string) error {
	if boundary == "" {
		return errNoBoundary
	}
	// The body is in memory already, so no file goes to disk.
	form, err := multipart.NewReader(bytes.NewReader(body), boundary).ReadForm(math.MaxInt64 / 2)
	if err != nil {
		return badRequest("the multipart form is malformed: %v", err)
	}
	if !bytes.Contains(body, lastBoundary(boundary)) {
		return errNoLastBoundary
	}
	for _, files := range form.File {
		for _, file := range files {
			file.Filename = baseName(file.Filename)
		}
	}
	b.fill(bind.Form, form.Value)
	b.plan.FillFiles(b.target, func(name string) []*multipart.FileHeader { return lookUp(form.File, name) })
	return nil
}

var errNoBoundary = &Error{Status: http.StatusBadRequest, Message: "the Content-Type of the multipart form has no boundary; let the client library set that header"}

func (b *binding) fill(source bind.Source, values url.Values) {
	b.problems = b.plan.Fill(b.target, source, func(name string) []string { return lookUp(values, name) }, b.problems)
}

// lookUp also takes "name[]", as jQuery, Axios and PHP write lists, and like
// encoding/json, a name in another case.
func lookUp[T any](values map[string][]T, name string) []T {
	if found := values[name]; found != nil {
		return found
	}
	best := ""
	for key := range values {
		if message.EqualFold(strings.TrimSuffix(key, "[]"), name) && key > best {
			best = key
		}
	}
	if best == "" {
		return nil
	}
	return values[best]
}

func (b *binding) validate() (err error) {
	if b.settings.validate != nil {
		err = b.settings.validate(b.v)
	}
	if own, ok := b.v.(interface{ Validate() error }); ok && err == nil {
		err = own.Validate()
	}
	if _, ok := errors.AsType[*Error](err); err == nil || ok {
		return err
	}
	return &Error{Status: http.StatusUnprocessableEntity, Message: err.Error(), Err: err}
}
