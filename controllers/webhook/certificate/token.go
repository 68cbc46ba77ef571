package certificate

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"slices"
)

// An API server has no credential for webhooks unless it is configured with one. What it does have is
// their paths, so a path can hold a token. Each certificate's key gives one, and they rotate together.

// tokenRequiredKey is in the Secret once the webhooks are registered with a token.
const tokenRequiredKey = "token.required"

// RequiresToken reports whether a Secret's data says that callers must give a token.
func RequiresToken(data map[string][]byte) bool { return len(data[tokenRequiredKey]) > 0 }

// RequireToken makes a Secret's data say so.
func RequireToken(data map[string][]byte) { data[tokenRequiredKey] = []byte("true") }

// Token is the one to register. The series must not be empty.
func (s Series) Token() string { return s[0].token() }

func (s Series) accepts(token string) bool {
	return slices.ContainsFunc(s, func(p pair) bool { return hmac.Equal([]byte(token), []byte(p.token())) })
}

func (p pair) token() string {
	mac := hmac.New(sha256.New, p.pem)
	mac.Write([]byte("webhook caller"))
	return hex.EncodeToString(mac.Sum(nil)[:16])
}
