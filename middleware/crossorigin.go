package middleware

import (
	"net/http"

	"github.com/briskhttp/brisk"
)

// CrossOriginProtection answers 403 to a request that would change something
// and that a browser sent from another origin, which stops cross-site request
// forgery without tokens. Give it a policy to trust some origins, or nil.
func CrossOriginProtection(policy *http.CrossOriginProtection) brisk.Middleware {
	if policy == nil {
		policy = http.NewCrossOriginProtection()
	}
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			// The policy allows these, and asking it costs an http.Request.
			if method := c.Method(); method != http.MethodGet && method != http.MethodHead {
				_, r := c.HTTP()
				if err := policy.Check(r); err != nil {
					return &brisk.Error{Status: http.StatusForbidden, Message: err.Error()}
				}
			}
			return next(c)
		}
	}
}
