package testkit

import (
	"fmt"
	"strings"
	"testing"
)

// Check ends the test if err is not nil.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Equal fails the test, and lets it continue, unless got equals want.
func Equal[T comparable](t testing.TB, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300v, want %.300v", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// Contains fails the test, and lets it continue, unless got contains want.
func Contains(t testing.TB, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s: %.600q does not contain %q", what, got, want)
	}
}

// Assert panics unless ok. It is for handlers, whose client then sees a failure.
func Assert(ok bool) {
	if !ok {
		panic("the handler saw something unexpected")
	}
}
