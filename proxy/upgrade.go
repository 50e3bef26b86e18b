package proxy

import (
	"fmt"
	"io"
	"net/http"

	"github.com/briskhttp/brisk/client"
	"github.com/briskhttp/brisk/internal/http1"
	"github.com/briskhttp/brisk/internal/message"
)

// switchProtocols passes on a 101, and then bytes both ways until both sides end.
func (f *flight) switchProtocols() error {
	protocol := f.res.Header.Get("Upgrade")
	far, ok := f.res.Stream.(io.ReadWriteCloser)
	if !ok || !message.HasElement(f.protocol, protocol) {
		return f.blame(fmt.Errorf("it switched to the protocol %q, and the client asked for %q", protocol, f.protocol), client.StageHead, false)
	}
	if err := f.rewriteResponse(); err != nil {
		return err
	}
	w, _ := f.c.HTTP()
	fields := []message.Pair{{Name: "Connection", Value: "Upgrade"}, {Name: "Upgrade", Value: protocol}}
	for name, values := range w.Header() {
		for _, value := range values {
			fields = append(fields, message.Pair{Name: name, Value: value})
		}
	}
	for name, value := range f.res.Header.All() {
		if !f.hops.has(name) {
			fields = append(fields, message.Pair{Name: name, Value: value})
		}
	}
	near, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return fmt.Errorf("proxy: cannot switch protocols: %w", err)
	}
	defer near.Close()
	head := http1.AppendFields(http1.AppendStatusLine(nil, http.StatusSwitchingProtocols, false), fields)
	if _, err := near.Write(append(head, http1.CRLF...)); err != nil {
		return nil // the client has left, and there is nobody to tell
	}
	// A side that ends cleanly may still be listening. Anything else ends both.
	pump := func(dst io.Writer, src io.Reader) {
		_, err := io.CopyBuffer(struct{ io.Writer }{dst}, struct{ io.Reader }{src}, make([]byte, 16<<10))
		if half, ok := dst.(interface{ CloseWrite() error }); err != nil || !ok || half.CloseWrite() != nil {
			near.Close()
			far.Close()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		pump(far, buffered)
	}()
	pump(near, far)
	<-done
	return nil
}
