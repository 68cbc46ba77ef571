package worker

import (
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestReadClaims(t *testing.T) {
	token := func(payload string) string {
		return secret + "." + base64.RawURLEncoding.EncodeToString([]byte(payload)) + "." + secret
	}
	const account = `"kubernetes.io": {"namespace": "ns", "serviceaccount": {"name": "fleet", "uid": "u"}}`
	want := Claims{client.ObjectKey{Namespace: "ns", Name: "fleet"}, "u", time.Unix(100, 0).UTC(), time.Unix(700, 0).UTC()}
	if got, err := ReadClaims(token(`{"iat": 100, "exp": 700, ` + account + `}`)); got != want || err != nil {
		t.Errorf("got %+v and error %v, want %+v", got, err, want)
	}

	for name, token := range map[string]string{
		"no token":                       "",
		"a static token":                 secret,
		"a payload that is not base64":   "a.!.c",
		"a payload that is not JSON":     token(secret),
		"a token that never expires":     token(`{"iat": 100, ` + account + `}`),
		"a token with no time of issue":  token(`{"exp": 700, ` + account + `}`),
		"a token that expires on issue":  token(`{"iat": 700, "exp": 700, ` + account + `}`),
		"a person's token from a broker": token(`{"iat": 100, "exp": 700, "sub": "me"}`),
	} {
		if _, err := ReadClaims(token); err == nil || strings.Contains(err.Error(), secret) {
			t.Errorf("%s: got the error %v", name, err)
		}
	}
}

func TestAConnectionFollowsItsToken(t *testing.T) {
	token := "first"
	conn, err := Open(t.Context(), serve(t, identify(authorization)), Options{
		QPS: DefaultQPS, Burst: DefaultBurst, Fence: rest.CopyConfig, Token: func() string { return token },
	})
	if err != nil {
		t.Fatal(err)
	}
	for _, token = range []string{"first", "second"} {
		if got, err := conn.Probe(t.Context()); string(got) != "Bearer "+token || err != nil {
			t.Errorf("got %q and error %v, want the token %q", got, err, token)
		}
	}
}

func TestTimeIsTheWorkers(t *testing.T) {
	want := time.Date(2001, 2, 3, 4, 5, 6, 0, time.UTC)
	dates := make(chan []string, 1)
	conn := open(t.Context(), t, serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header()["Date"] = <-dates
		w.WriteHeader(http.StatusUnauthorized)
	}))
	dates <- []string{want.Format(http.TimeFormat)}
	if got, ok := conn.Time(t.Context()); !ok || !got.Equal(want) {
		t.Errorf("got %s, %t; want %s", got, ok, want)
	}
	dates <- nil
	if got, ok := conn.Time(t.Context()); ok {
		t.Errorf("an answer without a Date gave %s", got)
	}
}
