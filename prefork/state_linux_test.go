package prefork_test

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/briskhttp/brisk/internal/storetest"
	"github.com/briskhttp/brisk/internal/testkit"
)

// sendMany makes n requests, each on a connection of its own, and counts the statuses.
func (s *service) sendMany(path string, n int, statuses map[int]int, responses map[string]bool) {
	var mu sync.Mutex
	var clients sync.WaitGroup
	for range 20 {
		clients.Go(func() {
			for range n / 20 {
				p := s.dial()
				res, text, err := p.fetch("GET "+path, "")
				p.Close()
				if err != nil {
					s.t.Error(err)
					return
				}
				mu.Lock()
				statuses[res.StatusCode]++
				if res.StatusCode == 200 {
					responses[text] = true
				}
				mu.Unlock()
			}
		})
	}
	clients.Wait()
}

func TestALimitIsExactAcrossWorkersReloadsAndCrashes(t *testing.T) {
	s, statuses, workers := start(t, options{Workers: 4}), map[int]int{}, map[string]bool{}
	s.sendMany("/limited", 400, statuses, workers)
	s.signal(syscall.SIGHUP) // so that the reload happens under load
	s.sendMany("/limited", 200, statuses, workers)
	s.await("reloaded", 1)
	s.kill(s.awaitVersion("v1")[0].PID)
	s.sendMany("/limited", 900, statuses, workers)
	if fmt.Sprint(statuses) != "map[200:1000 429:500]" || len(workers) < 8 {
		t.Errorf("%v from %d workers", statuses, len(workers))
	}
}

func TestALimitIsExactAcrossTwoServicesOnOneRedis(t *testing.T) {
	o, statuses, workers := options{Redis: storetest.Redis(t)}, map[int]int{}, map[string]bool{}
	for _, s := range []*service{start(t, o), start(t, o)} {
		s.sendMany("/limited", 700, statuses, workers)
	}
	if fmt.Sprint(statuses) != "map[200:1000 429:400]" || len(workers) != 4 {
		t.Errorf("%v from %d workers", statuses, len(workers))
	}
}

func TestOneScrapeShowsTheWholeService(t *testing.T) {
	s := start(t, options{Workers: 3, AdminAddr: testkit.FreeAddr(t)})
	sum := func(scrape, name string) (total, series int) {
		for _, match := range regexp.MustCompile(`(?m)^`+name+`.* (\d+)$`).FindAllStringSubmatch(scrape, -1) {
			n, _ := strconv.Atoi(match[1])
			total, series = total+n, series+min(n, 1)
		}
		return total, series
	}
	s.sendMany("/sleep/0s", 200, map[int]int{}, map[string]bool{})
	s.reload()
	s.sendMany("/sleep/0s", 100, map[int]int{}, map[string]bool{})
	victim := s.awaitVersion("v1")[1].PID
	s.get("/metrics") // a killed worker loses what it has not yet reported
	s.kill(victim)
	s.workers()
	for range 30 {
		s.dial().identify()
	}
	admin := &service{t: t, options: options{Addr: s.AdminAddr}}
	for _, scrape := range []string{s.get("/metrics"), admin.get("/metrics")} {
		for _, want := range []string{
			`brisk_requests_total{code="200",method="GET",route="GET /sleep/{time}"} 300`, `brisk_request_duration_seconds_count{route="GET /sleep/{time}"} 300`,
			`brisk_worker_restarts_total{worker="0"} 0`, `brisk_worker_restarts_total{worker="1"} 1`, `brisk_worker_up{worker="1"} 1`, `brisk_reloads_total{result="ok"} 1`,
		} {
			if !strings.Contains(scrape, want+"\n") {
				t.Errorf("%s is missing", want)
			}
		}
		whole, _ := sum(scrape, "brisk_requests_total")
		shares, busy := sum(scrape, "brisk_worker_requests_total")
		open, _ := sum(scrape, "brisk_connections")
		if each, _ := sum(scrape, "brisk_worker_connections"); whole != shares || busy != 3 || open != each || open < 30 || open > 33 || t.Failed() {
			t.Fatalf("%s", regexp.MustCompile(`(?m)^(go_|#|process).*\n`).ReplaceAllString(scrape, ""))
		}
	}
}
