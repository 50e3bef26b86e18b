package main

import (
	"io"
	"net/http"

	"github.com/briskhttp/brisk"
)

// The store reports only whether it found something, so it knows no HTTP.
var (
	errNoNote       = &brisk.Error{Status: http.StatusNotFound, Message: "there is no such note"}
	errNoAttachment = &brisk.Error{Status: http.StatusNotFound, Message: "the note has no attachment"}
)

type handlers struct {
	store *store
}

func (h *handlers) list(c brisk.Ctx) error {
	query := struct {
		Tag   string `query:"tag" json:"tag"`
		Limit int    `query:"limit" json:"limit" validate:"min=1,max=100"`
	}{Limit: 20}
	if err := c.Bind(&query); err != nil {
		return err
	}
	return c.JSON(http.StatusOK, h.store.list(query.Tag, query.Limit))
}

func (h *handlers) create(c brisk.Ctx) error {
	var d draft
	if err := c.Bind(&d); err != nil {
		return err
	}
	n := h.store.create(d)
	c.SetHeader("Location", "/notes/"+n.ID)
	return c.JSON(http.StatusCreated, n)
}

func (h *handlers) get(c brisk.Ctx) error {
	n, ok := h.store.get(c.Param("id"))
	if !ok {
		return errNoNote
	}
	return c.JSON(http.StatusOK, n)
}

func (h *handlers) update(c brisk.Ctx) error {
	var d draft
	if err := c.Bind(&d); err != nil {
		return err
	}
	n, ok := h.store.update(c.Param("id"), func(n *note) { n.draft = d })
	if !ok {
		return errNoNote
	}
	return c.JSON(http.StatusOK, n)
}

func (h *handlers) delete(c brisk.Ctx) error {
	if !h.store.delete(c.Param("id")) {
		return errNoNote
	}
	c.SetStatus(http.StatusNoContent)
	return nil
}

func (h *handlers) upload(c brisk.Ctx) error {
	// Looking first saves reading a file that has nowhere to go.
	if _, ok := h.store.get(c.Param("id")); !ok {
		return errNoNote
	}
	for part, err := range c.Parts() {
		if err != nil {
			return err
		}
		if part.Name != "file" || part.FileName == "" {
			continue
		}
		// The part comes straight from the connection. A store on disk would
		// io.Copy it, and never hold the whole file.
		data, err := io.ReadAll(part)
		if err != nil {
			return err
		}
		file := &attachment{Name: part.FileName, Size: len(data), data: data}
		n, ok := h.store.update(c.Param("id"), func(n *note) { n.Attachment = file })
		if !ok {
			return errNoNote
		}
		return c.JSON(http.StatusOK, n)
	}
	return invalid(map[string]string{"file": "is required"})
}

func (h *handlers) download(c brisk.Ctx) error {
	n, ok := h.store.get(c.Param("id"))
	if !ok {
		return errNoNote
	}
	if n.Attachment == nil {
		return errNoAttachment
	}
	c.Attachment(n.Attachment.Name)
	// The uploader's type is not repeated, so no upload can become a page.
	return c.Bytes(http.StatusOK, "application/octet-stream", n.Attachment.data)
}

func (h *handlers) events(c brisk.Ctx) error {
	events, unsubscribe := h.store.changes.subscribe()
	defer unsubscribe()
	return c.Events(events, 0)
}
