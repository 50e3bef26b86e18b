// Package brisk is an HTTP server that takes the place of [http.Server].
//
// An existing program changes one line:
//
//	brisk.ListenAndServe(":8080", handler) // was http.ListenAndServe
//
// and its handlers, middleware and contexts work as before, at less CPU for
// each request. A native [Handler] goes further and can answer without
// allocating. It is an [http.Handler] too, so it runs on any Go server.
package brisk

// One request passes through these files, in this order:
//
//	serve.go           accepts the connection and gives it to internal/engine
//	conn.go            takes the requests that have arrived, from internal/pipeline
//	                   (conn_http2.go and internal/http2 for HTTP/2)
//	exchange.go        runs the handler
//	router_serve.go    chooses the route, if the handler is a Router
//	ctx_*.go           are what a native handler calls; bridge_*.go, an http.Handler
//	exchange_reply.go  buffers the reply and hands it back to the pipeline
