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

// UserFrom returns the user that [BasicAuth] or [BearerAuth] authenticated, or "".
func UserFrom(ctx context.Context) string {
	user, _ := ctx.Value(userKey{}).(string)
	return user
}

// BasicAuth lets a request through if check accepts its name and password, and
// answers 401 otherwise. An error from check, such as a database that is down, is
// returned as the handler's error. [Passwords] makes a check from a list.
func BasicAuth(realm string, check func(ctx context.Context, user, password string) (ok bool, err error)) brisk.Middleware {
	quoted := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(realm)
	return authenticate("Basic", `Basic realm="`+quoted+`", charset="UTF-8"`, func(ctx context.Context, encoded string) (string, bool, error) {
		decoded, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(encoded, "="))
		user, password, ok := strings.Cut(string(decoded), ":")
		if err != nil || !ok {
			return "", false, nil
		}
		ok, err = check(ctx, user, password)
		return user, ok, err
	})
}

// BearerAuth lets a request through if check accepts its bearer token, and
// answers 401 otherwise. An error from check is returned as the handler's error.
// [Tokens] makes a check from a list.
func BearerAuth(check func(ctx context.Context, token string) (user string, ok bool, err error)) brisk.Middleware {
	return authenticate("Bearer", "Bearer", check)
}

func authenticate(scheme, challenge string, check func(context.Context, string) (string, bool, error)) brisk.Middleware {
	return func(next brisk.Handler) brisk.Handler {
		return func(c brisk.Ctx) error {
			problem := "the request needs the header Authorization: " + scheme
			sent, credentials, _ := strings.Cut(c.Header("Authorization"), " ")
			credentials = strings.TrimSpace(credentials)
			if strings.EqualFold(sent, scheme) && credentials != "" {
				ctx := c.Context()
				user, ok, err := check(ctx, credentials)
				if err != nil {
					return err
				}
				if ok {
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
func Passwords(passwords map[string]string) func(ctx context.Context, user, password string) (ok bool, err error) {
	find := secretMatcher(passwords, func(user, password string) string { return user + ":" + password })
	return func(_ context.Context, user, password string) (ok bool, err error) {
		owner, ok := find(user + ":" + password)
		return ok && owner == user, nil
	}
}

// Tokens returns a check for [BearerAuth] from a map of users to tokens. Its time
// does not depend on how close a guess is.
func Tokens(tokens map[string]string) func(ctx context.Context, token string) (user string, ok bool, err error) {
	find := secretMatcher(tokens, func(_, token string) string { return token })
	return func(_ context.Context, token string) (string, bool, error) {
		user, ok := find(token)
		return user, ok, nil
	}
}

// secretMatcher returns a function that finds the user whose secret is given. It
// compares hashes, which hide a secret's length, and always checks every entry.
func secretMatcher(byUser map[string]string, format func(user, secret string) string) func(string) (user string, ok bool) {
	var users []string
	var hashes [][sha256.Size]byte
	for user, secret := range byUser {
		if secret == "" {
			panic(fmt.Sprintf("middleware: the secret of %q is empty; is an environment variable not set?", user))
		}
		users, hashes = append(users, user), append(hashes, sha256.Sum256([]byte(format(user, secret))))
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
