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
