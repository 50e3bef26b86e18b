package brisk_test

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/net/http2"

	"github.com/briskhttp/brisk"
)

// timeline describes when each stream's body and reset arrive, up to the end of
// the connection or of the wait.
func (f *framer) timeline(began time.Time, wait time.Duration) string {
	f.SetDeadline(began.Add(wait))
	var events []string
	for event := f.next(); event != "timeout" && event != "closed"; event = f.next() {
		if strings.Contains(event, " data ") && !strings.HasSuffix(event, " data ") || strings.Contains(event, "reset INTERNAL") {
			events = append(events, fmt.Sprint(event, " at ", time.Since(began)))
		}
	}
	slices.Sort(events)
	return strings.Join(events, "; ")
}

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
			on(t, []kind{fakeClockHTTP2, http2Oracle(fakeClockHTTP2)}, func(t *testing.T, k kind) {
				if k.netHTTP && test.write > time.Hour {
					return // its deadline overflows the fake clock
				}
				synctest.Test(t, func(t *testing.T) {
					h := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { test.handler(w, r, http.NewResponseController(w)) })
					f := k.start(t, &brisk.Server{Handler: h, ReadTimeout: test.read, WriteTimeout: test.write}).dial2()
					f.sync()
					time.Sleep(s / 2)
					began := time.Now()
					f.open(1, "/", false)
					time.AfterFunc(s, func() { f.open(3, "/", false) })
					equal(t, "events", f.timeline(began, 20*s), test.want)
				})
			})
		})
	}
}

func TestHTTP2IdleTimeoutRunsFromTheLastStream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		h := http.HandlerFunc(func(http.ResponseWriter, *http.Request) { time.Sleep(3 * time.Second) })
		f := fakeClockHTTP2.start(t, &brisk.Server{Handler: h, IdleTimeout: 2 * time.Second, WriteTimeout: time.Minute}).dial2()
		began := time.Now()
		f.open(1, "/", true)
		f.await("goaway NO_ERROR")
		equal(t, "the time of the GOAWAY", time.Since(began), 5*time.Second)
	})
}

func TestHTTP2SocketThatIsNotReadTimesOut(t *testing.T) {
	for set, timeout := range map[time.Duration]time.Duration{0: 15 * time.Minute, 8 * time.Second: 8 * time.Second} {
		synctest.Test(t, func(t *testing.T) {
			s := newStage(t)
			server := &brisk.Server{Handler: s, IdleTimeout: -1, HTTP2: &http.HTTP2Config{WriteByteTimeout: set}}
			f := fakeClockHTTP2.start(t, server).dial2(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 1 << 30})
			f.SetDeadline(time.Time{})
			f.WriteWindowUpdate(0, 1<<30)
			f.sync()
			time.Sleep(3 * timeout) // with nothing to write, nothing times out
			f.open(1, "/flood", true)
			for range 4 {
				time.Sleep(timeout * 9 / 10)
				for range 40 {
					f.await("1 data")
				}
			}
			stopped := time.Now()
			<-s.ended
			if waited := time.Since(stopped); waited < timeout || waited > timeout+timeout/15 {
				t.Errorf("a timeout of %v took %v", timeout, waited)
			}
		})
	}
}
