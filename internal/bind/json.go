package bind

import (
	"bytes"
	"encoding/json"
	"errors"
	"maps"
	"reflect"
	"slices"
	"unicode/utf8"
)

func (b *binding) json(body []byte) *Error {
	// encoding/json would put U+FFFD in place of what it cannot read.
	if !utf8.Valid(body) {
		return badRequest("the body is not valid UTF-8")
	}
	unmarshal := json.Unmarshal
	if codec := b.h.Settings().JSON; codec != nil {
		unmarshal = codec.Unmarshal
	}
	var err error
	b.plan.ShieldFromJSON(b.value, func() { err = unmarshal(body, b.v) })
	if err == nil {
		return nil
	}
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		if mismatch.Field == "" {
			return badRequest("the body %s", Expected(mismatch.Type))
		}
		problem := Expected(mismatch.Type)
		if b.plan.ListOf(b.value.Type(), mismatch.Field, mismatch.Type) {
			problem = "each item " + problem
		}
		return invalidFields(map[string]string{mismatch.Field: problem})
	}
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		before := body[:min(max(syntax.Offset-1, 0), int64(len(body)))]
		line, column := bytes.Count(before, []byte("\n"))+1, utf8.RuneCount(before[bytes.LastIndexByte(before, '\n')+1:])+1
		return badRequest("the body is not valid JSON at line %d, column %d: %v", line, column, err)
	}
	if name := b.failingMember(body, unmarshal); name != "" {
		return invalidFields(map[string]string{name: err.Error()})
	}
	return badRequest("the body is not valid: %v", err)
}

// failingMember finds the member of a JSON object that fails to decode by itself,
// because the errors of types that decode themselves do not name their field.
func (b *binding) failingMember(body []byte, unmarshal func([]byte, any) error) string {
	const mostTried = 64
	var members map[string]json.RawMessage
	if json.Unmarshal(body, &members) != nil || len(members) > mostTried {
		return ""
	}
	for _, name := range slices.Sorted(maps.Keys(members)) {
		alone, _ := json.Marshal(map[string]json.RawMessage{name: members[name]}) // it has just been decoded
		if unmarshal(alone, reflect.New(b.value.Type()).Interface()) != nil {
			return name
		}
	}
	return ""
}
