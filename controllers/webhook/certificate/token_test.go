package certificate

import (
	"testing"
	"time"
)

func TestATokenLastsAsLongAsItsCertificateIsKept(t *testing.T) {
	var series Series
	var tokens []string
	now := time.Now()
	for range 3 {
		renewed, err := series.Renewed(now, "example.com", time.Hour)
		if err != nil {
			t.Fatal(err)
		}
		tokens = append(tokens, renewed.Token())
		series, now = Parse(renewed.Data()), renewed.RenewAt()
	}
	for token, want := range map[string]bool{"": false, tokens[0]: false, tokens[1]: true, tokens[2]: true} {
		if series.accepts(token) != want {
			t.Errorf("of %q, accepting %q is not %t", tokens, token, want)
		}
	}
}
