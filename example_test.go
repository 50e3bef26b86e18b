package brisk_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"time"

	"github.com/briskhttp/brisk"
	"github.com/briskhttp/brisk/middleware"
)

func ExampleListenAndServe() {
	handler := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprintln(w, "hello") })
	log.Fatal(brisk.ListenAndServe(":8080", handler)) // was http.ListenAndServe
}

func ExampleServer_Run() {
	router := brisk.NewRouter()
	router.Get("/hello/{name}", func(c brisk.Ctx) error {
		return c.Text(http.StatusOK, "Hello, "+c.Param("name"))
	})

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	server := &brisk.Server{Addr: ":8080", Handler: router}
	if err := server.Run(ctx); err != nil {
		log.Fatal(err)
	}
}

// show prints the response to a request.
func show(h http.Handler, method, target, body string) {
	w, r := httptest.NewRecorder(), httptest.NewRequest(method, target, strings.NewReader(body))
	r.Header.Set("Content-Type", "application/json")
	h.ServeHTTP(w, r)
	fmt.Println(w.Code, strings.TrimSpace(w.Body.String()))
}

func ExampleError() {
	find := brisk.Handler(func(c brisk.Ctx) error {
		return &brisk.Error{Status: http.StatusNotFound, Message: "there is no such note"}
	})
	show(find, "GET", "/", "")
	// Output: 404 {"title":"Not Found","status":404,"detail":"there is no such note"}
}

func ExampleCtx_Bind() {
	type Search struct {
		Shop  int64    `path:"shop"`
		Page  int64    `query:"page"`
		Words string   `json:"words"`
		Tags  []string `json:"tags"`
	}
	router := brisk.NewRouter()
	router.Post("/shops/{shop}/search", func(c brisk.Ctx) error {
		search := Search{Page: 1} // a field that the request does not mention keeps its value
		if err := c.Bind(&search); err != nil {
			return err
		}
		return c.Text(http.StatusOK, fmt.Sprintf("%+v", search))
	})
	show(router, "POST", "/shops/7/search", `{"words": "tent", "tags": ["light"]}`)
	show(router, "POST", "/shops/7/search?page=two", "")
	// Output:
	// 200 {Shop:7 Page:1 Words:tent Tags:[light]}
	// 400 {"title":"Bad Request","status":400,"detail":"page: must be a whole number","fields":{"page":"must be a whole number"}}
}

func ExampleMiddleware() {
	report := func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			err := next(c)
			c.Fail(err)
			fmt.Println(c.Method(), c.Path(), "got", c.Status())
			return err
		}
	}
	router := brisk.NewRouter()
	router.Use(report)
	router.Group("/notes").Get("/{id}", func(c brisk.Ctx) error { return c.Text(http.StatusOK, "note "+c.Param("id")) })
	show(router, "GET", "/notes/1", "")
	show(router, "PUT", "/notes/1", "")
	// Output:
	// GET /notes/1 got 200
	// 200 note 1
	// PUT /notes/1 got 405
	// 405 {"title":"Method Not Allowed","status":405}
}

func ExampleRouter() {
	router, auth, small := brisk.NewRouter(), middleware.BearerAuth(middleware.Tokens(map[string]string{"ada": "secret"})), middleware.BodyLimit(1<<20)
	list := func(c brisk.Ctx) error { return c.JSON(http.StatusOK, []string{"a note"}) }
	update := func(c brisk.Ctx) error { return c.Text(http.StatusOK, "saved "+c.Param("id")) }

	router.Use(middleware.ETag())                // all routes, and 404s, 405s and preflights
	notes := router.Group("/notes", auth)        // a prefix, middleware, or both
	notes.Get("", list)                          // GET /notes
	notes.Put("/{id}", update, small)            // middleware for one route
	router.Mount("/debug", http.DefaultServeMux) // any http.Handler; it sees the whole path

	show(router, "GET", "/notes", "")
	// Output: 401 {"title":"Unauthorized","status":401,"detail":"the request needs the header Authorization: Bearer"}
}

func ExampleCtx_Parts() {
	storage := io.Discard
	brisk.NewRouter().Post("/uploads", func(c brisk.Ctx) error {
		c.SetBodyLimit(1 << 30)            // the whole form; 413 past it
		c.SetBodyTimeout(30 * time.Second) // without a byte; 408 past it
		for part, err := range c.Parts() {
			if err != nil {
				return err
			}
			if _, err := io.Copy(storage, part); err != nil {
				return err
			}
		}
		return c.Text(http.StatusCreated, "stored")
	})
}
