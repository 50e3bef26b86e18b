package main

import (
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/lab/internal/burn"
	"github.com/briskhttp/brisk/lab/internal/soak"
)

const (
	onPurpose = "as the client asked"
	octets    = "application/octet-stream"
	pieces    = 8 // of a streamed response
)

// routes serves the actions that package soak describes: natively below
// prefix, and with a net/http handler below /std.
func routes(prefix string) *brisk.Router {
	r := brisk.NewRouter()
	r.Handle(prefix+"/{action}", native)
	mux := http.NewServeMux()
	mux.HandleFunc("/std/{action}", standard)
	r.Mount("/std", mux)
	return r
}

func native(c brisk.Ctx) error {
	token := c.Header(soak.TokenField)
	count, _ := strconv.Atoi(c.Query("n")) // none is zero
	c.SetHeader(soak.TokenField, token)
	compute(c.Query(soak.StepsParam))
	deadline, _ := time.ParseDuration(c.Query(soak.DeadlineParam)) // none is zero
	switch soak.Action(c.Param("action")) {
	case soak.Fill:
		return c.Text(http.StatusOK, strings.Repeat(token, count))
	case soak.Stream:
		return stream(c, c.Flush, token, count)
	case soak.Drip:
		w, _ := c.HTTP()
		drip(w, deadline, token, count)
		return nil
	case soak.Limited:
		c.SetBodyLimit(soak.MaxBody)
		fallthrough
	case soak.Echo:
		c.SetBodyTimeout(deadline)
		body, err := c.Body()
		if err != nil {
			return err
		}
		return c.Bytes(http.StatusOK, octets, body)
	case soak.Count:
		n, err := io.Copy(io.Discard, c)
		if err != nil {
			return err
		}
		return c.Text(http.StatusOK, strconv.FormatInt(n, 10))
	case soak.Crash:
		panic(onPurpose)
	}
	return &brisk.Error{Status: http.StatusNotFound}
}

func standard(w http.ResponseWriter, r *http.Request) {
	token, query := r.Header.Get(soak.TokenField), r.URL.Query()
	count, _ := strconv.Atoi(query.Get("n")) // none is zero
	w.Header().Set(soak.TokenField, token)
	compute(query.Get(soak.StepsParam))
	deadline, _ := time.ParseDuration(query.Get(soak.DeadlineParam)) // none is zero
	switch soak.Action(r.PathValue("action")) {
	case soak.Fill:
		io.WriteString(w, strings.Repeat(token, count))
	case soak.Stream:
		stream(w, http.NewResponseController(w).Flush, token, count) // a failure means that the client has gone
	case soak.Drip:
		drip(w, deadline, token, count)
	case soak.Limited:
		r.Body = http.MaxBytesReader(w, r.Body, soak.MaxBody)
		fallthrough
	case soak.Echo:
		setDeadline(http.NewResponseController(w).SetReadDeadline, deadline)
		body, err := io.ReadAll(r.Body)
		if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
		} else if errors.Is(err, os.ErrDeadlineExceeded) {
			w.WriteHeader(http.StatusRequestTimeout)
		} else if err != nil {
			w.WriteHeader(http.StatusBadRequest)
		} else {
			w.Write(body)
		}
	case soak.Crash:
		panic(onPurpose)
	default:
		http.NotFound(w, r)
	}
}

func compute(steps string) {
	n, _ := strconv.ParseInt(steps, 10, 64) // none is zero
	burn.Run(n)
}

// setDeadline leaves the server's own in force if d is zero.
func setDeadline(set func(time.Time) error, d time.Duration) {
	if d != 0 {
		set(time.Now().Add(d)) // the client notices if it has no effect
	}
}

// drip returns as if all were well when a write fails, so that it is the server
// that must keep the client from taking the response for a whole one.
func drip(w http.ResponseWriter, deadline time.Duration, token string, count int) {
	control := http.NewResponseController(w)
	setDeadline(control.SetWriteDeadline, deadline)
	for range count {
		io.WriteString(w, token) // Flush has any error
		if err := control.Flush(); err != nil {
			return
		}
		time.Sleep(soak.DripPause)
	}
}

func stream(w io.Writer, flush func() error, token string, count int) error {
	for step := count/pieces + 1; count > 0; count -= step {
		if _, err := io.WriteString(w, strings.Repeat(token, min(step, count))); err != nil {
			return err
		}
		if err := flush(); err != nil {
			return err
		}
	}
	return nil
}
