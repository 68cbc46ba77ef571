package dashboard

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

func cpu(amount string) corev1.ResourceList {
	return corev1.ResourceList{"cpu": resource.MustParse(amount)}
}

// tenants has namespaces team-N, which use N cores of the quota "all", and Jobs train-N spread over them.
func tenants(namespaces, jobs int) (f inspect.Facts) {
	for i := range namespaces {
		f.Shares = append(f.Shares, &v1alpha1.QuotaShare{
			ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i), Name: "all"},
			Status:     v1alpha1.QuotaShareStatus{Used: cpu(fmt.Sprint(i)), Hard: cpu("1M")},
		})
	}
	for i := range jobs {
		name := fmt.Sprint("train-", i)
		f.Workloads = append(f.Workloads, &v1alpha1.QueuedWorkload{
			ObjectMeta: metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i%namespaces), Name: name, UID: types.UID(name)},
			Spec: v1alpha1.QueuedWorkloadSpec{
				Job: v1alpha1.JobReference{Kind: "Job", Name: name}, ClusterQueue: fmt.Sprint("queue-", i%20), Created: metav1.Unix(int64(i), 0),
				PodSets: []v1alpha1.PodSet{{Count: 2, Requests: corev1.ResourceList{"nvidia.com/gpu": resource.MustParse("8")}}},
			},
		})
	}
	return f
}

func TestSearch(t *testing.T) {
	s := newSnapshot(tenants(12, 100))
	for text, want := range map[string]string{
		" Team-1 ":       "3 namespace [team-1]", //nolint:gocritic // Users type the spaces.
		"train-7":        "11 job [team-7 Job train-7]",
		"rain-99":        "1 job [team-3 Job train-99]",
		"team-2/train-2": "2 job [team-2 Job train-2]",
		"kube-system":    "0 namespace [kube-system]",
	} {
		got := s.search(text)
		if first := got.Items[0]; fmt.Sprint(got.Total, " ", first.View, " ", first.Path) != want {
			t.Errorf("%q: got %+v, want %s", text, got, want)
		}
	}
	if got := s.search("t"); got.Total != 112 || len(got.Items) != maxHits {
		t.Errorf("got %d of %d", len(got.Items), got.Total)
	}
	if got := s.search("<no name>"); len(got.Items) != 0 {
		t.Errorf("got %+v", got)
	}
}

func TestPages(t *testing.T) {
	s := newSnapshot(tenants(120, 0))
	for offset, want := range map[string]string{"": "0 50 team-119", "junk": "0 50 team-119", "-7": "0 50 team-119", "50": "50 50 team-69", "9000": "100 20 team-19"} {
		page := s.listShares(url.Values{"quota": {"all"}, "offset": {offset}})
		if got := fmt.Sprint(page.Offset, len(page.Items), " ", page.Items[0].Namespace); got != want {
			t.Errorf("offset %q: got %s, want %s", offset, got, want)
		}
	}
	if page := s.listJobs(url.Values{"offset": {"50"}}); page.Total != 0 || page.Offset != 0 {
		t.Errorf("got %+v", page)
	}
}

func TestGaugesAddUpInOneUnit(t *testing.T) {
	share := func(queue, used, guarantee string) inspect.QueueShare {
		return inspect.QueueShare{Queue: queue, Cohort: "all", Flavor: "f", Resource: "cpu", Used: resource.MustParse(used), Guarantee: new(resource.MustParse(guarantee))}
	}
	cohort := &v1alpha1.Cohort{ObjectMeta: metav1.ObjectMeta{Name: "all"}, Spec: v1alpha1.CohortSpec{Flavors: []v1alpha1.CohortFlavor{{Name: "f", Quota: cpu("1k")}}}}
	got := newGauges([]inspect.QueueShare{share("a", "500m", "2"), share("b", "3", "1")}, []*v1alpha1.Cohort{cohort}, nil)
	if diff := cmp.Diff(gauges{
		"queue/a":    {{Flavor: "f", Resource: "cpu", Used: 0.5, Limit: new(2.0)}},
		"queue/b":    {{Flavor: "f", Resource: "cpu", Used: 3, Limit: new(1.0)}},
		"cohort/all": {{Flavor: "f", Resource: "cpu", Used: 3.5, Limit: new(1003.0)}},
		"fleet":      {{Resource: "cpu", Used: 3.5, Limit: new(1003.0)}},
	}, got); diff != "" {
		t.Error(diff)
	}
	if _, err := json.Marshal(newGauges([]inspect.QueueShare{share("a", "1e400", "0e400")}, nil, nil)); err != nil {
		t.Error(err)
	}
}

func TestPlotsKeepChangesAndGapsForAnHour(t *testing.T) {
	var p plots
	start := time.Now()
	record := func(minute int, used float64) {
		p.record(start.Add(time.Duration(minute)*time.Minute), gauges{"q": {{Used: used}}})
	}
	expect := func(want string) {
		t.Helper()
		var got []string
		for _, point := range p.of("q") {
			text := fmt.Sprint(point.Time.Sub(start).Minutes(), ":")
			for _, g := range point.Gauges {
				text += fmt.Sprint(g.Used)
			}
			got = append(got, text)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
	record(0, 1)
	record(1, 1)
	record(2, 5)
	record(3, 5)
	p.interrupt()
	record(9, 5)
	expect("0:1 2:5 3: 9:5")
	record(70, 5)
	expect("9:5")
	p.record(start.Add(2*time.Hour), nil)
	p.record(start.Add(3*time.Hour), nil)
	expect("")
}

func TestLogsAreBoundedAndOnlyOfListedJobs(t *testing.T) {
	handler, err := newHandler(&snapshots{source: Source{
		Read: func(context.Context) (inspect.Facts, error) { return tenants(1, 1), nil },
		Logs: func(_ context.Context, _ inspect.Job, out io.Writer) error {
			_, err := io.WriteString(out, strings.Repeat("x", 2*maxLogBytes))
			return err
		},
	}})
	for name, want := range map[string]int{"train-0": maxLogBytes, "another": 0} {
		answer := httptest.NewRecorder()
		handler.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, "http://127.0.0.1/logs?namespace=team-0&kind=Job&name="+name, nil))
		var got outcome[string]
		if err := errors.Join(err, json.Unmarshal(answer.Body.Bytes(), &got)); err != nil || len(got.Value) != want || got.Error == "" {
			t.Errorf("%s: got %d bytes, %q and %v", name, len(got.Value), got.Error, err)
		}
	}
}

// BenchmarkLargeFleet has 20,000 Jobs in 5,000 namespaces. A snapshot is made once a second, and the others for each request.
func BenchmarkLargeFleet(b *testing.B) {
	facts := tenants(5000, 20000)
	s := newSnapshot(facts)
	for name, request := range map[string]func(http.ResponseWriter){
		"snapshot": func(w http.ResponseWriter) { reply(w, newSnapshot(facts)) },
		"jobs":     func(w http.ResponseWriter) { reply(w, s.listJobs(url.Values{"state": {"Waiting"}})) },
		"shares":   func(w http.ResponseWriter) { reply(w, s.listShares(url.Values{"quota": {"all"}})) },
		"search":   func(w http.ResponseWriter) { reply(w, s.search("t")) },
	} {
		b.Run(name, func(b *testing.B) {
			var answer *httptest.ResponseRecorder
			for b.Loop() {
				answer = httptest.NewRecorder()
				request(answer)
			}
			b.ReportMetric(float64(answer.Body.Len()), "B/answer")
		})
	}
}
