package experiment

import (
	"context"
	"fmt"
	"slices"
)

// startBackend starts the server that the case's servers call, if there is one,
// on the load's CPUs. It is a process of its own, because the lab's processors
// are busy with the load.
func (t *trial) startBackend(ctx context.Context) (err error) {
	if t.w.backend == "" {
		return nil
	}
	plain := workload{targets: get("/ping")}
	t.backend, err = t.start(ctx, Server{Name: t.w.backend, program: t.w.backend}, plain, plain.routes(), t.loadCPUs)
	if err != nil {
		return fmt.Errorf("its back end did not start: %w", err)
	}
	return nil
}

// attached returns s with the arguments that lead it to the back end.
func (t *trial) attached(s Server) Server {
	if t.backend != nil {
		s.backend = t.backend.plan.URL.Port()
		s.args = append(slices.Clip(s.args), "-backend", s.backend)
	}
	return s
}

func (t *trial) stopBackend() {
	if t.backend != nil {
		t.backend.group.Stop()
	}
}
