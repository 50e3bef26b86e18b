package middleware

import (
	"maps"
	"net/http"
	"slices"

	"github.com/briskhttp/brisk"
)

// SecurityHeaders sets these on every response, unless the handler sets its own:
//
//	Content-Security-Policy: default-src 'self'; base-uri 'self'; form-action 'self'; frame-ancestors 'self'; object-src 'none'
//	Cross-Origin-Opener-Policy: same-origin
//	Referrer-Policy: strict-origin-when-cross-origin
//	X-Content-Type-Options: nosniff
//	X-Frame-Options: SAMEORIGIN
//
// changes replaces or adds headers, and an empty value drops one. Add
// Strict-Transport-Security there once the site will never need plain HTTP
// again: browsers remember it, so it is not a default.
func SecurityHeaders(changes map[string]string) brisk.Middleware {
	headers := map[string]string{
		"Content-Security-Policy":    "default-src 'self'; base-uri 'self'; form-action 'self'; frame-ancestors 'self'; object-src 'none'",
		"Cross-Origin-Opener-Policy": "same-origin",
		"Referrer-Policy":            "strict-origin-when-cross-origin",
		"X-Content-Type-Options":     "nosniff",
		"X-Frame-Options":            "SAMEORIGIN",
	}
	for name, value := range changes {
		headers[http.CanonicalHeaderKey(name)] = value
	}
	maps.DeleteFunc(headers, func(_, value string) bool { return value == "" })
	names := slices.Sorted(maps.Keys(headers))
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			for _, name := range names {
				c.SetHeader(name, headers[name])
			}
			return next(c)
		}
	}
}
