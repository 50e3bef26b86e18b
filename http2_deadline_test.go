package brisk_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

func TestHTTP2DeadlinesFireExactlyAsOnNetHTTP(t *testing.T) {
	const s = time.Second
	in := func(d time.Duration) time.Time { return time.Now().Add(d) }
	read := func(w http.ResponseWriter, r *http.Request) {
		_, err := io.ReadAll(r.Body)
		fmt.Fprint(w, "timeout=", errors.Is(err, os.ErrDeadlineExceeded))
	}
	nap := func(w http.ResponseWriter, d time.Duration) {
		time.Sleep(d)
		io.WriteString(w, "awake")
	}
	type control = *http.ResponseController
	for name, test := range map[string]struct {
		read, write time.Duration
		handler     func(http.ResponseWriter, *http.Request, control)
		want        string
	}{
		"ReadTimeout": {read: 3 * s, want: "1 data timeout=true at 3s; 3 data timeout=true at 4s",
			handler: func(w http.ResponseWriter, r *http.Request, _ control) { read(w, r) }},
		"ReadTimeout, read late": {read: 3 * s, want: "1 data timeout=true at 5s; 3 data timeout=true at 6s",
			handler: func(w http.ResponseWriter, r *http.Request, _ control) { time.Sleep(5 * s); read(w, r) }},
		"read deadline brought forward": {read: 9 * s, want: "1 data timeout=true at 2s; 3 data timeout=true at 3s",
			handler: func(w http.ResponseWriter, r *http.Request, c control) { c.SetReadDeadline(in(2 * s)); read(w, r) }},
		"read deadline put off": {read: 2 * s, want: "1 data timeout=true at 5s; 3 data timeout=true at 6s",
			handler: func(w http.ResponseWriter, r *http.Request, c control) { c.SetReadDeadline(in(5 * s)); read(w, r) }},
		"read deadline put off too late": {read: 2 * s, want: "1 data timeout=true at 3s; 3 data timeout=true at 4s",
			handler: func(w http.ResponseWriter, r *http.Request, c control) {
				time.Sleep(3 * s)
				c.SetReadDeadline(in(5 * s))
				read(w, r)
			}},
		"read deadline in the past": {want: "1 data timeout=true at 0s; 3 data timeout=true at 1s",
			handler: func(w http.ResponseWriter, r *http.Request, c control) { c.SetReadDeadline(in(-s)); read(w, r) }},
		"WriteTimeout, with nothing written": {write: 3 * s, want: "1 reset INTERNAL_ERROR at 3s; 3 reset INTERNAL_ERROR at 4s",
			handler: func(w http.ResponseWriter, _ *http.Request, _ control) { nap(w, 6*s) }},
		"WriteTimeout, met": {write: 3 * s, want: "1 data awake at 2s; 3 data awake at 3s",
			handler: func(w http.ResponseWriter, _ *http.Request, _ control) { nap(w, 2*s) }},
		"WriteTimeout out of reach": {write: 1<<63 - 1, want: "1 data awake at 2s; 3 data awake at 3s",
			handler: func(w http.ResponseWriter, _ *http.Request, _ control) { nap(w, 2*s) }},
		"write deadline": {want: "1 reset INTERNAL_ERROR at 2s; 3 reset INTERNAL_ERROR at 3s",
			handler: func(w http.ResponseWriter, _ *http.Request, c control) { c.SetWriteDeadline(in(2 * s)); nap(w, 6*s) }},
		"write deadline put off": {write: 2 * s, want: "1 reset INTERNAL_ERROR at 4s; 3 reset INTERNAL_ERROR at 5s",
			handler: func(w http.ResponseWriter, _ *http.Request, c control) { c.SetWriteDeadline(in(4 * s)); nap(w, 6*s) }},
		"write deadline removed": {write: 2 * s, want: "1 data awake at 6s; 3 data awake at 7s",
			handler: func(w http.ResponseWriter, _ *http.Request, c control) { c.SetWriteDeadline(time.Time{}); nap(w, 6*s) }},
		"write deadline in the past": {want: "1 reset INTERNAL_ERROR at 0s; 3 reset INTERNAL_ERROR at 1s",
			handler: func(w http.ResponseWriter, _ *http.Request, c control) { c.SetWriteDeadline(in(-s)); nap(w, s) }},
	} {
		t.Run(name, func(t *testing.T) {
			servertest.Run(t, []servertest.Mode{servertest.H2CMemory, servertest.H2CMemory.OnNetHTTP()}, func(t *testing.T, mode servertest.Mode) {
				if mode.NetHTTP && test.write > time.Hour {
					return // its deadline overflows the fake clock
				}
				synctest.Test(t, func(t *testing.T) {
					h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { test.handler(w, r, http.NewResponseController(w)) })
					f := mode.Start(t, &brisk.Server{Handler: h, ReadTimeout: test.read, WriteTimeout: test.write}).DialHTTP2()
					f.Sync()
					time.Sleep(s / 2)
					began := time.Now()
					f.Open(1, "/", false)
					time.AfterFunc(s, func() { f.Open(3, "/", false) })
					testkit.Equal(t, "events", f.Timeline(began, 20*s), test.want)
				})
			})
		})
	}
}
