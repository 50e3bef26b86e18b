package main

import (
	"errors"
	"net/http"
	"reflect"
	"strings"

	"github.com/briskhttp/brisk"
	"github.com/go-playground/validator/v10"
)

// newValidator adapts go-playground/validator to Router.SetValidator.
func newValidator() func(any) error {
	validate := validator.New(validator.WithRequiredStructEnabled())
	// Clients know the JSON names, not the Go ones.
	validate.RegisterTagNameFunc(func(field reflect.StructField) string {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		return name
	})

	return func(v any) error {
		err := validate.Struct(v)
		if err == nil {
			return nil
		}
		failures, ok := errors.AsType[validator.ValidationErrors](err)
		if !ok {
			// This is the program's mistake, and Bind would show a plain error
			// to the client as a 422.
			return &brisk.Error{Status: http.StatusInternalServerError, Err: err}
		}
		fields := make(map[string]string, len(failures))
		for _, failure := range failures {
			fields[failure.Field()] = explain(failure)
		}
		return invalid(fields)
	}
}

func invalid(fields map[string]string) error {
	return &brisk.Error{Status: http.StatusUnprocessableEntity, Message: "some fields are not valid", Fields: fields}
}

func explain(failure validator.FieldError) string {
	bound := failure.Param()
	switch failure.Kind() {
	case reflect.String:
		bound += " characters"
	case reflect.Slice:
		bound += " items"
	}
	switch failure.Tag() {
	case "required":
		return "is required"
	case "min":
		return "must be at least " + bound
	case "max":
		return "must be at most " + bound
	}
	return "is not valid"
}
