package experiment

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"os/exec"
	"slices"
	"time"

	"github.com/briskhttp/brisk/lab/internal/proc"
)

// A database is the running stand-in that a case's servers call. It is a
// process of its own, because the lab's processors are busy with the load.
type database struct {
	group *proc.Group
	port  string
}

// startDatabase starts one on the load's CPUs if the case needs it, and returns
// once it is listening.
func (t *trial) startDatabase(ctx context.Context) error {
	if !t.w.database {
		return nil
	}
	program, err := t.builder.goProgram(ctx, "database", "./servers/database", nil, "build")
	if err != nil {
		return err
	}
	l, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return err
	}
	address, db := l.Addr().String(), &database{port: fmt.Sprint(l.Addr().(*net.TCPAddr).Port)}
	l.Close()
	if db.group, err = proc.Start(exec.Command(program, "-port", db.port), t.loadCPUs); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, startLimit)
	defer cancel()
	for !listening(address) {
		if !sleep(ctx, 10*time.Millisecond) || db.group.Ended() != nil {
			defer db.stop()
			return fmt.Errorf("the database did not start: %w", cmp.Or(db.group.Ended(), ctx.Err()))
		}
	}
	t.database = db
	return nil
}

// attach returns s with the arguments that lead it to db, which may be nil.
func (db *database) attach(s Server) Server {
	if db != nil {
		s.args = append(slices.Clip(s.args), "-database", db.port)
	}
	return s
}

func (db *database) stop() {
	if db != nil {
		db.group.Stop()
	}
}
