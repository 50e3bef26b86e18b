package brisk

import (
	"context"

	"github.com/briskhttp/brisk/internal/backstage"
)

// In prefork's supervisor a Server has a deputy, the workers, which its stop must reach.

func init() {
	backstage.Appoint = func(server any, d *backstage.Deputy) bool {
		s := server.(*Server)
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.phase.Load() == stopped {
			return false
		}
		s.deputy = d
		return true
	}
}

// awaitDeputy is awaitConns for the deputy, if there is one.
func (s *Server) awaitDeputy(ctx context.Context) error {
	if s.deputy == nil {
		return nil
	}
	select {
	case <-s.deputy.Done:
	case <-ctx.Done():
	}
	select {
	case <-s.deputy.Done:
		return nil
	default:
		return ctx.Err()
	}
}
