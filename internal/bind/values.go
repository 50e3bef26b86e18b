package bind

import (
	"encoding"
	"errors"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

// A setter sets v from one or more texts, and returns what is wrong with them.
type setter func(v reflect.Value, texts []string) (problem string)

// A parser is a setter for one text.
type parser func(v reflect.Value, text string) (problem string)

var (
	timeType     = reflect.TypeFor[time.Time]()
	durationType = reflect.TypeFor[time.Duration]()
	textType     = reflect.TypeFor[encoding.TextUnmarshaler]()
)

// setterFor returns nil if a type cannot be made from text. A browser sends an
// empty value for a box that was left blank, so for all but strings that counts
// as no value.
func setterFor(t reflect.Type) setter {
	if parse := parserFor(t); parse != nil {
		return func(v reflect.Value, texts []string) string {
			// A ticked checkbox follows the hidden field that stands in for it.
			if v.Kind() == reflect.Bool || v.Kind() == reflect.Pointer && v.Type().Elem().Kind() == reflect.Bool {
				texts = texts[len(texts)-1:]
			}
			if blank(v.Type(), texts[0]) {
				return ""
			}
			return parse(v, texts[0])
		}
	}
	if t.Kind() != reflect.Slice || t.Elem().Kind() == reflect.Uint8 {
		return nil
	}
	parse := parserFor(t.Elem())
	if parse == nil {
		return nil
	}
	return func(v reflect.Value, texts []string) string {
		list := reflect.MakeSlice(t, len(texts), len(texts))
		n := 0
		for _, text := range texts {
			if text == "" || blank(t.Elem(), text) {
				continue
			}
			if problem := parse(list.Index(n), text); problem != "" {
				return problem
			}
			n++
		}
		v.Set(list.Slice(0, n))
		return ""
	}
}

func blank(t reflect.Type, text string) bool {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	return t.Kind() != reflect.String && strings.TrimSpace(text) == ""
}

func parserFor(t reflect.Type) parser {
	switch {
	case t == timeType:
		return parseTime
	case t == durationType:
		return func(v reflect.Value, text string) string {
			d, err := time.ParseDuration(strings.TrimSpace(text))
			v.SetInt(int64(d))
			return unless(err == nil, "must be a duration, such as 90s or 1h30m")
		}
	case reflect.PointerTo(t).Implements(textType):
		return func(v reflect.Value, text string) string {
			if err := v.Addr().Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(text)); err != nil {
				return err.Error()
			}
			return ""
		}
	}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.String:
		return func(v reflect.Value, text string) string {
			v.SetString(text)
			return unless(utf8.ValidString(text), "must be text in UTF-8")
		}
	case t.Kind() == reflect.Bool:
		return parseBool
	case zero.CanInt() || zero.CanUint() || zero.CanFloat():
		return parseNumber
	case t.Kind() == reflect.Pointer && t.Elem().Kind() != reflect.Pointer:
		if parse := parserFor(t.Elem()); parse != nil {
			return func(v reflect.Value, text string) string {
				v.Set(reflect.New(t.Elem()))
				return parse(v.Elem(), text)
			}
		}
	}
	return nil
}

func unless(ok bool, problem string) string {
	if ok {
		return ""
	}
	return problem
}

func parseBool(v reflect.Value, text string) string {
	switch strings.ToLower(strings.TrimSpace(text)) {
	case "true", "on", "yes", "1":
		v.SetBool(true)
	case "false", "off", "no", "0":
		v.SetBool(false)
	default:
		return Expected(v.Type())
	}
	return ""
}

func parseNumber(v reflect.Value, text string) string {
	text, bits := strings.TrimSpace(text), v.Type().Bits()
	var err error
	switch {
	case v.CanInt():
		var n int64
		n, err = strconv.ParseInt(text, 10, bits)
		v.SetInt(n)
	case v.CanUint():
		var n uint64
		n, err = strconv.ParseUint(strings.TrimPrefix(text, "+"), 10, bits)
		v.SetUint(n)
	default:
		var n float64
		n, err = strconv.ParseFloat(text, bits)
		if math.IsNaN(n) || math.IsInf(n, 0) {
			err = errors.ErrUnsupported
		}
		v.SetFloat(n)
	}
	if err != nil {
		return Expected(v.Type())
	}
	return ""
}

// The forms of RFC 3339 and of HTML's date and datetime-local inputs. Those
// that have no zone are taken as UTC.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

func parseTime(v reflect.Value, text string) string {
	text = strings.TrimSpace(text)
	if i := len(text) - len("+00:00"); i > len(time.DateOnly) && text[i] == ' ' {
		text = text[:i] + "+" + text[i+1:] // a query turns an unescaped plus into a space
	}
	text = strings.Replace(text, " ", "T", 1)
	for _, layout := range timeLayouts {
		if t, err := time.Parse(layout, text); err == nil {
			v.Set(reflect.ValueOf(t))
			return ""
		}
	}
	return "must be a date or a time, such as 2006-01-02 or 2006-01-02T15:04:05Z"
}

// Expected tells a client what a value of type t looks like.
func Expected(t reflect.Type) string {
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return Expected(t.Elem())
	case t.Kind() == reflect.String || reflect.PointerTo(t).Implements(textType):
		return "must be a string"
	case t.Kind() == reflect.Bool:
		return "must be true or false"
	case zero.CanInt() && t.Bits() == 64:
		return "must be a whole number"
	case zero.CanInt():
		return fmt.Sprintf("must be a whole number from %d to %d", int64(-1)<<(t.Bits()-1), int64(1)<<(t.Bits()-1)-1)
	case zero.CanUint():
		return fmt.Sprintf("must be a whole number from 0 to %d", uint64(math.MaxUint64)>>(64-t.Bits()))
	case zero.CanFloat():
		return "must be a number, such as 1.5"
	case t.Kind() == reflect.Slice || t.Kind() == reflect.Array:
		return "must be a list"
	}
	return "must be an object"
}
