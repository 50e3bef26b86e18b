package brisk_test

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/internal/servertest"
	"github.com/briskhttp/brisk/internal/testkit"
)

// scripted does what its path says, such as /sleep=2/write-by=1/flush, with times in
// units. Then it answers with what went wrong, or "ok".
func scripted(unit time.Duration) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		control, result := http.NewResponseController(w), "ok"
		for step := range strings.SplitSeq(r.URL.Path, "/") {
			var units int
			step, value, _ := strings.Cut(step, "=")
			fmt.Sscan(value, &units)
			deadline := time.Now().Add(time.Duration(units) * unit)
			if value == "never" {
				deadline = time.Time{}
			}
			var err error
			switch step {
			case "sleep":
				time.Sleep(time.Until(deadline))
			case "read-by":
				err = control.SetReadDeadline(deadline)
			case "write-by":
				err = control.SetWriteDeadline(deadline)
			case "read":
				_, err = io.ReadAll(r.Body)
			case "flush":
				err = control.Flush()
			}
			if errors.Is(err, os.ErrDeadlineExceeded) {
				result = "timeout"
			} else if err != nil {
				result = err.Error()
			}
		}
		io.WriteString(w, result)
	}
}

// A timeoutCase is a client's part, and what it sees. Times are in units.
type timeoutCase struct {
	header, read, write, idle int
	// pieces are sent two units apart, the first at 0.
	pieces []string
	want   string
}

const (
	bodyOfTwo = " HTTP/1.1\r\nHost: x\r\nContent-Length: 2\r\n\r\n"
	closing   = " HTTP/1.1\r\nHost: x\r\nConnection: close\r\n\r\n"
)

