package compat

import (
	"context"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humago"
	"github.com/gin-gonic/gin"
	"github.com/go-chi/chi/v5"
	chiware "github.com/go-chi/chi/v5/middleware"
	"github.com/labstack/echo/v5"
	echoware "github.com/labstack/echo/v5/middleware"

	"github.com/briskhttp/brisk/internal/testkit"
)

type user struct {
	Name string `json:"name" binding:"required" minLength:"2"`
}

const asJSON = "application/json"

func TestGin(t *testing.T) {
	gin.SetMode(gin.ReleaseMode)
	var upload strings.Builder
	form := multipart.NewWriter(&upload)
	part, _ := form.CreateFormFile("file", "a.txt")
	io.WriteString(part, long)
	form.Close()

	compare(t, both, func(serve serveFunc) string {
		app, left := gin.New(), make(chan bool, 1)
		app.Use(gin.RecoveryWithWriter(io.Discard))
		app.GET("/users/:id", func(c *gin.Context) { c.JSON(200, gin.H{"id": c.Param("id"), "q": c.Query("q"), "ip": c.ClientIP()}) })
		app.POST("/users", func(c *gin.Context) {
			if u := (user{}); c.BindJSON(&u) == nil {
				c.JSON(201, u)
			}
		})
		app.POST("/upload", func(c *gin.Context) {
			if file, err := c.FormFile("file"); err == nil {
				c.String(200, "%s has %d", file.Filename, file.Size)
			}
		})
		app.GET("/panic", func(*gin.Context) { panic("oops") })
		app.GET("/events", func(c *gin.Context) {
			left <- c.Stream(func(io.Writer) bool {
				c.SSEvent("tick", "1")
				time.Sleep(time.Millisecond)
				return true
			})
		})
		s := serve(app)
		events := s.send("GET", "/events", "").Body
		first := readUntil(s.T, events, "\n\n")
		events.Close()
		return first + fmt.Sprintln("the stream saw its client leave:", testkit.Receive(s, left, "Stream to end")) +
			s.fetch("GET", "/users/a%20b?q=1", "") + s.fetch("GET", "/users/7/", "") + s.fetch("GET", "/nowhere", "") + s.fetch("GET", "/panic", "") +
			s.fetch("POST", "/users", `{"name":"Ada"}`) + s.fetch("POST", "/users", `{}`) +
			s.fetch("POST", "/upload", upload.String(), "Content-Type: "+form.FormDataContentType())
	}, "event:tick", "leave: true", `{\"id\":\"a b\",\"ip\":\"127.0.0.1\",\"q\":\"1\"}`, " 301 ", " 404 ", " 500 ", " 201 ", " 400 ", "a.txt has 230000")
}

func TestEcho(t *testing.T) {
	compare(t, both, func(serve serveFunc) string {
		app, seen := echo.New(), make(chan bool)
		app.Use(echoware.Recover(), echoware.Gzip(), echoware.BodyLimit(100), echoware.Secure())
		app.GET("/users/:id", func(c *echo.Context) error { return c.String(200, c.Param("id")+" "+c.RealIP()) })
		app.GET("/long", func(c *echo.Context) error { return c.String(200, long) })
		app.POST("/users", func(c *echo.Context) error {
			var u user
			if err := c.Bind(&u); err != nil {
				return err
			}
			return c.JSON(201, u)
		})
		app.GET("/events", func(c *echo.Context) error {
			io.WriteString(c.Response(), "first\n")
			defer func() { <-seen }()
			return http.NewResponseController(c.Response()).Flush()
		})
		s := serve(app)
		first := readUntil(s.T, s.send("GET", "/events", "").Body, "\n")
		close(seen)
		return first + s.fetch("GET", "/users/7", "") + s.fetch("GET", "/long", "") + s.fetch("DELETE", "/users", "") +
			s.fetch("POST", "/users", `{"name":"Ada"}`, "Content-Type: "+asJSON) + s.fetch("POST", "/users", long[:200], "Content-Type: "+asJSON)
	}, "first\n", "7 127.0.0.1", "unzipped=true", "230000 bytes", " 405 ", " 201 ", " 413 ")
}

func TestChi(t *testing.T) {
	compare(t, both, func(serve serveFunc) string {
		r, logged := chi.NewRouter(), make(chan string, 10)
		r.Use(func(next http.Handler) http.Handler {
			return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				wrapped := chiware.NewWrapResponseWriter(w, r.ProtoMajor)
				next.ServeHTTP(wrapped, r)
				logged <- fmt.Sprintln("logged", wrapped.Status(), wrapped.BytesWritten())
			})
		})
		r.Use(chiware.RequestID, chiware.Recoverer, chiware.StripSlashes, chiware.GetHead, chiware.Heartbeat("/up"), chiware.Throttle(5))
		r.Get("/users/{id}", func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, chi.URLParam(r, "id"), " ", chiware.GetReqID(r.Context()))
		})
		r.With(chiware.Compress(5)).Get("/long", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/plain")
			io.WriteString(w, long)
		})
		r.Get("/copy", func(w http.ResponseWriter, _ *http.Request) {
			io.Copy(w, io.LimitReader(strings.NewReader(long), 50_000))
		})
		r.With(chiware.Timeout(10*time.Millisecond)).Get("/slow", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		s, text := serve(r), ""
		for _, line := range []string{"GET /users/7/", "HEAD /users/7", "GET /up", "GET /long", "GET /copy", "GET /slow", "PUT /long"} {
			method, path, _ := strings.Cut(line, " ")
			text += s.fetch(method, path, "", "X-Request-Id: id1") + testkit.Receive(s, logged, "the log")
		}
		return text
	}, "7 id1", "logged 200 5", "unzipped=true", "50000 bytes", " 504 ", " 405 ")
}

func TestHuma(t *testing.T) {
	compare(t, both, func(serve serveFunc) string {
		mux := http.NewServeMux()
		config := huma.DefaultConfig("Users", "1.0")
		config.CreateHooks = nil // they put the server's port in the body
		type response struct{ Body user }
		huma.Put(humago.New(mux, config), "/users/{id}", func(_ context.Context, in *struct {
			ID   string `path:"id"`
			Body user
		}) (*response, error) {
			return &response{user{in.ID + in.Body.Name}}, nil
		})
		s := serve(mux)
		spec, err := io.ReadAll(s.send("GET", "/openapi.json", "").Body)
		testkit.Check(s, err)
		return string(spec) + s.fetch("PUT", "/users/7", `{"name":"Ada"}`, "Content-Type: "+asJSON) + s.fetch("PUT", "/users/7", `{"name":"A"}`, "Content-Type: "+asJSON)
	}, `"/users/{id}"`, `{\"name\":\"7Ada\"}`, " 422 ", "expected length")
}
