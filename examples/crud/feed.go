package main

import (
	"sync"

	"github.com/briskhttp/brisk"
)

// A feed sends each change to every subscriber. The zero value is ready to use.
type feed struct {
	mu          sync.Mutex
	subscribers map[chan brisk.Event]bool
}

func (f *feed) subscribe() (events <-chan brisk.Event, unsubscribe func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.subscribers == nil {
		f.subscribers = make(map[chan brisk.Event]bool)
	}
	ch := make(chan brisk.Event, 64)
	f.subscribers[ch] = true
	return ch, func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		delete(f.subscribers, ch)
	}
}

// publish never blocks, so a slow client cannot hold up a write. One that falls
// behind has its stream ended, which tells it that it has missed something.
func (f *feed) publish(change, noteID string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for ch := range f.subscribers {
		select {
		case ch <- brisk.Event{Name: change, Data: noteID}:
		default:
			delete(f.subscribers, ch)
			close(ch)
		}
	}
}