var timeoutCases = map[string]timeoutCase{
	"a silent client":                          {header: 3, want: "closed at 3"},
	"a silent client, by ReadTimeout":          {read: 3, want: "closed at 3"},
	"a head that trickles in time":             {header: 3, idle: 2, pieces: []string{"GET / HT", servertest.Get("/")[8:]}, want: "ok at 2; closed at 4"},
	"IdleTimeout restarts with each reply":     {idle: 3, pieces: []string{servertest.Get("/"), servertest.Get("/")}, want: "ok at 0; ok at 2; closed at 5"},
	"IdleTimeout starts after the handler":     {idle: 1, pieces: []string{servertest.Get("/sleep=2")}, want: "ok at 2; closed at 3"},
	"ReadTimeout stands in for IdleTimeout":    {read: 3, pieces: []string{servertest.Get("/")}, want: "ok at 0; closed at 3"},
	"ReadTimeout in a body":                    {read: 3, pieces: []string{"POST /read" + bodyOfTwo, "a"}, want: "timeout at 3; closed at 3"},
	"ReadTimeout counts the head's time":       {read: 3, pieces: []string{"POST /read", bodyOfTwo}, want: "timeout at 3; closed at 3"},
	"ReadTimeout restarts with each request":   {read: 3, pieces: []string{servertest.Get("/"), "POST /read" + bodyOfTwo, "ab"}, want: "ok at 0; ok at 4; closed at 7"},
	"ReadTimeout for a pipelined request":      {read: 3, pieces: []string{servertest.Get("/sleep=2") + "POST /read" + bodyOfTwo}, want: "ok at 2; timeout at 5; closed at 5"},
	"ReadTimeout spares a body that has come":  {read: 1, pieces: []string{servertest.Post("/sleep=2/read", "ab")}, want: "ok at 2; closed at 3"},
	"ReadTimeout fails a body that came late":  {read: 1, pieces: []string{"POST /sleep=3/read" + bodyOfTwo, "ab"}, want: "timeout at 3; closed at 3"},
	"a read deadline brought forward":          {read: 9, pieces: []string{"POST /read-by=1/read" + bodyOfTwo}, want: "timeout at 1; closed at 1"},
	"a read deadline removed":                  {read: 1, pieces: []string{"POST /read-by=never/read" + bodyOfTwo, "ab"}, want: "ok at 2; closed at 3"},
	"a read deadline ends with its request":    {idle: 3, pieces: []string{servertest.Get("/read-by=1"), "POST /read" + bodyOfTwo, "ab"}, want: "ok at 0; ok at 4; closed at 7"},
	"WriteTimeout met":                         {write: 2, pieces: []string{"GET /sleep=1" + closing}, want: "ok at 1; closed at 1"},
	"WriteTimeout overrun":                     {write: 1, pieces: []string{servertest.Get("/sleep=2")}, want: "closed at 2"},
	"WriteTimeout overrun after a flush":       {write: 1, pieces: []string{servertest.Get("/flush/sleep=2")}, want: "cut short at 2; closed at 2"},
	"WriteTimeout starts after the head":       {write: 1, pieces: []string{"GET /", closing}, want: "ok at 2; closed at 2"},
	"WriteTimeout counts the body's time":      {write: 1, pieces: []string{"POST /read" + bodyOfTwo, "ab"}, want: "closed at 2"},
	"WriteTimeout restarts with each request":  {write: 1, pieces: []string{servertest.Get("/"), "GET /" + closing}, want: "ok at 0; ok at 2; closed at 2"},
	"WriteTimeout for each pipelined request":  {write: 3, pieces: []string{servertest.Get("/sleep=2") + "GET /sleep=2" + closing}, want: "ok at 2; ok at 4; closed at 4"},
	"a reply before one that overruns":         {write: 1, pieces: []string{servertest.Get("/") + servertest.Get("/sleep=2") + servertest.Get("/")}, want: "ok at 0; closed at 2"},
	"a reply before a deadline in the past":    {write: 9, pieces: []string{servertest.Get("/") + servertest.Get("/write-by=-1") + servertest.Get("/")}, want: "ok at 0; closed at 0"},
	"a reply before a flush that is too late":  {pieces: []string{servertest.Get("/") + servertest.Get("/write-by=-1/flush")}, want: "ok at 0; closed at 0"},
	"a write deadline put off":                 {write: 1, pieces: []string{"GET /write-by=3/sleep=2" + closing}, want: "ok at 2; closed at 2"},
	"a write deadline put off after its end":   {write: 1, pieces: []string{"GET /sleep=2/write-by=1" + closing}, want: "ok at 2; closed at 2"},
	"a write deadline removed":                 {write: 1, pieces: []string{"GET /write-by=never/sleep=2" + closing}, want: "ok at 2; closed at 2"},
	"a write deadline ends with its request":   {pieces: []string{servertest.Get("/write-by=1"), "GET /" + closing}, want: "ok at 0; ok at 2; closed at 2"},
	"a write deadline spares the next in line": {pieces: []string{servertest.Get("/write-by=1") + "GET /sleep=2" + closing}, want: "ok at 0; ok at 2; closed at 2"},
	"a removed deadline returns for the next":  {write: 1, pieces: []string{servertest.Get("/write-by=never") + servertest.Get("/sleep=2")}, want: "ok at 0; closed at 2"},
}

// connecting lets one case connect at a time. The timeouts under test also bound a
// handshake, and dozens of handshakes at once would overrun them on a busy machine.
var connecting sync.Mutex

// connect starts the case's server, and returns a connection and the time of the dial.
// If warm is set, quick pipelined requests come first, after which Brisk holds
// responses for one write.
func (c timeoutCase) connect(t *testing.T, mode servertest.Mode, unit time.Duration, warm bool) (*servertest.RawConn, time.Time) {
	connecting.Lock()
	defer connecting.Unlock()
	ts := mode.Start(t, &brisk.Server{
		Handler: scripted(unit), ReadHeaderTimeout: time.Duration(c.header) * unit, IdleTimeout: time.Duration(c.idle) * unit,
		ReadTimeout: time.Duration(c.read) * unit, WriteTimeout: time.Duration(c.write) * unit,
	})
	began := time.Now()
	conn := ts.Dial()
	conn.SetDeadline(began.Add(20*unit + testkit.Timeout))
	if mode.TLS {
		testkit.Check(t, conn.Conn.(*tls.Conn).Handshake())
	}
	for i := 0; warm && i < 3; i++ {
		conn.Send(servertest.Get("/")+servertest.Get("/")).Expect(200, "ok")
		conn.Expect(200, "ok")
	}
	return conn, began
}

