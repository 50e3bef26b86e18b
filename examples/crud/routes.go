package main

import (
	"log/slog"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/middleware"
)

const (
	maxNoteBytes   = 64 << 10
	maxUploadBytes = 1 << 20 // the whole form, not only its file
)

func newRouter(token string, logger *slog.Logger) *brisk.Router {
	h := &handlers{store: new(store)}

	router := brisk.NewRouter()
	router.SetValidator(newValidator())
	router.Use(middleware.AccessLog(middleware.AccessLogOptions{Logger: logger}), middleware.RequestID(middleware.RequestIDOptions{}))

	// A load balancer has no token, so the probe is outside the group.
	router.Get("/readyz", middleware.Readiness())

	private := router.Group("", middleware.BearerAuth(middleware.Tokens(map[string]string{"owner": token})))
	private.Get("/events", h.events)

	notes := private.Group("/notes", middleware.BodyLimit(maxNoteBytes))
	notes.Get("", h.list)
	notes.Post("", h.create)
	notes.Get("/{id}", h.get)
	notes.Put("/{id}", h.update)
	notes.Delete("/{id}", h.delete)

	// A route cannot raise its group's limit, so uploads have their own group.
	files := private.Group("/notes/{id}/attachment", middleware.BodyLimit(maxUploadBytes))
	files.Put("", h.upload)
	files.Get("", h.download)

	return router
}
