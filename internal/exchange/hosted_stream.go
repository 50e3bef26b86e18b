package exchange

import (
	"bufio"
	"context"
	"crypto/tls"
	"io"
	"maps"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/briskhttp/brisk/internal/message"
)

// A hostedStream is the Conn and the message.Stream of a native handler that was
// called as an http.Handler: it passes everything to the host's writer and request. The
// exchange uses the host's header map as its own, so the host sends any
// trailers that are left there.
type hostedStream struct {
	w       http.ResponseWriter
	control http.ResponseController
	request *http.Request
	body    io.Reader
	encoded bool // middleware is compressing what w is given
	duplex  bool
	reading sync.Mutex
}

func (s *hostedStream) BaseContext() context.Context { return s.request.Context() }
func (s *hostedStream) RemoteAddr() string           { return s.request.RemoteAddr }
func (s *hostedStream) TLS() *tls.ConnectionState    { return s.request.TLS }

func (s *hostedStream) LocalAddr() net.Addr {
	addr, _ := s.request.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return addr
}

// The host adds the Date, and knows of a hijack already.
func (s *hostedStream) Date() string { return "" }
func (s *hostedStream) Hijacked()    {}

func (s *hostedStream) Read(p []byte) (int, error) {
	s.reading.Lock()
	defer s.reading.Unlock()
	return s.body.Read(p)
}

func (s *hostedStream) CloseRead() bool {
	if s.reading.TryLock() {
		s.reading.Unlock()
	} else {
		s.control.SetReadDeadline(pastDeadline)
	}
	return false
}

func (s *hostedStream) Arrived() bool { return s.body == http.NoBody }

func (s *hostedStream) Trailer() http.Header { return s.request.Trailer }

func (s *hostedStream) Inform(status int, _ []message.Pair) error {
	s.w.WriteHeader(status)
	return nil
}

// writeHeader makes the host's headers equal to res's, which may be a snapshot
// of an earlier state, for as long as WriteHeader takes.
func (s *hostedStream) writeHeader(res *message.Response, trailers []message.Pair) {
	header, announced := s.w.Header(), http.Header{}
	for _, list := range header["Trailer"] {
		for name := range message.Elements(list) {
			announced[http.CanonicalHeaderKey(name)] = header.Values(name)
		}
	}
	maps.DeleteFunc(header, func(name string, values []string) bool {
		return len(values) > 0 && !strings.HasPrefix(name, http.TrailerPrefix)
	})
	for _, f := range res.Fields {
		header.Add(f.Name, message.CleanValue(f.Value))
	}
	if res.ContentType != "" {
		header.Set("Content-Type", message.CleanValue(res.ContentType))
	}
	if res.Length >= 0 && !s.encoded {
		header.Set("Content-Length", strconv.FormatInt(res.Length, 10))
	}
	s.addTrailers(trailers)
	s.duplex = res.Duplex && s.control.EnableFullDuplex() == nil
	s.w.WriteHeader(res.Status)
	maps.Copy(header, announced)
}

func (s *hostedStream) addTrailers(trailers []message.Pair) {
	for _, f := range trailers {
		name := http.TrailerPrefix + http.CanonicalHeaderKey(f.Name)
		s.w.Header()[name] = append(s.w.Header()[name], message.CleanValue(f.Value))
	}
}

func (s *hostedStream) write(p []byte) (err error) {
	if len(p) > 0 {
		_, err = s.w.Write(p)
	}
	return err
}

func (s *hostedStream) Send(res *message.Response, first, second []byte) error {
	if res != nil {
		s.writeHeader(res, nil)
	}
	if err := s.write(first); err != nil {
		return err
	}
	if len(second) > 0 {
		return s.write(second) // the buffer overflowed; nobody asked for a flush
	}
	return s.control.Flush()
}

func (s *hostedStream) Finish(res *message.Response, body []byte, trailers []message.Pair) {
	if res != nil {
		res.Duplex = false
		s.writeHeader(res, trailers)
	} else {
		s.addTrailers(trailers)
	}
	s.write(body)
	// net/http panics if it is left to reach the end of a full-duplex body itself.
	if s.duplex && s.request.ProtoMajor == 1 && s.body != http.NoBody && s.reading.TryLock() {
		defer s.reading.Unlock()
		s.control.Flush()
		s.request.Body.Close()
	}
}

// Abort leaves the breaking off to Handler.ServeHTTP.
func (s *hostedStream) Abort() {}

// NotifyHangup is never called: the context is the host's.
func (s *hostedStream) NotifyHangup(func()) {}

func (s *hostedStream) Hijack() (net.Conn, *bufio.ReadWriter, error) { return s.control.Hijack() }

func (s *hostedStream) SetReadDeadline(t time.Time) error { return s.control.SetReadDeadline(t) }

func (s *hostedStream) SetWriteDeadline(t time.Time) error { return s.control.SetWriteDeadline(t) }
