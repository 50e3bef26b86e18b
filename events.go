package brisk

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// defaultHeartbeat is well within the idle timeouts of proxies.
const defaultHeartbeat = 15 * time.Second

// An Event is a server-sent event.
type Event struct {
	// Data may have many lines.
	Data string
	// Name is the event's type; the browser's default is "message".
	Name string
	// ID comes back in the Last-Event-ID header when the client reconnects.
	ID string
	// Retry, if set, is how long the client waits before it reconnects.
	Retry time.Duration
}

// Events responds with a stream of server-sent events, sending each at once.
// It returns nil when the channel is closed, the client leaves, the request's
// context ends, or the server begins to drain. Whoever sends on the channel must
// not count on it being read after that.
//
// A comment goes out after each heartbeat without an event, so that proxies keep
// the connection. Zero means 15 seconds. The server's WriteTimeout does not
// apply; a client that takes no bytes for four heartbeats, or a minute if that
// is longer, is dropped.
func (c Ctx) Events(events <-chan Event, heartbeat time.Duration) error {
	w, r := c.HTTP()
	if r == nil {
		return ErrStale
	}
	c.SetHeader("Content-Type", "text/event-stream")
	c.SetHeader("Cache-Control", "no-cache")
	c.SetHeader("X-Accel-Buffering", "no") // for nginx
	heartbeat = cmp.Or(heartbeat, defaultHeartbeat)
	if heartbeat < 0 {
		panic("brisk: Events needs a heartbeat of zero or more; zero picks the default")
	}
	ctx, control, idle := r.Context(), http.NewResponseController(w), time.NewTimer(heartbeat)
	defer idle.Stop()
	for text := ""; ; idle.Reset(heartbeat) {
		control.SetWriteDeadline(time.Now().Add(max(4*heartbeat, time.Minute)))
		_, err := c.WriteString(text)
		err = cmp.Or(err, c.Flush())
		if err != nil && ctx.Err() == nil {
			return err
		}
		if r.Method == http.MethodHead {
			return nil
		}
		select {
		case event, ok := <-events:
			if !ok {
				return nil
			}
			text = event.encode()
		case <-idle.C:
			text = ":\n\n"
		case <-ctx.Done():
			return nil
		case <-Draining(ctx):
			return nil
		}
	}
}

var (
	// No text can end its field and begin another.
	oneLine   = strings.NewReplacer("\r", " ", "\n", " ", "\x00", " ")
	dataLines = strings.NewReplacer("\r\n", "\ndata: ", "\r", "\ndata: ", "\n", "\ndata: ")
)

func (e Event) encode() string {
	var text strings.Builder
	if e.Name != "" {
		text.WriteString("event: " + oneLine.Replace(e.Name) + "\n")
	}
	if e.ID != "" {
		text.WriteString("id: " + oneLine.Replace(e.ID) + "\n")
	}
	if e.Retry > 0 {
		fmt.Fprintf(&text, "retry: %d\n", e.Retry.Milliseconds())
	}
	text.WriteString("data: " + dataLines.Replace(e.Data) + "\n\n")
	return text.String()
}
