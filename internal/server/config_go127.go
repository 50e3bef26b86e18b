//go:build go1.27

package server

import "net/http"

const defaultMaxHeaderValueCount = http.DefaultMaxHeaderValueCount

// copyNewerFields sets the fields that http.Server has from Go 1.27 on.
func (c *Config) copyNewerFields(s *http.Server) {
	s.MaxHeaderValueCount = c.MaxHeaderValueCount
	s.DisableClientPriority = c.DisableClientPriority
}
