package prefork

import (
	"cmp"
	"crypto/tls"
	"errors"
	"fmt"
	"log"
	"runtime"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/server"
	"github.com/briskhttp/brisk/internal/workerstate"
	"github.com/briskhttp/brisk/store"
)

var (
	// ErrOverRecovery is returned, wrapped, when workers have crashed more than
	// RecoverThreshold times within a CrashWindow.
	ErrOverRecovery = errors.New("prefork: workers are crashing too often")
	// ErrOnlyReuseportOnWindows is returned on Windows, whatever Reuseport is, and
	// on any other system that is not a Unix. It wraps [errors.ErrUnsupported].
	ErrOnlyReuseportOnWindows = fmt.Errorf("prefork: this system cannot share a port among processes fairly, nor signal them; use Server.Run: %w", errors.ErrUnsupported)
)

// A Logger takes the supervisor's messages. A [*log.Logger] is one.
type Logger interface {
	Printf(format string, args ...any)
}

// A Prefork is a server and the way to run it in several processes. Make one
// with [New]. Only Setup is read again after a reload: to change another field,
// restart the supervisor. A negative duration means no bound.
type Prefork struct {
	// Workers is the number of worker processes. If zero, it is GOMAXPROCS, which
	// follows a container's CPU limit. They divide the supervisor's GOMAXPROCS, and
	// any GOMEMLIMIT, among them.
	Workers int
	// PinCPUs keeps each worker on its own share of the CPUs. Only Linux does it.
	PinCPUs bool
	// Reuseport gives each worker a socket of its own, among which the kernel
	// spreads connections. New sets it. Only Linux spreads them, so elsewhere, and
	// with a socket from systemd, workers take turns at one socket instead.
	Reuseport bool
	// Network is "tcp" if empty, or "tcp4" or "tcp6".
	Network string

	// Setup runs in each worker, and never in the supervisor. The worker is ready
	// when it returns nil. It may set the server's Handler and other fields.
	Setup func(Worker) error
	// MaxStoreBytes caps the workers' shared store, as [store.Memory.MaxBytes] does.
	MaxStoreBytes int64

	// StartTimeout is how long a worker has to become ready; a minute if zero.
	StartTimeout time.Duration
	// HangTimeout is how long a worker may run no goroutines at all before it is
	// killed and replaced; 10 seconds if zero. That happens if its process is
	// stopped, its runtime is stuck, or code that Go cannot preempt holds all its
	// processors. A worker whose handlers block or compute is not hung, however
	// long its requests wait. Time in which the supervisor is suspended does not count.
	HangTimeout time.Duration
	// IdleGrace is how long a worker that retires waits for another request on an
	// idle connection, to answer it with "Connection: close"; a second if zero.
	// The server's DrainTimeout starts after it.
	IdleGrace time.Duration

	// RecoverThreshold is how many crashes within a CrashWindow are survived. If
	// zero, it is ten, or twice Workers if that is more. If negative, any number is.
	// While others serve, a replacement that fails to start is not counted.
	RecoverThreshold int
	// CrashWindow is how long a crash counts; a minute if zero.
	CrashWindow time.Duration

	// Logger, if nil, is the server's ErrorLog, or failing that the standard logger.
	Logger Logger

	server *brisk.Server
}

// A Worker describes the worker process to Setup.
type Worker struct {
	// Index is from 0 to Count-1. During a reload, two processes have each index.
	Index, Count int
	// Store is shared by all workers. The supervisor holds it, so it outlasts
	// them, and only they can reach it.
	Store store.Store
}

// New returns a Prefork for server, whose Addr is not used.
func New(server *brisk.Server) *Prefork {
	return &Prefork{Reuseport: true, server: server}
}

// IsChild reports whether this process is a worker.
func IsChild() bool { return workerstate.IsWorker() }

// IsReplaced reports whether this process is a worker that is draining because
// another has taken its place, and not because the service is stopping.
func IsReplaced() bool { return workerstate.Replaced.Load() }

// ListenAndServe serves on a TCP address, or on the socket that systemd has
// passed. Like [brisk.Server.Run], it uses TLS if the server's TLSConfig can
// supply a certificate, and returns nil after a clean stop.
//
// It fails if the port is in use or if the first workers do not all become
// ready. A program calls it once, and should end when it returns. In the
// supervisor, the server's Shutdown acts like SIGTERM and waits for the workers or
// for its context, and its Close kills them. After either, ListenAndServe does
// not start, and returns [net/http.ErrServerClosed].
func (p *Prefork) ListenAndServe(addr string) error {
	return p.run(addr, nil)
}

// ListenAndServeTLS is ListenAndServe for HTTPS. Each worker reads the two PEM
// files, so a reload picks up a new certificate. They may be given in either
// order, and be empty if the server's TLSConfig can supply a certificate.
func (p *Prefork) ListenAndServeTLS(addr, certFile, keyFile string) error {
	return p.run(addr, func(config *tls.Config) error {
		if certFile == "" && keyFile == "" && server.HasCertificate(config) {
			return nil
		}
		cert, err := tls.LoadX509KeyPair(certFile, keyFile)
		if swapped, swappedErr := tls.LoadX509KeyPair(keyFile, certFile); swappedErr == nil {
			cert, err = swapped, nil
		}
		config.Certificates = []tls.Certificate{cert}
		return err
	})
}

// ListenAndServeTLSEmbed is ListenAndServeTLS with the PEM data itself.
func (p *Prefork) ListenAndServeTLSEmbed(addr string, certData, keyData []byte) error {
	return p.run(addr, func(config *tls.Config) error {
		cert, err := tls.X509KeyPair(certData, keyData)
		config.Certificates = []tls.Certificate{cert}
		return err
	})
}

// A certLoader gives a worker's TLS configuration its certificate.
type certLoader func(*tls.Config) error

// withDefaults returns a copy of p with the defaults filled in.
func (p Prefork) withDefaults() (*Prefork, error) {
	switch {
	case p.server == nil:
		panic("prefork: a Prefork must come from New, with a server")
	case p.Workers < 0:
		return nil, fmt.Errorf("prefork: cannot run %d workers; zero gives one for each CPU", p.Workers)
	case p.Network != "" && p.Network != "tcp" && p.Network != "tcp4" && p.Network != "tcp6":
		return nil, fmt.Errorf("prefork: the Network is %q, and must be tcp, tcp4 or tcp6", p.Network)
	}
	p.Workers, p.Network = cmp.Or(p.Workers, runtime.GOMAXPROCS(0)), cmp.Or(p.Network, "tcp")
	p.RecoverThreshold = cmp.Or(p.RecoverThreshold, max(10, 2*p.Workers))
	p.StartTimeout, p.HangTimeout = durationOrDefault(p.StartTimeout, time.Minute), durationOrDefault(p.HangTimeout, 10*time.Second)
	p.IdleGrace, p.CrashWindow = durationOrDefault(p.IdleGrace, time.Second), durationOrDefault(p.CrashWindow, time.Minute)
	if p.Logger == nil {
		p.Logger = cmp.Or(p.server.ErrorLog, log.Default())
	}
	return &p, nil
}

// durationOrDefault returns def if d is zero, and in effect no limit if d is
// negative.
func durationOrDefault(d, def time.Duration) time.Duration {
	const never = 50 * 365 * 24 * time.Hour
	if d < 0 {
		return never
	}
	return min(cmp.Or(d, def), never)
}
