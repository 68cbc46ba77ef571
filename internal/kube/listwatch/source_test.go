package listwatch

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta/testrestmapper"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// A real server shows the difference only when it is overloaded, as in the benchmark large.
func TestAListOfFewIsCurrentAndNeverAsksEtcdForAll(t *testing.T) {
	asked := make(chan string, 10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		query, next := r.URL.Query(), ""
		query.Del("limit")
		if asked <- r.URL.Path + "?" + query.Encode(); len(asked) == 2 {
			next = "more"
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprintf(w, `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList",
			"metadata": {"resourceVersion": "7", "continue": %q}, "items": [{"metadata": {"name": "answer-%d"}}]}`, next, len(asked))
	}))
	defer server.Close()
	c, err := client.New(&rest.Config{Host: server.URL}, client.Options{Mapper: testrestmapper.TestOnlyStaticRESTMapper(scheme.Scheme)})
	if err != nil {
		t.Fatal(err)
	}

	var visited, requests []string
	_, err = EachOfFew(t.Context(), c, Metadata(corev1.SchemeGroupVersion.WithKind("Pod")), []client.ListOption{client.HasLabels{"a"}},
		func(pod *metav1.PartialObjectMetadata) { visited = append(visited, pod.Name) })
	if want := []string{"answer-2", "answer-3"}; err != nil || !slices.Equal(visited, want) {
		t.Errorf("visited %q, %v; want %q", visited, err, want)
	}
	for len(asked) > 0 {
		requests = append(requests, <-asked)
	}
	if want := []string{
		"/api/v1/namespaces/kube-system/pods?labelSelector=a",
		"/api/v1/pods?labelSelector=a&resourceVersion=7&resourceVersionMatch=NotOlderThan",
		"/api/v1/pods?continue=more&labelSelector=a",
	}; !slices.Equal(requests, want) {
		t.Errorf("the requests were %q, want %q", requests, want)
	}
}
