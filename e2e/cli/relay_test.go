package cli

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	apiregistrationv1 "k8s.io/kube-aggregator/pkg/apis/apiregistration/v1"
	"k8s.io/kube-aggregator/pkg/apis/apiregistration/v1/helper"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/podlogs"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// maxStreams is the replica's limit for a namespace.
const maxStreams = 6

// flood plays a container that writes until nobody reads.
func flood(w io.Writer) {
	for line := bytes.Repeat([]byte(strings.Repeat("x", 1023)+"\n"), 64); ; {
		if _, err := w.Write(line); err != nil {
			return
		}
	}
}

// logsAPI returns a function that begins requests for the subresources of a hub Job's Workload.
func (f *fixture) logsAPI(kubeconfig, name string) func(subresource string) *rest.Request {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	must(f.t, err)
	config.QPS = -1
	hub, err := kubernetes.NewForConfig(config)
	must(f.t, err)
	job := &batchv1.Job{}
	must(f.t, f.Hub.Client.Get(f.t.Context(), client.ObjectKey{Namespace: team, Name: name}, job))
	return func(subresource string) *rest.Request {
		return hub.CoreV1().RESTClient().Get().AbsPath(v1alpha1.LogsPath).Namespace(team).Resource(v1alpha1.LogsResource).
			Name(workload.Name(v1alpha1.JobReference{Kind: "Job", Name: name, UID: job.UID})).SubResource(subresource)
	}
}

func (f *fixture) podOf(job string) *corev1.Pod {
	var pods corev1.PodList
	must(f.t, f.worker.Client.List(f.t.Context(), &pods, client.MatchingLabels{batchv1.JobNameLabel: job}))
	if len(pods.Items) == 0 {
		f.t.Fatalf("%s has no pod on the worker", job)
	}
	return &pods.Items[0]
}

func (f *fixture) expectStatus(request *rest.Request, is func(error) bool, text string) {
	f.t.Helper()
	if err := request.Do(f.t.Context()).Error(); !is(err) || !strings.Contains(err.Error(), text) {
		f.t.Errorf("GET %s: got %v, want a refusal with %q", request.URL(), err, text)
	}
}

func testWhoMayRead(f *fixture) {
	pod := f.podOf("pair")
	f.Create(f.Hub, namespace("others"), &corev1.ServiceAccount{ObjectMeta: named("others", "user")}, &rbacv1.RoleBinding{
		ObjectMeta: named("others", "user"),
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "admin"},
		Subjects:   []rbacv1.Subject{{Kind: "ServiceAccount", Namespace: "others", Name: "user"}},
	})
	token, err := f.Hub.Token(f.t.Context(), "others", "user")
	must(f.t, err)
	stranger, own := f.logsAPI(f.save(f.Hub.Kubeconfig(f.Hub.Addr, token)), "pair"), f.logsAPI(f.hubOnly, "pair")
	for _, subresource := range []string{"pods", "events", "log"} {
		f.expectStatus(stranger(subresource).Param("pod", pod.Name), apierrors.IsForbidden, "queuedworkloads/"+subresource)
	}

	// A caller that is not the API server has no say in who it is.
	req, err := http.NewRequestWithContext(f.t.Context(), http.MethodGet, "https://"+f.Running()[0].WebhookAddr+own("pods").URL().Path, nil)
	must(f.t, err)
	req.Header.Set("X-Remote-User", "admin")
	req.Header.Set("X-Remote-Group", "system:masters")
	response, err := (&http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}).RoundTrip(req)
	must(f.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized {
		f.t.Errorf("a call to the replica itself got %s", response.Status)
	}
}

func testWhatMayBeRead(f *fixture) {
	api, other := f.logsAPI(f.hubOnly, "pair"), f.podOf("faulty")
	for _, subresource := range []string{"events", "log"} {
		f.expectStatus(api(subresource).Param("pod", other.Name), apierrors.IsNotFound, "the Job has no pod")
		f.expectStatus(api(subresource).Param("pod", "a/b"), apierrors.IsBadRequest, "not a pod's name")
	}
	f.expectStatus(api("pods").Param("labelSelector", "a b"), apierrors.IsBadRequest, "labelSelector")
	f.expectStatus(api("log").Param("pod", f.podOf("pair").Name).Param("container", "typo"), apierrors.IsBadRequest, "these parameters")
	f.expectStatus(f.logsAPI(f.hubOnly, "held")("pods"), apierrors.IsNotFound, "has no copy on a worker")

	var pods corev1.PodList
	must(f.t, api("pods").Param("labelSelector", batchv1.JobNameLabel+" in (pair, faulty)").Do(f.t.Context()).Into(&pods))
	if len(pods.Items) != 2 || slices.ContainsFunc(pods.Items, func(pod corev1.Pod) bool {
		return pod.Labels[batchv1.JobNameLabel] != "pair" || pod.Spec.Containers[0].Image != "" || pod.Annotations != nil
	}) {
		f.t.Errorf("want the Job's two pods without their specs, got %+v", pods.Items)
	}
}

