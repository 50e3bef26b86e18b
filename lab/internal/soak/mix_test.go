package soak

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"
	"time"
)

// serve starts net/http with every protocol, and a handler that is given the
// request's token and the body of the right response.
func serve(t *testing.T, response func(w http.ResponseWriter, token, body string)) Service {
	start := func(secure bool) string {
		s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Has(DeadlineParam) {
				http.NewResponseController(w).SetReadDeadline(time.Now()) // the body may never end
			}
			io.Copy(io.Discard, r.Body)
			token := r.Header.Get(TokenField)
			n, _ := strconv.Atoi(r.URL.Query().Get("n"))
			w.Header().Set(TokenField, token)
			response(w, token, strings.Repeat(token, n))
		}))
		t.Cleanup(s.Close)
		s.Config.ErrorLog, s.Config.Protocols = log.New(io.Discard, "", 0), new(http.Protocols)
		s.Config.Protocols.SetHTTP1(true)
		s.Config.Protocols.SetHTTP2(true)
		s.Config.Protocols.SetUnencryptedHTTP2(true)
		s.EnableHTTP2 = secure
		if secure {
			s.StartTLS()
		} else {
			s.Start()
		}
		return s.Listener.Addr().String()
	}
	return Service{Clear: start(false), TLS: start(true)}
}

func TestWellBehavedClientsNoticeAWrongServer(t *testing.T) {
	const other = "<ffff-fffffffff>"
	for name, test := range map[string]struct {
		response                  func(w http.ResponseWriter, token, body string)
		sessions, crossed, failed int64
	}{
		"right": {sessions: 1, response: func(w http.ResponseWriter, _, body string) { io.WriteString(w, body) }},
		"another's head": {crossed: 1, response: func(w http.ResponseWriter, _, body string) {
			w.Header().Set(TokenField, other)
			io.WriteString(w, body)
		}},
		"another's bytes at the end": {crossed: 1, response: func(w http.ResponseWriter, token, body string) {
			io.WriteString(w, strings.TrimSuffix(body, token)+other)
		}},
		"short":   {failed: 1, response: func(w http.ResponseWriter, _, body string) { io.WriteString(w, body[:len(body)-1]) }},
		"refused": {failed: 1, response: func(w http.ResponseWriter, _, _ string) { w.WriteHeader(http.StatusServiceUnavailable) }},
		"dropped": {failed: 1, response: func(http.ResponseWriter, string, string) { panic(http.ErrAbortHandler) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			for _, c := range Mix(t.Context(), 1, 0, serve(t, test.response)) {
				if !c.Rude && (c.Sessions != test.sessions || c.Crossed != test.crossed || c.Failed != test.failed) {
					t.Errorf("%+v", c)
				}
			}
		})
	}
}

func TestRudeClientsNoticeAServerThatRefusesNothing(t *testing.T) {
	for _, c := range Mix(t.Context(), 1, 0, serve(t, func(w http.ResponseWriter, _, body string) { io.WriteString(w, body) })) {
		if (strings.HasPrefix(c.Kind, "oversized") || strings.HasSuffix(c.Kind, "deadline") || c.Kind == "panic") && c.Failed != 1 {
			t.Errorf("%+v", c)
		}
	}
}

func TestADeadlineMustFireOnTime(t *testing.T) {
	for _, test := range []struct {
		due  time.Duration
		want string
	}{{time.Hour, "before its deadline"}, {0, "<nil>"}, {-2 * lateness, "after its deadline"}} {
		c := newClient(0, 0, http1Clear)
		up, down := c.stalledUpload(), c.endlessDownload()
		up.due, down.due = time.Now().Add(test.due), time.Now().Add(test.due)
		for _, err := range []error{up.check(http.StatusRequestTimeout, up.token, nil, nil), down.check(0, "", nil, io.EOF)} {
			if !strings.Contains(fmt.Sprint(err), test.want) {
				t.Errorf("due in %v: %v", test.due, err)
			}
		}
	}
}

func TestDimensionsNoticeAWrongServer(t *testing.T) {
	s := serve(t, func(http.ResponseWriter, string, string) {})
	for _, d := range Dimensions {
		if d.Load(t.Context(), s, 2) == nil {
			t.Errorf("%s took an empty reply", d.Name)
		}
	}
}
