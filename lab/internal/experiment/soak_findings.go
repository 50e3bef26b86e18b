package experiment

import (
	"fmt"
	"slices"
	"strings"

	"github.com/briskhttp/brisk/lab/internal/results"
	"github.com/briskhttp/brisk/lab/internal/soak"
)

// A holding is something that a process could leak.
type holding struct {
	name      string
	of        func(results.Vitals) int64
	allowance int64
	// The race detector keeps shadow memory resident.
	notUnderRace bool
}

var holdings = []holding{
	{name: "goroutines", of: func(v results.Vitals) int64 { return v.Goroutines }, allowance: 8},
	{name: "descriptors", of: func(v results.Vitals) int64 { return v.Descriptors }, allowance: 4},
	{name: "KiB of live heap and stacks", of: func(v results.Vitals) int64 { return v.Live >> 10 }, allowance: 2 << 10},
	{name: "resident MiB", of: func(v results.Vitals) int64 { return v.Resident >> 20 }, allowance: 32, notUnderRace: true},
}

// returned is false too for a process that gave no second reading.
func (h holding) returned(p results.SoakProcess) bool {
	return p.After.Goroutines > 0 && h.of(p.After) <= h.of(p.Before)+h.allowance
}

func judgedHoldings(race bool) []holding {
	return slices.DeleteFunc(slices.Clone(holdings), func(h holding) bool { return race && h.notUnderRace })
}

func letGo(p results.SoakProcess, race bool) bool {
	return !slices.ContainsFunc(judgedHoldings(race), func(h holding) bool { return !h.returned(p) })
}

func soakFindings(e *results.Experiment) (findings []results.Finding) {
	s := e.Soak
	require := func(text string, test func(*claim) bool) {
		f := judge(e, text, func(c *claim) bool {
			if s == nil {
				c.missing = append(c.missing, "a soak")
				return false
			}
			return test(c)
		})
		f.Required = true
		findings = append(findings, f)
	}
	// none holds if no client has any of what count counts.
	none := func(count func(results.SoakClient) int64) func(*claim) bool {
		return func(c *claim) bool {
			var total int64
			for _, client := range s.Clients {
				if n := count(client); n > 0 {
					total += n
					c.say("%s: %d (%s)", describe(client), n, strings.Join(client.Errors, " | "))
				}
			}
			c.say("%d in %v", total, s.Duration)
			return total == 0
		}
	}
	failures := func(rude bool) func(*claim) bool {
		return none(func(client results.SoakClient) int64 {
			if client.Rude != rude {
				return 0
			}
			return client.Failed
		})
	}
	// silent holds if no process has anything in text.
	silent := func(text func(results.SoakProcess) string) func(*claim) bool {
		return func(c *claim) bool {
			for _, p := range s.Processes {
				if text(p) != "" {
					c.say("%s: %s", p.Name, text(p))
				}
			}
			held := c.evidence == nil
			c.say("%d processes and their workers watched", len(s.Processes))
			return held
		}
	}

	require("Every kind of client ran on each of its protocols, and every route answered, on both services.", func(c *claim) bool { return everythingRan(c, s) })
	require("The prefork service reloaded under load.", func(c *claim) bool {
		held := true
		for _, p := range s.Processes {
			if p.Supervisor {
				c.say("%s %d times", p.Name, p.After.Reloads)
				held = held && p.After.Reloads > 0
			}
		}
		return held && c.evidence != nil
	})
	require("No reply went to the wrong client.", none(func(client results.SoakClient) int64 { return client.Crossed }))
	require("No well-behaved request failed, and none was retried.", failures(false))
	require("Each bad request got its refusal, each deadline fired in time, and they harmed no other request on the connection.", failures(true))
	require("No process crashed, failed a reload or had a panic that was not asked for.", silent(func(p results.SoakProcess) string { return p.Trouble }))
	race := s != nil && s.Race
	if race {
		require("The race detector reported nothing.", silent(func(p results.SoakProcess) string { return p.Races }))
	}
	for _, h := range judgedHoldings(race) {
		require(fmt.Sprintf("Each process ends within %d %s of its start.", h.allowance, h.name), func(c *claim) bool {
			for _, p := range s.Processes {
				c.say("%s from %d to %d", p.Name, h.of(p.Before), h.of(p.After))
			}
			return !slices.ContainsFunc(s.Processes, func(p results.SoakProcess) bool { return !h.returned(p) })
		})
	}
	return findings
}

func everythingRan(c *claim, s *results.Soak) bool {
	held := len(s.Clients) > 0
	var kinds, services []string
	sessions, responses := map[string]int64{}, map[[2]string]int64{}
	for _, client := range s.Clients {
		if client.Sessions == 0 {
			held = false
			c.say("%s finished no session", describe(client))
		}
		if !slices.Contains(kinds, client.Kind) {
			kinds = append(kinds, client.Kind)
		}
		if !slices.Contains(services, client.Service) {
			services = append(services, client.Service)
		}
		sessions[client.Kind] += client.Sessions
		for route, n := range client.Responses {
			responses[[2]string{client.Service, route}] += n
		}
	}
	for _, service := range services {
		for _, route := range soak.Routes {
			n := responses[[2]string{service, route}]
			c.say("%s /%s gave %d replies", service, route, n)
			held = held && n > 0
		}
	}
	for _, kind := range kinds {
		c.say("%s %d connections", kind, sessions[kind])
	}
	return held
}

func describe(c results.SoakClient) string {
	return fmt.Sprintf("%s, %s, %s", c.Kind, c.Protocol, c.Service)
}
