// Package middleware holds native middleware for what most services need. It
// uses only Brisk's public API, so each file is also a pattern for your own.
//
// A good order, outermost first:
//
//	router.Use(
//		middleware.TrustProxies("10.0.0.0/8"), // only behind a proxy
//		middleware.AccessLog(middleware.AccessLogOptions{}),
//		middleware.RequestID(middleware.RequestIDOptions{}),
//		middleware.SecurityHeaders(nil),
//		middleware.CORS(middleware.CORSOptions{Origins: []string{"https://app.example.com"}}),
//		middleware.RateLimit(middleware.RateLimitOptions{Limit: 1000}),
//		middleware.Compress(middleware.CompressOptions{}),
//	)
//	api := router.Group("/api", authentication, middleware.Cache(middleware.CacheOptions{}))
package middleware