func testStreamLimits(f *fixture) {
	ctx := f.t.Context()
	f.Create(f.Hub, indexed("loud", 1, "flood"))
	f.await(f.hubOnly, "logs job/loud -c main", 0)
	api, pod := f.logsAPI(f.hubOnly, "loud"), f.podOf("loud")
	request := func() *rest.Request {
		return api("log").Param("pod", pod.Name).Param("container", "flood").Param("follow", "true")
	}
	open := func() (log io.ReadCloser) {
		fleettest.Eventually(f.t, "a place for a stream", func(context.Context) (err error) {
			log, err = request().Stream(ctx)
			return err
		})
		f.t.Cleanup(func() { _ = log.Close() })
		return log
	}
	var logs []io.ReadCloser
	for range maxStreams {
		logs = append(logs, open())
	}
	f.expectStatus(request(), apierrors.IsTooManyRequests, fmt.Sprintf(`namespace "team" has %d logs open`, maxStreams))
	f.expect(f.hubOnly, "logs job/loud --pods", 0, "loud-0-")

	// This is more than any other answer of a worker may hold, and the streams that nobody reads do not hold it up.
	_, err := io.CopyN(io.Discard, logs[0], 32<<20)
	must(f.t, errors.Join(err, logs[1].Close()))
	open()
}

func testMissingRight(f *fixture) {
	role := &rbacv1.ClusterRole{}
	must(f.t, f.worker.Client.Get(f.t.Context(), client.ObjectKey{Name: "shardfleet-worker"}, role))
	granted := slices.Clone(role.Rules)
	role.Rules = slices.DeleteFunc(role.Rules, func(rule rbacv1.PolicyRule) bool { return slices.Contains(rule.Resources, "pods/log") })
	must(f.t, f.worker.Client.Update(f.t.Context(), role))
	f.await(f.hubOnly, "logs job/pair", 1, "worker \"worker-1\" does not let the fleet get pods/log: .* `shardfleet join worker-1 --worker-context CONTEXT`")
	role.Rules = granted
	must(f.t, f.worker.Client.Update(f.t.Context(), role))
	f.await(f.hubOnly, "logs job/pair", 0)
}

func testWhatTheReplicaRead(f *fixture) {
	evidence, err := audit.Collect(f.Fleet)
	must(f.t, err)
	if !slices.ContainsFunc(evidence.Requests, func(r audit.Request) bool { return r.ForLogs && r.Subresource == "log" }) {
		f.t.Error("the audit log shows no log being read for a user")
	}
	_, err = evidence.OnlyItsShard()
	must(f.t, err)
}

// testStopWhileStreaming has one log that is idle, and one that is stuck on a reader who does not read.
func testStopWhileStreaming(f *fixture) {
	ctx := f.t.Context()
	must(f.t, podlogs.Serve(ctx, f.worker, echo(f.worker)))
	replica := f.LaunchN(1)[0]
	f.await(f.hubOnly, "logs job/loud -c main", 0)
	api, pod := f.logsAPI(f.hubOnly, "loud"), f.podOf("loud")
	var logs []io.Reader
	for _, container := range []string{"main", "flood"} {
		log, err := api("log").Param("pod", pod.Name).Param("container", container).Param("follow", "true").Stream(ctx)
		must(f.t, err)
		f.t.Cleanup(func() { _ = log.Close() })
		logs = append(logs, log)
	}
	f.Stop(replica)
	for _, log := range logs {
		if n, err := io.Copy(io.Discard, log); err == nil {
			f.t.Errorf("a log that was cut after %d bytes ends as if it were whole", n)
		}
	}
}

// testUnansweredAPI follows the emergency bypass, once no replica is left.
func testUnansweredAPI(f *fixture) {
	f.await(f.hubOnly, "logs job/faulty", 1, "no replica of the fleet answers")
	// Discovery is tried again when the route changes, and otherwise only once a minute.
	f.Patch(f.Hub, logsAPIService(), `{"spec": {"service": {"name": "gone"}}}`)
	fleettest.Eventually(f.t, "discovery to fail", func(context.Context) error {
		if _, err := f.Hub.Clientset.Discovery().ServerPreferredNamespacedResources(); err == nil {
			return errors.New("it works")
		}
		return nil
	})
	must(f.t, f.Hub.Client.Delete(f.t.Context(), logsAPIService()))
	f.awaitDiscovery()
	f.await(f.hubOnly, "logs job/faulty", 1, "this hub does not serve logs")

	// As it is installed, it needs no replica.
	manifests, err := fleet.Manifests()
	must(f.t, err)
	must(f.t, f.Hub.ApplyFile(f.t.Context(), filepath.Join(manifests, "hub", "logs.yaml")))
	fleettest.Eventually(f.t, "the APIService to be available", func(ctx context.Context) error {
		api := logsAPIService()
		if err := f.Hub.Client.Get(ctx, client.ObjectKeyFromObject(api), api); err != nil || helper.IsAPIServiceConditionTrue(api, apiregistrationv1.Available) {
			return err
		}
		return fmt.Errorf("its status is %+v", api.Status)
	})
	f.awaitDiscovery()
}

func logsAPIService() *apiregistrationv1.APIService {
	return &apiregistrationv1.APIService{ObjectMeta: named("", v1alpha1.LogsAPIService)}
}

// awaitDiscovery makes the call that must work before a namespace can be deleted.
func (f *fixture) awaitDiscovery() {
	f.t.Helper()
	fleettest.Eventually(f.t, "discovery to work", func(context.Context) error {
		_, err := f.Hub.Clientset.Discovery().ServerPreferredNamespacedResources()
		return err
	})
}
