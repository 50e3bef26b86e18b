package main

import (
	"errors"
	"io"
	"net/http"
	"strconv"
	"strings"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/lab/internal/soak"
)

const (
	onPurpose = "as the client asked"
	octets    = "application/octet-stream"
	pieces    = 8 // of a streamed reply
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
	switch soak.Action(c.Param("action")) {
	case soak.Fill:
		return c.Text(http.StatusOK, strings.Repeat(token, count))
	case soak.Stream:
		return stream(c, c.Flush, token, count)
	case soak.Limited:
		c.SetBodyLimit(soak.MaxBody)
		fallthrough
	case soak.Echo:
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
	token := r.Header.Get(soak.TokenField)
	count, _ := strconv.Atoi(r.URL.Query().Get("n")) // none is zero
	w.Header().Set(soak.TokenField, token)
	switch soak.Action(r.PathValue("action")) {
	case soak.Fill:
		io.WriteString(w, strings.Repeat(token, count))
	case soak.Stream:
		stream(w, http.NewResponseController(w).Flush, token, count) // a failure means that the client has gone
	case soak.Limited:
		r.Body = http.MaxBytesReader(w, r.Body, soak.MaxBody)
		fallthrough
	case soak.Echo:
		body, err := io.ReadAll(r.Body)
		if _, tooLong := errors.AsType[*http.MaxBytesError](err); tooLong {
			w.WriteHeader(http.StatusRequestEntityTooLarge)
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
