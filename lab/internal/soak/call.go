// Package soak holds the clients of the soak and scaling experiments, and the
// terms that they share with lab/servers/soak. No client sends a request twice,
// and none shares code with Brisk.
package soak

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"time"
)

// The server's settings.
const (
	MaxHead    = 256 << 10
	MaxBody    = 64 << 10 // for Limited
	MaxStreams = 2500
	// IdleGrace leaves room for a client that a busy machine holds up.
	IdleGrace = 3 * time.Second
)

// TokenField names the field that a reply copies from its request.
const TokenField = "x-token"

// An Action is the last part of a path, and says what the handler does.
type Action string

// The actions.
const (
	Fill    Action = "fill"    // replies with the token, ?n= times over
	Stream  Action = "stream"  // Fill, flushed in pieces
	Echo    Action = "echo"    // reads the body whole, and replies with it
	Limited Action = "limited" // Echo, up to MaxBody
	Count   Action = "count"   // streams the body, and replies with its length; native only
	Crash   Action = "crash"   // panics
)

// Routes is the first part of a path: a native handler, a net/http one, and a
// native one behind package proxy.
var Routes = []string{"native", "std", "proxy"}

var errCrossed = errors.New("a reply that is not this request's")

type field struct{ name, value string }

// A call is a request and what must come of it.
type call struct {
	route, path, token string
	fields             []field
	body               []byte
	unsized            bool // the body's length is not announced
	cancel             bool // the stream is reset once it is open; HTTP/2 only

	status   int
	reply    []byte // if status is 200
	mayBreak bool   // breaking off the connection or stream is right too

	answered bool // set when a right reply has ended
}

func (c *call) method() string {
	if c.body != nil {
		return http.MethodPost
	}
	return http.MethodGet
}

// check judges a reply, or as much of one as came before broken.
func (c *call) check(status int, token string, body []byte, broken error) error {
	ok := status == http.StatusOK && c.status == http.StatusOK
	switch {
	case token != c.token && (token != "" || ok): // the server's own refusals have no token
		return fmt.Errorf("%s: %w: it has the token %q, not %q", c.path, errCrossed, token, c.token)
	case ok && !bytes.HasPrefix(c.reply, body):
		return fmt.Errorf("%s: %w: its body has other bytes", c.path, errCrossed)
	case broken != nil:
		return fmt.Errorf("%s: %w", c.path, broken)
	case status != c.status:
		return fmt.Errorf("%s: status %d, not %d: %.100q", c.path, status, c.status, body)
	case ok && len(body) != len(c.reply):
		return fmt.Errorf("%s: %d bytes, not %d", c.path, len(body), len(c.reply))
	}
	c.answered = true
	return nil
}