// run runs the case, and returns each event with its time.
func (c timeoutCase) run(t *testing.T, mode servertest.Mode, unit time.Duration, warm bool) (events []string, times []time.Duration) {
	conn, began := c.connect(t, mode, unit, warm)
	for i, piece := range c.pieces {
		defer time.AfterFunc(time.Duration(2*i)*unit, func() { io.WriteString(conn, piece) }).Stop()
	}
	for event := ""; event != "closed" && event != "still open"; {
		event = nextEvent(conn.Reader)
		events, times = append(events, event), append(times, time.Since(began))
	}
	return events, times
}

func nextEvent(r *bufio.Reader) string {
	res, err := http.ReadResponse(r, nil)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return "still open"
	} else if err != nil {
		return "closed"
	}
	body, err := io.ReadAll(res.Body)
	if err != nil {
		return "cut short"
	}
	return string(body)
}

// mayWarm reports whether earlier requests leave the case's result as it is.
func (c timeoutCase) mayWarm() bool {
	return len(c.pieces) > 0 && strings.HasSuffix(c.pieces[0], "\r\n\r\n")
}

func TestTimeoutsFireExactlyAsOnNetHTTP(t *testing.T) {
	var modes []servertest.Mode
	for _, name := range []string{"portable", "portable-tls", "nethttp", "nethttp-tls"} {
		modes = append(modes, servertest.Mode{Name: name, Network: "memory", Portable: true, NetHTTP: name[0] == 'n', TLS: strings.HasSuffix(name, "tls")})
	}
	for name, c := range timeoutCases {
		t.Run(name, func(t *testing.T) {
			servertest.Run(t, modes, func(t *testing.T, mode servertest.Mode) {
				for _, warm := range slices.Compact([]bool{false, c.mayWarm()}) {
					synctest.Test(t, func(t *testing.T) {
						events, times := c.run(t, mode, time.Second, warm)
						for i := range events {
							events[i] += fmt.Sprint(" at ", times[i].Round(100*time.Millisecond).Seconds())
						}
						testkit.Equal(t, fmt.Sprint("warm=", warm), strings.Join(events, "; "), c.want)
						time.Sleep(time.Second) // net/http sleeps before it closes on an unread body
					})
				}
			})
		})
	}
}

// The fast engine needs real sockets, and so the real clock. Its events must be the
// same, none early, and none much later.
func TestTimeoutsFireOnTheFastEngine(t *testing.T) {
	unit := time.Second
	if testing.Short() {
		unit /= 2
	}
	done := make(chan bool)
	modes := []servertest.Mode{servertest.Default, servertest.TLS}
	for name, c := range timeoutCases {
		for _, mode := range modes {
			// Not t.Parallel, which would run only a few at a time.
			go func() {
				done <- t.Run(name+"/"+mode.Name, func(t *testing.T) {
					events, times := c.run(t, mode, unit, c.mayWarm())
					want := strings.Split(c.want, "; ")
					for i, event := range events {
						wantEvent, at, _ := strings.Cut(want[min(i, len(want)-1)], " at ")
						due := time.Duration(at[0]-'0') * unit
						if event != wantEvent || times[i] < due || times[i] > due+3*time.Second {
							t.Fatalf("got %q at %v; want %s, in units of %v", events, times, c.want, unit)
						}
					}
				})
			}()
		}
	}
	for range len(timeoutCases) * len(modes) {
		<-done
	}
}

func TestReadTimeoutStartsAfterTheHandshake(t *testing.T) {
	const pause = 1200 * time.Millisecond
	servertest.Run(t, append(servertest.TLSModes, servertest.Mode{Name: "nethttp", Network: "tcp", TLS: true, NetHTTP: true}), func(t *testing.T, mode servertest.Mode) {
		t.Parallel()
		conn := mode.Start(t, &brisk.Server{Handler: servertest.Pong, ReadTimeout: 2 * time.Second}).Dial()
		time.Sleep(pause)
		testkit.Check(t, conn.Conn.(*tls.Conn).Handshake())
		time.Sleep(pause)
		conn.Send(servertest.Get("/")).Expect(200, "pong")
	})
}
