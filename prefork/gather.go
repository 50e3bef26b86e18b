//go:build unix

package prefork

import (
	"errors"
	"slices"
	"time"

	"github.com/briskhttp/brisk/internal/tally"
)

// gatherTimeout is how long a scrape waits for a worker before it makes do with
// that one's last report.
const gatherTimeout = time.Second

// A scrape waits for every worker to answer one round of pings.
type scrape struct {
	round  int
	by     time.Time
	answer func(*tally.Service)
}

// offerReports lets the supervisor's own process be scraped too.
func (s *supervisor) offerReports() (scrapes <-chan func(*tally.Service), over func()) {
	asked, ended := make(chan func(*tally.Service)), make(chan struct{})
	tally.Gather.Store(new(func() (*tally.Service, error) {
		answer := make(chan *tally.Service, 1)
		for ask := asked; ; ask = nil {
			select {
			case ask <- func(service *tally.Service) { answer <- service }:
			case service := <-answer:
				return service, nil
			case <-ended:
				return nil, errors.New("prefork: the workers have stopped")
			}
		}
	}))
	return asked, func() { close(ended) }
}

func (s *supervisor) beginScrape(answer func(*tally.Service)) {
	s.ping()
	s.scrapes = append(s.scrapes, scrape{s.round, time.Now().Add(gatherTimeout), answer})
}

func (s *supervisor) endScrapes() {
	answered := s.round
	for _, w := range s.processes {
		if w.ready {
			answered = min(answered, w.round)
		}
	}
	s.scrapes = slices.DeleteFunc(s.scrapes, func(sc scrape) bool {
		due := sc.round <= answered || time.Now().After(sc.by)
		if due {
			sc.answer(s.service())
		}
		return due
	})
}

func (s *supervisor) service() *tally.Service {
	service := &tally.Service{Places: make([]tally.Place, len(s.places)), Reloads: s.reloads, FailedReloads: s.failedReloads}
	for i, pl := range s.places {
		service.Places[i] = tally.Place{Up: pl.serving != nil, Restarts: pl.restarts}
		service.Places[i].Add(pl.past)
	}
	for _, w := range s.processes {
		service.Places[w.place.index].Add(w.report)
	}
	return service
}
