package main

import (
	"slices"
	"strconv"
	"sync"
)

// A draft is the part of a note that a client may set. Binding to it, and not
// to a note, keeps a request from choosing its id or forging an attachment.
type draft struct {
	Title string   `json:"title" validate:"required,max=100"`
	Text  string   `json:"text,omitempty" validate:"max=10000"`
	Tags  []string `json:"tags,omitempty" validate:"max=10,dive,required,max=30"`
}

// A note's tags and attachment are replaced, never changed in place, so a copy
// is safe to read without the store's lock.
type note struct {
	ID string `json:"id"`
	draft
	Attachment *attachment `json:"attachment,omitempty"`
}

type attachment struct {
	Name string `json:"name"`
	Size int    `json:"size"`
	data []byte
}

// A store holds notes, oldest first. It publishes while it holds its lock, so
// that events come in the order of the changes.
type store struct {
	changes feed

	mu     sync.Mutex
	notes  []note
	lastID int
}

func (s *store) list(tag string, limit int) []note {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := []note{} // nil would be sent as null
	for _, n := range s.notes {
		if len(found) == limit {
			break
		}
		if tag == "" || slices.Contains(n.Tags, tag) {
			found = append(found, n)
		}
	}
	return found
}

func (s *store) create(d draft) note {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.lastID++
	n := note{ID: strconv.Itoa(s.lastID), draft: d}
	s.notes = append(s.notes, n)
	s.changes.publish("created", n.ID)
	return n
}

func (s *store) get(id string) (note, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.index(id)
	if i < 0 {
		return note{}, false
	}
	return s.notes[i], true
}

func (s *store) update(id string, change func(*note)) (note, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.index(id)
	if i < 0 {
		return note{}, false
	}
	change(&s.notes[i])
	s.changes.publish("updated", id)
	return s.notes[i], true
}

func (s *store) delete(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	i := s.index(id)
	if i < 0 {
		return false
	}
	s.notes = slices.Delete(s.notes, i, i+1)
	s.changes.publish("deleted", id)
	return true
}

// index needs s.mu to be held.
func (s *store) index(id string) int {
	return slices.IndexFunc(s.notes, func(n note) bool { return n.ID == id })
}
