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
func (pr *proxyRequest) switchProtocols() error {
	protocol := pr.res.Header.Get("Upgrade")
	upstreamConn, ok := pr.res.Stream.(io.ReadWriteCloser)
	if !ok || !message.HasElement(pr.protocol, protocol) {
		return pr.classifyError(fmt.Errorf("it switched to the protocol %q, and the client asked for %q", protocol, pr.protocol), client.StageHead, false)
	}
	if err := pr.rewriteResponse(); err != nil {
		return err
	}
	w, _ := pr.c.HTTP()
	fields := []message.Pair{{Name: "Connection", Value: "Upgrade"}, {Name: "Upgrade", Value: protocol}}
	for name, values := range w.Header() {
		for _, value := range values {
			fields = append(fields, message.Pair{Name: name, Value: value})
		}
	}
	for name, value := range pr.res.Header.All() {
		if !pr.connOptions.isHopByHop(name) {
			fields = append(fields, message.Pair{Name: name, Value: value})
		}
	}
	clientConn, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return fmt.Errorf("proxy: cannot switch protocols: %w", err)
	}
	defer clientConn.Close()
	header := http1.AppendFields(http1.AppendStatusLine(nil, http.StatusSwitchingProtocols, false), fields)
	if _, err := clientConn.Write(append(header, http1.CRLF...)); err != nil {
		return nil // the client has left, and there is nobody to tell
	}
	// A side that ends cleanly may still be reading. Anything else ends both.
	copyConn := func(dst io.Writer, src io.Reader) {
		_, err := io.CopyBuffer(struct{ io.Writer }{dst}, struct{ io.Reader }{src}, make([]byte, 16<<10))
		half, ok := dst.(interface{ CloseWrite() error })
		if ok && err == nil {
			err = half.CloseWrite()
		}
		if !ok || err != nil {
			clientConn.Close()
			upstreamConn.Close()
		}
	}
	done := make(chan struct{})
	go func() {
		defer close(done)
		copyConn(upstreamConn, buffered)
	}()
	copyConn(clientConn, upstreamConn)
	<-done
	return nil
}
