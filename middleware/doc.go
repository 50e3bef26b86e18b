// Package middleware holds native middleware for what most services need. It
// uses only Brisk's public API, so each file is also a pattern for your own.
//
// A good order, outermost first:
//
//	router.Use(
//		middleware.AccessLog(nil),
//		middleware.RequestID(),
//		middleware.SecurityHeaders(nil),
//		middleware.CORS(middleware.CORSOptions{Origins: []string{"https://app.example.com"}}),
//		middleware.RateLimit(middleware.RateLimitOptions{Limit: 1000}),
//		middleware.Cache(middleware.CacheOptions{}),
//		middleware.Compress(middleware.CompressOptions{}),
//	)
package middleware
