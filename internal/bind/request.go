// Package bind fills a value from a request: its JSON, form or multipart body, its
// query and its path values.
package bind

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"mime"
	"net/http"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/briskhttp/brisk/internal/exchange"
	"github.com/briskhttp/brisk/internal/message"
)

// An Error is what the client is told. It converts to a brisk.Error.
type Error struct {
	Status  int
	Message string
	Fields  map[string]string
	Err     error
}

// A Target is a value that can be filled.
type Target struct {
	v     any
	value reflect.Value // that v points to
	plan  *Plan
}

// NewTarget checks the argument of Bind. Its error is the programmer's mistake.
func NewTarget(v any) (Target, error) {
	pointer := reflect.ValueOf(v)
	if pointer.Kind() != reflect.Pointer || pointer.IsNil() || pointer.Elem().Kind() == reflect.Pointer {
		return Target{}, fmt.Errorf("brisk: Bind needs a pointer to the value to fill, and was given %T", v)
	}
	plan, err := For(pointer.Type().Elem())
	return Target{v, pointer.Elem(), plan}, err
}

// A binding is one call of Fill.
type binding struct {
	Target
	h        exchange.Handle
	problems map[string]string
}

// Fill fills t from a request's body, then its query, then its path.
func (t Target) Fill(h exchange.Handle, body []byte) *Error {
	b := binding{Target: t, h: h}
	if err := b.body(body); err != nil {
		return err
	}
	if t.plan.Wants(Query) {
		query, err := url.ParseQuery(h.RawQuery())
		if err != nil {
			return badRequest("the query is malformed: %v", err)
		}
		b.fill(Query, query)
	}
	if t.plan.Wants(Path) {
		b.problems = t.plan.Fill(t.value, Path, func(name string) []string {
			return slices.DeleteFunc([]string{h.Param(name)}, func(value string) bool { return value == "" })
		}, b.problems)
	}
	if b.problems != nil {
		return invalidFields(b.problems)
	}
	return nil
}

func badRequest(format string, args ...any) *Error {
	return &Error{Status: http.StatusBadRequest, Message: fmt.Sprintf(format, args...)}
}

func unsupported(format string, args ...any) *Error {
	return &Error{Status: http.StatusUnsupportedMediaType, Message: fmt.Sprintf(format, args...)}
}

func invalidFields(problems map[string]string) *Error {
	first := slices.Min(slices.Collect(maps.Keys(problems)))
	return &Error{Status: http.StatusBadRequest, Message: first + ": " + problems[first], Fields: problems}
}

const bindableTypes = "application/json, application/x-www-form-urlencoded or multipart/form-data"

func (b *binding) body(body []byte) *Error {
	if len(body) == 0 {
		return nil
	}
	if coding := b.h.Header("Content-Encoding"); coding != "" && !message.EqualFold(coding, "identity") {
		return unsupported("the body has the Content-Encoding %q; send it uncompressed", coding)
	}
	kind, params := "application/json", map[string]string(nil)
	if declared := b.h.RawHeader("Content-Type"); len(declared) == 0 {
		return unsupported("the body has no Content-Type; use %s", bindableTypes)
	} else if string(declared) != kind {
		var err error
		kind, params, err = mime.ParseMediaType(string(declared))
		if err != nil && err != mime.ErrInvalidMediaParameter {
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

func (b *binding) form(body []byte) *Error {
	// It is what curl -d sends if it is not told otherwise.
	if len(body) > 0 && (body[0] == '{' || body[0] == '[') && json.Valid(body) || b.value.Kind() != reflect.Struct {
		return unsupported("the body is labelled as a form; for JSON, set Content-Type: application/json")
	}
	values, err := url.ParseQuery(string(body))
	if err != nil {
		return badRequest("the form is malformed: %v", err)
	}
	b.fill(Form, values)
	return nil
}

func (b *binding) fill(source Source, values url.Values) {
	b.problems = b.plan.Fill(b.value, source, func(name string) []string { return lookup(values, name) }, b.problems)
}

// lookup also takes "name[]", as jQuery, Axios and PHP write lists, and like
// encoding/json, a name in another case.
func lookup[T any](values map[string][]T, name string) []T {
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
