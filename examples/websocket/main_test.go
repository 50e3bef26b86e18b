package main

import (
	"sync"
	"testing"

	"github.com/coder/websocket"

	"github.com/briskhttp/brisk/brisktest"
)

func TestEchoUntilTheServerStops(t *testing.T) {
	var sockets sync.WaitGroup
	server := brisktest.NewServer(t, routes(&sockets))
	conn, _, err := websocket.Dial(t.Context(), server.URL+"/echo", &websocket.DialOptions{HTTPClient: server.Client()})
	if err != nil {
		t.Fatal(err)
	}
	conn.Write(t.Context(), websocket.MessageText, []byte("hello"))
	if _, got, err := conn.Read(t.Context()); string(got) != "hello" {
		t.Errorf("got %q, %v", got, err)
	}
	server.Close()
	if _, _, err := conn.Read(t.Context()); websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Errorf("after the stop: %v", err)
	}
	sockets.Wait()
}
