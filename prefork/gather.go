//go:build unix

package prefork

import (
	"errors"
	"slices"
	"time"

	"github.com/briskhttp/brisk/internal/stats"
)

// gatherTimeout is how long a scrape waits for a worker before it uses that
// worker's previous report.
const gatherTimeout = time.Second

// A scrape waits for every worker to answer one round of pings.
type scrape struct {
	round    int
	deadline time.Time
	respond  func(*stats.Service)
}

// serveLocalScrapes lets the supervisor's own process be scraped too. The
// supervisor's loop receives each scrape from the channel, and calls stop when it
// ends.
func (s *supervisor) serveLocalScrapes() (scrapes <-chan func(*stats.Service), stop func()) {
	requests, ended := make(chan func(*stats.Service)), make(chan struct{})
	stats.Gather.Store(new(func() (*stats.Service, error) {
		result := make(chan *stats.Service, 1)
		for send := requests; ; send = nil {
			select {
			case send <- func(service *stats.Service) { result <- service }:
			case service := <-result:
				return service, nil
			case <-ended:
				return nil, errors.New("prefork: the workers have stopped")
			}
		}
	}))
	return requests, func() { close(ended) }
}

func (s *supervisor) beginScrape(respond func(*stats.Service)) {
	s.ping()
	s.scrapes = append(s.scrapes, scrape{s.round, time.Now().Add(gatherTimeout), respond})
}

func (s *supervisor) endScrapes() {
	answered := s.round
	for _, w := range s.processes {
		if w.ready {
			answered = min(answered, w.round)
		}
	}
	s.scrapes = slices.DeleteFunc(s.scrapes, func(sc scrape) bool {
		due := sc.round <= answered || time.Now().After(sc.deadline)
		if due {
			sc.respond(s.serviceStats())
		}
		return due
	})
}

func (s *supervisor) serviceStats() *stats.Service {
	service := &stats.Service{Slots: make([]stats.Slot, len(s.slots)), Reloads: s.reloads, FailedReloads: s.failedReloads}
	for i, sl := range s.slots {
		service.Slots[i] = stats.Slot{Up: sl.serving != nil, Restarts: sl.restarts}
		service.Slots[i].Add(sl.exited)
	}
	for _, w := range s.processes {
		service.Slots[w.slot.index].Add(w.report)
	}
	return service
}
