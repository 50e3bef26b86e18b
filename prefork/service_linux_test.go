package prefork_test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sys/unix"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/metrics"
	"github.com/briskhttp/brisk/middleware"
	"github.com/briskhttp/brisk/prefork"
	"github.com/briskhttp/brisk/store/redisstore"
)

// The tests run copies of their own program as the service in this file.
const optionsVariable = "PREFORK_TEST_OPTIONS"

type options struct {
	Addr, AdminAddr, Cert, Key, Redis          string
	Workers, RecoverThreshold, BusyAtStart     int
	OneSocket, Pin, LocalLimit, OwnSignals     bool
	AlsoRuns, Portable                         bool
	HangTimeout, StartTimeout, ShutdownTimeout time.Duration
	CrashWindow, DrainDelay, DrainTimeout      time.Duration
}

func TestMain(m *testing.M) {
	text := os.Getenv(optionsVariable)
	if text == "" {
		os.Exit(m.Run())
	}
	if len(os.Args) > 1 && os.Args[1] == "helper" {
		fmt.Print(prefork.IsChild())
		return
	}
	var o options
	err := json.Unmarshal([]byte(text), &o)
	log.SetFlags(0)
	if err == nil {
		err = runService(o)
	}
	if err != nil {
		log.Fatalf("returned %v; ErrOverRecovery: %v", err, errors.Is(err, prefork.ErrOverRecovery))
	}
}

// versionSize bytes at the end of a copy name its version.
const versionSize = 8

func version() string {
	program, _ := os.Open("/proc/self/exe")
	defer program.Close()
	program.Seek(-versionSize, io.SeekEnd)
	name, _ := io.ReadAll(program)
	return strings.TrimSpace(string(name))
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// An identity is what a worker says of itself.
type identity struct {
	PID, Index, Count, Procs, CPUs int
	Version                        string
}

func runService(o options) error {
	router, protocols := brisk.NewRouter(), new(http.Protocols)
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	server := &brisk.Server{Handler: router, Protocols: protocols, DrainDelay: o.DrainDelay, DrainTimeout: o.DrainTimeout}
	if o.Portable {
		server.ConnState = func(net.Conn, http.ConnState) {}
	}
	collector := metrics.New(server)
	prometheus.MustRegister(collector)
	router.Use(collector.Observe)
	router.Get("/metrics", brisk.FromHTTP(promhttp.Handler()))
	if o.AdminAddr != "" && !prefork.IsChild() {
		go http.ListenAndServe(o.AdminAddr, promhttp.Handler())
	}
	if o.LocalLimit {
		middleware.RateLimit(middleware.RateLimitOptions{Limit: 1})
	}
	p := prefork.New(server)
	p.Workers, p.RecoverThreshold, p.Reuseport, p.PinCPUs = o.Workers, o.RecoverThreshold, !o.OneSocket, o.Pin
	p.HangTimeout, p.StartTimeout, p.CrashWindow = o.HangTimeout, o.StartTimeout, o.CrashWindow
	p.Setup = func(w prefork.Worker) error {
		switch v := version(); {
		case v == "refuses" && w.Index == w.Count-1:
			return errors.New("no database")
		case exists(os.Args[0] + ".down"):
			return errors.New("no database")
		case v == "panics":
			panic("in Setup")
		case v == "stalls":
			log.Print("stalling in Setup")
			time.Sleep(time.Hour)
		}
		if o.Redis != "" {
			w.Store = redisstore.New(redis.NewClient(&redis.Options{Addr: o.Redis, ContextTimeoutEnabled: true}), "")
		}
		addRoutes(router, w)
		addBusyRoutes(router)
		if o.BusyAtStart > 0 {
			computeInBackground(o.BusyAtStart, busyTime)
		}
		return nil
	}
	if o.AlsoRuns && !prefork.IsChild() {
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGUSR1)
		defer stop()
		go p.ListenAndServe(o.Addr)
		server.Addr = "127.0.0.1:0"
		err := server.Run(ctx)
		for range 20 {
			err = cmp.Or(err, server.Shutdown(ctx)) // ctx has ended, but nothing is left to wait for
		}
		return err
	}
	if o.OwnSignals {
		ctx, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM)
		defer stop()
		go p.ListenAndServe(o.Addr)
		<-ctx.Done()
		ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(o.ShutdownTimeout, time.Hour))
		defer cancel()
		err := server.Shutdown(ctx)
		if err != nil && !prefork.IsChild() {
			log.Printf("Shutdown: %v; Close: %v; workers left: %d", err, server.Close(), len(children(os.Getpid())))
		}
		return err
	}
	if o.Cert != "" {
		return p.ListenAndServeTLS(o.Addr, o.Cert, o.Key)
	}
	return p.ListenAndServe(o.Addr)
}

func addRoutes(router *brisk.Router, w prefork.Worker) {
	var cpus unix.CPUSet
	unix.SchedGetaffinity(0, &cpus)
	who := identity{os.Getpid(), w.Index, w.Count, runtime.GOMAXPROCS(0), cpus.Count(), version()}
	router.Get("/who", func(c brisk.Ctx) error { return c.JSON(200, who) })
	router.Get("/ready", middleware.Readiness())
	router.Post("/echo", func(c brisk.Ctx) error {
		_, err := io.Copy(c, c)
		return err
	})
	router.Get("/sleep/{time}", func(c brisk.Ctx) error {
		d, _ := time.ParseDuration(c.Param("time"))
		c.Flush()
		time.Sleep(d)
		_, err := c.WriteString("awake")
		return err
	})
	router.Get("/limited", func(c brisk.Ctx) error { return c.JSON(200, who) },
		middleware.RateLimit(middleware.RateLimitOptions{Limit: 1000, Window: time.Hour, Store: w.Store, Name: "test", FailClosed: true, StoreTimeout: time.Minute}))
	router.Get("/helper", func(c brisk.Ctx) error {
		role, _ := exec.Command("/proc/self/exe", "helper").Output()
		files, _ := exec.Command("ls", "-l", "/proc/self/fd").Output()
		return c.Text(200, fmt.Sprint(string(role), " ", strings.Count(string(files), "socket:")))
	})
	router.Get("/orphan", func(c brisk.Ctx) error { return exec.Command("sh", "-c", "sleep 0.05 &").Run() })
}
