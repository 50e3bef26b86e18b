package compat

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"testing"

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
			compareProxied(t, http1, func(serve func(http.Handler) *site) string {
				return converse(serve(h), "/")
			}, "101 hello", "true true true", "close 1000")
		})
	}
}

// converse has a WebSocket conversation with an echo.
func converse(s *site, path string) string {
	dialer := gorilla.Dialer{TLSClientConfig: &tls.Config{RootCAs: roots}}
	c, res, err := dialer.Dial("ws"+s.url[len("http"):]+path, nil)
	check(s.T, err)
	defer c.Close()
	text := fmt.Sprint(res.StatusCode, " ", res.Header.Get("Greeting"), " ", res.Header.Get("Connection"))
	for _, sent := range []string{"one", "", long} {
		check(s.T, c.WriteMessage(gorilla.TextMessage, []byte(sent)))
		_, got, err := c.ReadMessage()
		check(s.T, err)
		text += fmt.Sprint(" ", string(got) == sent)
	}
	check(s.T, c.WriteMessage(gorilla.CloseMessage, gorilla.FormatCloseMessage(gorilla.CloseNormalClosure, "")))
	_, _, err = c.ReadMessage()
	return fmt.Sprint(text, " ", err)
}
