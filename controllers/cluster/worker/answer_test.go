package worker

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestMeter(t *testing.T) {
	array := func(n int) string { return "[" + strings.Repeat("0,", n-1) + "0]" }
	for name, c := range map[string]struct {
		answer func(n int) string
		limit  int
	}{
		"bytes":    {func(n int) string { return `["` + strings.Repeat("a", n-4) + `"]` }, maxAnswerBytes},
		"values":   {func(n int) string { return "{" + strings.Repeat(`"":0,`, n-1) + `"":0}` }, maxValues},
		"elements": {array, maxElements},
		"depth":    {func(n int) string { return strings.Repeat("[", n) + strings.Repeat("]", n) }, maxDepth},
		"elements after text that looks like an end": {func(n int) string { return `{"\\":"\"}]","a":` + array(n) + "}" }, maxElements},
	} {
		t.Run(name, func(t *testing.T) {
			read := func(answer string, stream bool) error {
				_, err := io.Copy(io.Discard, &meter{ReadCloser: io.NopCloser(strings.NewReader(answer)), stream: stream, exceeded: func(error) {}})
				return err
			}
			at, past := c.answer(c.limit), c.answer(c.limit+1)
			if err := errors.Join(read(at, false), read(at+at, true)); err != nil {
				t.Errorf("at the limit: %v", err)
			}
			if !is[excessError](read(past, false)) || !is[excessError](read(at+past, true)) {
				t.Error("it was read past the limit")
			}
		})
	}
}

func openMock(t *testing.T, http2 bool, answer http.HandlerFunc) *Connection {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		answer(w, r)
	}))
	server.EnableHTTP2 = http2
	server.StartTLS()
	t.Cleanup(server.Close)
	conn, err := Open(t.Context(), &rest.Config{Host: server.URL, TLSClientConfig: rest.TLSClientConfig{Insecure: true}},
		Options{QPS: 1e6, Burst: 1e6, Fence: func(c *rest.Config) *rest.Config { return c }})
	if err != nil {
		t.Fatal(err)
	}
	return conn
}

func TestHeadersAreBounded(t *testing.T) {
	for _, http2 := range []bool{false, true} {
		for size, accepted := range map[int]bool{maxHeaderBytes - 1024: true, maxHeaderBytes + 1024: false} {
			conn := openMock(t, http2, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("First", strings.Repeat("a", size/2))
				w.Header().Set("Second", strings.Repeat("a", size/2))
				fmt.Fprint(w, `{"apiVersion":"v1","kind":"Namespace","metadata":{"uid":"id"}}`)
			})
			if _, err := conn.Probe(t.Context()); (err == nil) != accepted || err != nil && Explain("probe", err).Reason != v1alpha1.ReasonAnswerTooLarge {
				t.Errorf("%d bytes, with HTTP/2 %t: got %v", size, http2, err)
			}
		}
	}
}

func TestOnlyJSONIsDecoded(t *testing.T) {
	conn := openMock(t, true, func(w http.ResponseWriter, r *http.Request) {
		if offers := r.Header.Get("Accept"); strings.Contains(offers, "protobuf") {
			t.Errorf("the request accepts %s", offers)
		}
		w.Header().Set("Content-Type", "application/yaml")
		fmt.Fprint(w, `{apiVersion: v1, kind: Namespace, metadata: {uid: id}}`)
	})
	if id, err := conn.Probe(t.Context()); err == nil {
		t.Errorf("got the ID %q from an answer whose cost was not counted", id)
	}
}

func TestAFailedWatchIsOneAnswer(t *testing.T) {
	conn := openMock(t, true, func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprint(w, strings.Repeat("{}", maxValues+1))
	})
	if _, err := conn.Client.Watch(t.Context(), &corev1.NodeList{}); !is[excessError](err) || conn.LastExcess() == nil {
		t.Errorf("got %.200v", err)
	}
}

func whole(node *corev1.Node) *corev1.Node { return node }

func TestLargeObjectsComeInSmallerPages(t *testing.T) {
	const nodes = 30
	labels := strings.Repeat(`"a":"",`, maxValues/20)
	conn := openMock(t, true, func(w http.ResponseWriter, r *http.Request) {
		from, _ := strconv.Atoi(r.URL.Query().Get("continue"))
		limit, _ := strconv.Atoi(r.URL.Query().Get("limit"))
		var items []string
		for i := from; i < min(from+limit, nodes); i++ {
			items = append(items, fmt.Sprintf(`{"metadata":{"name":"node-%d","labels":{%s"b":""}}}`, i, labels))
		}
		next := ""
		if from+limit < nodes {
			next = strconv.Itoa(from + limit)
		}
		fmt.Fprintf(w, `{"apiVersion":"v1","kind":"NodeList","metadata":{"continue":%q},"items":[%s]}`, next, strings.Join(items, ","))
	})
	got, _, err := Collection(conn, "Nodes", &corev1.Node{}, whole).List(t.Context())
	if err != nil || len(got) != nodes || conn.LastExcess() != nil {
		t.Errorf("got %d Nodes, the error %v and the excess %v", len(got), err, conn.LastExcess())
	}
}

func TestAWatchIsBoundedByWhatIsKept(t *testing.T) {
	// Each Node is made to weigh just over a quarter of the limit.
	ballast := strings.Repeat("a", maxKeptBytes/4)
	heavy := func(node *corev1.Node) *corev1.Node {
		node.Spec.ProviderID = ballast
		return node
	}
	for events, passed := range map[string]int{
		"ADDED:a ADDED:b ADDED:c MODIFIED:a MODIFIED:a DELETED:b ADDED:d DELETED:c ADDED:e ADDED:f": 9,
		"ADDED:a MODIFIED:b MODIFIED:c MODIFIED:d":                                                  3,
		"ADDED:" + strings.Repeat("a", maxKeyBytes+1):                                               0,
	} {
		conn := openMock(t, true, func(w http.ResponseWriter, r *http.Request) {
			if !r.URL.Query().Has("watch") {
				fmt.Fprint(w, `{"apiVersion":"v1","kind":"NodeList"}`)
				return
			}
			for event := range strings.FieldsSeq(events) {
				change, name, _ := strings.Cut(event, ":")
				fmt.Fprintf(w, `{"type":%q,"object":{"apiVersion":"v1","kind":"Node","metadata":{"name":%q}}}`, change, name)
			}
		})
		if got := eventsBeforeAnError(t.Context(), t, conn, heavy); got != passed || conn.LastExcess() == nil {
			t.Errorf("%.100s: the watch failed after %d events, want %d", events, got, passed)
		}
	}
}

func eventsBeforeAnError(ctx context.Context, t *testing.T, conn *Connection, trim func(*corev1.Node) *corev1.Node) (n int) {
	source := Collection(conn, "Nodes", &corev1.Node{}, trim)
	_, _, errList := source.List(ctx)
	w, errWatch := source.Watch(ctx, metav1.ListOptions{})
	if err := errors.Join(errList, errWatch); err != nil {
		t.Fatal(err)
	}
	defer w.Stop()
	for e := range w.ResultChan() {
		if e.Type == watch.Error {
			return n
		}
		n++
	}
	return -1
}
