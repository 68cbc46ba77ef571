package dashboard

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

func TestListenTakesOnlyLoopback(t *testing.T) {
	for _, address := range []string{"127.0.0.1:0", "localhost:0"} {
		listener, err := Listen(address)
		if err != nil {
			t.Fatal(err)
		}
		if got := listener.Addr().String(); !strings.HasPrefix(got, "127.0.0.1:") {
			t.Errorf("%s listens on %s", address, got)
		}
		listener.Close()
	}
	// The port is out of range, so nothing would listen even if the check were broken.
	for _, host := range []string{"", "0.0.0.0", "[::]", "192.0.2.1"} {
		if _, err := Listen(host + ":99999"); err == nil || !strings.Contains(err.Error(), "not on loopback") {
			t.Errorf("%q: got %v", host, err)
		}
	}
	if _, err := Listen("8024"); err == nil || !strings.Contains(err.Error(), "a host and a port") {
		t.Errorf("a bare port: got %v", err)
	}
}

func TestGuard(t *testing.T) {
	handler, err := newHandler(&snapshots{source: Source{Read: func(context.Context) (inspect.Facts, error) { return inspect.Facts{}, nil }}})
	if err != nil {
		t.Fatal(err)
	}
	for request, want := range map[string]int{
		"GET http://127.0.0.1:8024/":                    http.StatusOK,
		"GET http://localhost:9000/snapshot":            http.StatusOK,
		"GET http://[::1]/main.js":                      http.StatusOK,
		"GET http://127.0.0.1/api/v1/secrets":           http.StatusNotFound,
		"GET http://example.com:8024/snapshot":          http.StatusForbidden,
		"GET http://localhost.example.com/":             http.StatusForbidden,
		"GET http://127.0.0.1.example.com:8024/main.js": http.StatusForbidden,
		"POST http://127.0.0.1/snapshot":                http.StatusMethodNotAllowed,
		"OPTIONS http://127.0.0.1/":                     http.StatusMethodNotAllowed,
	} {
		method, url, _ := strings.Cut(request, " ")
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(method, url, nil))
		if policy := answer.Header().Get("Content-Security-Policy"); answer.Code != want || !strings.HasPrefix(policy, "default-src 'none'") {
			t.Errorf("%s: got %d with the policy %q, want %d", request, answer.Code, policy, want)
		}
	}
}

func TestTabsShareReads(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := 0
		s := &snapshots{source: Source{Read: func(context.Context) (inspect.Facts, error) {
			reads++
			return inspect.Facts{}, nil
		}}}
		var tabs sync.WaitGroup
		for range 50 {
			tabs.Go(func() {
				for range 100 {
					s.get(t.Context())
					time.Sleep(100 * time.Millisecond)
				}
			})
		}
		if tabs.Wait(); reads != 10 {
			t.Errorf("50 tabs caused %d reads in 10 s, want 10", reads)
		}
	})
}

func TestAHubThatHangsIsReportedBesideWhatWasLastSeen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hangs := false
		s := &snapshots{source: Source{Read: func(ctx context.Context) (inspect.Facts, error) {
			if hangs {
				<-ctx.Done()
			}
			return inspect.Facts{Membership: inspect.Membership{Namespace: "fleet"}}, ctx.Err()
		}}}
		for _, hangs = range []bool{false, true, false} {
			if got := s.get(t.Context()); (got.Error != "") != hangs || got.Report.Namespace != "fleet" {
				t.Errorf("with hangs=%t, got %+v", hangs, got)
			}
			time.Sleep(snapshotLife)
		}
	})
}
