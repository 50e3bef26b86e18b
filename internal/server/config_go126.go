//go:build !go1.27

package server

import "net/http"

// defaultMaxHeaderValueCount is zero, for no limit, as in this Go's net/http.
const defaultMaxHeaderValueCount = 0

// copyNewerFields does nothing: this Go's http.Server lacks the fields.
func (c *Config) copyNewerFields(*http.Server) {}
