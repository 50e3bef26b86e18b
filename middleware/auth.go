package middleware

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"

	"github.com/briskhttp/brisk"
)

type userKey struct{}

// User returns who [BasicAuth] or [BearerAuth] found a request to be from, or "".
func User(ctx context.Context) string {
	user, _ := ctx.Value(userKey{}).(string)
	return user
}

// BasicAuth lets a request through if check accepts its name and password, and
// answers 401 otherwise. [Passwords] makes a check from a list.
func BasicAuth(realm string, check func(ctx context.Context, user, password string) bool) brisk.Middleware {
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(realm)
	return authenticate("Basic", `Basic realm="`+quoted+`", charset="UTF-8"`, func(ctx context.Context, encoded string) (string, bool) {
		decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
		user, password, ok := strings.Cut(string(decoded), ":")
		return user, err == nil && ok && check(ctx, user, password)
	})
}

// BearerAuth lets a request through if check accepts its bearer token, and
// answers 401 otherwise. [Tokens] makes a check from a list.
func BearerAuth(check func(ctx context.Context, token string) (user string, ok bool)) brisk.Middleware {
	return authenticate("Bearer", "Bearer", check)
}

func authenticate(scheme, challenge string, check func(context.Context, string) (string, bool)) brisk.Middleware {
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			problem := "the request needs the header Authorization: " + scheme
			sent, credentials, _ := strings.Cut(c.Header("Authorization"), " ")
			if credentials = strings.TrimSpace(credentials); strings.EqualFold(sent, scheme) && credentials != "" {
				ctx := c.Context()
				if user, ok := check(ctx, credentials); ok {
					c.SetContext(context.WithValue(ctx, userKey{}, user))
					return next(c)
				}
				problem = "the credentials are not valid"
			}
			c.SetHeader("WWW-Authenticate", challenge)
			return &brisk.Error{Status: http.StatusUnauthorized, Message: problem}
		}
	}
}

// Passwords returns a check for [BasicAuth] from a map of users to passwords. Its
// time does not depend on how close a guess is, or on whether the user exists.
func Passwords(passwords map[string]string) func(ctx context.Context, user, password string) bool {
	find := secrets(passwords, func(user, password string) string { return user + ":" + password })
	return func(_ context.Context, user, password string) bool {
		owner, ok := find(user + ":" + password)
		return ok && owner == user
	}
}

// Tokens returns a check for [BearerAuth] from a map of users to tokens. Its time
// does not depend on how close a guess is.
func Tokens(tokens map[string]string) func(ctx context.Context, token string) (user string, ok bool) {
	find := secrets(tokens, func(_, token string) string { return token })
	return func(_ context.Context, token string) (string, bool) { return find(token) }
}

// secrets compares hashes, which hide a secret's length, with every entry.
func secrets(byUser map[string]string, phrase func(user, secret string) string) func(string) (user string, ok bool) {
	var users []string
	var hashes [][sha256.Size]byte
	for user, secret := range byUser {
		if secret == "" {
			panic(fmt.Sprintf("middleware: the secret of %q is empty; is an environment variable not set?", user))
		}
		users, hashes = append(users, user), append(hashes, sha256.Sum256([]byte(phrase(user, secret))))
	}
	return func(guess string) (string, bool) {
		hash, found := sha256.Sum256([]byte(guess)), -1
		for i := range hashes {
			found = subtle.ConstantTimeSelect(subtle.ConstantTimeCompare(hash[:], hashes[i][:]), i, found)
		}
		if found < 0 {
			return "", false
		}
		return users[found], true
	}
}
