package bind

import (
	"cmp"
	"fmt"
	"mime/multipart"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// A Source is where a field's value comes from. It is also the key of its tag.
type Source string

// The sources.
const (
	Form  Source = "form"
	Query Source = "query"
	Path  Source = "path"
)

// A Plan says how to fill one type of struct.
type Plan struct {
	form, query, path []field
	notJSON           [][]int // the fields that are uploads, or are tagged for another source and not for JSON
}

type field struct {
	name  string
	index []int
	set   setter // nil for files
}

var plans sync.Map // from reflect.Type to *Plan

var (
	fileType  = reflect.TypeFor[*multipart.FileHeader]()
	filesType = reflect.TypeFor[[]*multipart.FileHeader]()
)

// For returns the plan for a type. Anything but a struct gets an empty one.
func For(t reflect.Type) (*Plan, error) {
	if plan, ok := plans.Load(t); ok {
		return plan.(*Plan), nil
	}
	plan := new(Plan)
	if t.Kind() == reflect.Struct {
		for _, f := range reflect.VisibleFields(t) {
			if err := plan.add(t, f); err != nil {
				return nil, err
			}
		}
	}
	plans.Store(t, plan)
	return plan, nil
}

func (p *Plan) add(t reflect.Type, f reflect.StructField) error {
	fromURL := f.Tag.Get(string(Query))+f.Tag.Get(string(Path)) != ""
	if !f.IsExported() || f.Anonymous && !fromURL {
		return nil
	}
	for depth := 1; depth < len(f.Index); depth++ {
		if outer := t.FieldByIndex(f.Index[:depth]); !outer.IsExported() && outer.Type.Kind() == reflect.Pointer {
			return fmt.Errorf("brisk: Bind cannot make the unexported %v that %v embeds; embed it by value", outer.Type, t)
		}
	}
	set, file, tagged := setterFor(f.Type), f.Type == fileType || f.Type == filesType, false
	for source, fields := range map[Source]*[]field{Form: &p.form, Query: &p.query, Path: &p.path} {
		tag, ok := f.Tag.Lookup(string(source))
		name, _, _ := strings.Cut(tag, ",")
		tagged = tagged || ok
		if !ok || name == "-" {
			continue
		}
		if set == nil && !(file && source == Form) {
			return fmt.Errorf("brisk: Bind cannot fill %v.%s, a %v, from a %s value; give the type an UnmarshalText method", t, f.Name, f.Type, source)
		}
		*fields = append(*fields, field{cmp.Or(name, f.Name), f.Index, set})
	}
	if _, ok := f.Tag.Lookup("json"); !ok && fromURL || file {
		p.notJSON = append(p.notJSON, f.Index)
	}
	// A form may set what a JSON body may, and nothing else.
	name, _, _ := strings.Cut(f.Tag.Get("json"), ",")
	if !tagged && name != "-" && (set != nil || file) && !belowHidden(t, f.Index) {
		p.form = append(p.form, field{cmp.Or(name, f.Name), f.Index, set})
	}
	return nil
}

// belowHidden reports whether a field is promoted from a struct that JSON skips.
func belowHidden(t reflect.Type, index []int) bool {
	for depth := 1; depth < len(index); depth++ {
		if t.FieldByIndex(index[:depth]).Tag.Get("json") == "-" {
			return true
		}
	}
	return false
}

// Wants reports whether any field comes from the source.
func (p *Plan) Wants(source Source) bool { return len(p.fields(source)) > 0 }

func (p *Plan) fields(source Source) []field {
	switch source {
	case Form:
		return p.form
	case Query:
		return p.query
	}
	return p.path
}

// ShieldFromJSON runs decode, and undoes what it does to the fields of v that
// come only from the query or the path.
func (p *Plan) ShieldFromJSON(v reflect.Value, decode func()) {
	for _, index := range p.notJSON {
		kept := reflect.New(v.Type().FieldByIndex(index).Type).Elem()
		if f, err := v.FieldByIndexErr(index); err == nil {
			kept.Set(f)
			f.SetZero() // or decode would write through a pointer
		}
		defer func() {
			if f, err := v.FieldByIndexErr(index); err == nil {
				f.Set(kept)
			}
		}()
	}
	decode()
}

// ListOf reports whether the named field of a body of type t is a slice of item.
func (p *Plan) ListOf(t reflect.Type, name string, item reflect.Type) bool {
	return slices.ContainsFunc(p.form, func(f field) bool { return f.name == name && t.FieldByIndex(f.index).Type == reflect.SliceOf(item) })
}

// Fill sets the fields of the struct v that have values. It adds to problems
// what is wrong with each, by name, and returns it.
func (p *Plan) Fill(v reflect.Value, source Source, values func(name string) []string, problems map[string]string) map[string]string {
	for _, f := range p.fields(source) {
		if f.set == nil {
			continue
		}
		texts := values(f.name)
		if len(texts) == 0 {
			continue
		}
		target := reach(v, f.index)
		problem := f.set(target, texts)
		if source == Path && blank(target.Type(), texts[0]) {
			problem = Expected(target.Type()) // or the body's value would stand in for the path's
		}
		if problem != "" {
			if problems == nil {
				problems = make(map[string]string)
			}
			problems[f.name] = problem
		}
	}
	return problems
}

// FillFiles sets the fields of the struct v that take uploaded files.
func (p *Plan) FillFiles(v reflect.Value, files func(name string) []*multipart.FileHeader) {
	for _, f := range p.form {
		if f.set != nil {
			continue
		}
		if uploads := files(f.name); len(uploads) > 0 {
			if target := reach(v, f.index); target.Type() == fileType {
				target.Set(reflect.ValueOf(uploads[0]))
			} else {
				target.Set(reflect.ValueOf(uploads))
			}
		}
	}
}

// reach returns a field, making any embedded struct on the way to it.
func reach(v reflect.Value, index []int) reflect.Value {
	for _, i := range index {
		if v.Kind() == reflect.Pointer {
			if v.IsNil() {
				v.Set(reflect.New(v.Type().Elem()))
			}
			v = v.Elem()
		}
		v = v.Field(i)
	}
	return v
}
