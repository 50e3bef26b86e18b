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

	"github.com/briskhttp/brisk/lab/internal/burn"
)

// The server's settings.
const (
	MaxHead    = 256 << 10
	MaxBody    = 64 << 10 // for Limited
	MaxStreams = 2500
	// IdleGrace leaves room for a client that a busy machine holds up.
	IdleGrace = 3 * time.Second
	// The timeouts are far beyond any well-behaved exchange. WriteTimeout is the
	// longer, so that a handler can still answer when reading has timed out.
	ReadTimeout  = 10 * time.Second
	WriteTimeout = 15 * time.Second
	// DripPause comes between the tokens of Drip.
	DripPause = 10 * time.Millisecond
)

// TokenField names the field that a response copies from its request.
const TokenField = "x-token"

// The query parameters that a request may have beside n.
const (
	// StepsParam has any handler burn that many steps first.
	StepsParam = "steps"
	// DeadlineParam has Echo set a read deadline, or Drip a write deadline, that
	// duration from now.
	DeadlineParam = "deadline"
)

// An Action is the last part of a path, and says what the handler does.
type Action string

// The actions.
const (
	Fill    Action = "fill"    // responses with the token, ?n= times over
	Stream  Action = "stream"  // Fill, flushed in pieces
	Drip    Action = "drip"    // Fill, flushed a token at a time until a write fails
	Echo    Action = "echo"    // reads the body whole, and responds with it
	Limited Action = "limited" // Echo, up to MaxBody
	Count   Action = "count"   // streams the body, and responds with its length; native only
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
	stall              bool // only half of the body is sent

	status    int
	response  []byte    // if status is 200
	mayBreak  bool      // breaking off the connection or stream is right too
	mustBreak bool      // only that is right
	due       time.Time // if not zero, when a deadline must end the call

	answered bool // set when a right response has ended
}

func (c *call) method() string {
	if c.body != nil {
		return http.MethodPost
	}
	return http.MethodGet
}

// compute has the handler use the CPU for d before it does anything else.
func (c *call) compute(d time.Duration) { c.path += fmt.Sprintf("&%s=%d", StepsParam, burn.Steps(d)) }

// sentBody is as much of the body as the client sends.
func (c *call) sentBody() []byte {
	if c.stall {
		return c.body[:len(c.body)/2]
	}
	return c.body
}

// check judges a response, or as much of one as came before broken.
func (c *call) check(status int, token string, body []byte, broken error) error {
	ok := status == http.StatusOK && c.status == http.StatusOK
	switch {
	case token != c.token && (token != "" || ok): // the server's own refusals have no token
		return fmt.Errorf("%s: %w: it has the token %q, not %q", c.path, errCrossed, token, c.token)
	case ok && !bytes.HasPrefix(c.response, body):
		return fmt.Errorf("%s: %w: its body has other bytes", c.path, errCrossed)
	case c.mustBreak && broken == nil:
		return fmt.Errorf("%s: a whole reply with status %d, where a deadline should have broken it off", c.path, status)
	case c.mustBreak:
		return c.checkTime()
	case broken != nil:
		return fmt.Errorf("%s: %w", c.path, broken)
	case status != c.status:
		return fmt.Errorf("%s: status %d, not %d: %.100q", c.path, status, c.status, body)
	case ok && len(body) != len(c.response):
		return fmt.Errorf("%s: %d bytes, not %d", c.path, len(body), len(c.response))
	}
	c.answered = true
	return c.checkTime()
}
