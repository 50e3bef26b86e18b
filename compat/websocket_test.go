package compat

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"testing"

	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
	coder "github.com/coder/websocket"
	gorilla "github.com/gorilla/websocket"
)

func gorillaEcho(w http.ResponseWriter, r *http.Request) {
	c, err := (&gorilla.Upgrader{EnableCompression: true}).Upgrade(w, r, http.Header{"Greeting": {"hello"}})
	if err != nil {
		return
	}
	// The connection outlives the handler.
	go func() {
		defer c.Close()
		for kind, message, err := c.ReadMessage(); err == nil; kind, message, err = c.ReadMessage() {
			c.WriteMessage(kind, message)
		}
	}()
}

func coderEcho(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Greeting", "hello")
	c, err := coder.Accept(w, r, nil)
	if err != nil {
		return
	}
	defer c.CloseNow()
	c.SetReadLimit(1 << 20)
	for kind, message, err := c.Read(r.Context()); err == nil; kind, message, err = c.Read(r.Context()) {
		c.Write(r.Context(), kind, message)
	}
}

func TestWebSockets(t *testing.T) {
	for name, h := range map[string]http.HandlerFunc{"gorilla": gorillaEcho, "coder": coderEcho} {
		t.Run(name, func(t *testing.T) {
			compareProxied(t, http1, func(serve serveFunc) string {
				return exchangeMessages(serve(h), "/")
			}, "101 hello", "true true true", "close 1000")
		})
	}
}

// exchangeMessages sends messages to a WebSocket echo, and describes what comes back.
func exchangeMessages(s *endpoint, path string) string {
	dialer := gorilla.Dialer{TLSClientConfig: &tls.Config{RootCAs: servertest.Roots}}
	c, res, err := dialer.Dial("ws"+s.server.ExternalURL(path)[len("http"):], nil)
	testkit.Check(s, err)
	defer c.Close()
	text := fmt.Sprint(res.StatusCode, " ", res.Header.Get("Greeting"), " ", res.Header.Get("Connection"))
	for _, sent := range []string{"one", "", long} {
		testkit.Check(s, c.WriteMessage(gorilla.TextMessage, []byte(sent)))
		_, got, err := c.ReadMessage()
		testkit.Check(s, err)
		text += fmt.Sprint(" ", string(got) == sent)
	}
	testkit.Check(s, c.WriteMessage(gorilla.CloseMessage, gorilla.FormatCloseMessage(gorilla.CloseNormalClosure, "")))
	_, _, err = c.ReadMessage()
	return fmt.Sprint(text, " ", err)
}
