// Package brisk is an HTTP server that takes the place of [http.Server].
//
// An existing program changes one line:
//
//	brisk.ListenAndServe(":8080", handler) // was http.ListenAndServe
//
// and its handlers, middleware and contexts work as before, at less CPU for
// each request. A native [Handler] goes further and can answer without
// allocating. It is an [http.Handler] too, so it runs on any Go server.
//
//	router := brisk.NewRouter()
//	router.Get("/hello/{name}", func(c brisk.Ctx) error {
//		return c.Text(200, c.Param("name"))
//	})
//	brisk.ListenAndServe(":8080", router)
package brisk

// One request passes through these files, in this order:
//
//	serve.go           has internal/engine accept the connection, which is a conn.go
//	conn_http1.go      takes the requests that have arrived, from internal/pipeline
//	                   (conn_http2.go and internal/http2 for HTTP/2)
//	exchange.go        runs the handler
//	router_serve.go    chooses the route, if the handler is a Router
//	ctx_*.go           are what a native handler calls; bridge_*.go, an http.Handler
//	ctx_fail.go        turns an error into a reply
//	exchange_reply.go  buffers the reply and hands it back to the pipeline
