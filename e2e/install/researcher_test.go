package install

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/process"
)

// A researcher has the role edit in one namespace of the hub, and nothing on the worker.
type researcher struct {
	site       *site
	kubeconfig string
}

func (s *site) addResearcher(t *testing.T, namespace string) researcher {
	s.hub.addNamespace(t, namespace, "jobs")
	ctx, named := t.Context(), metav1.ObjectMeta{Namespace: namespace, Name: "researcher"}
	account, token := &corev1.ServiceAccount{ObjectMeta: named}, &authenticationv1.TokenRequest{}
	fleettest.Must(t, s.hub.Create(ctx, account))
	fleettest.Must(t, s.hub.SubResource("token").Create(ctx, account, token))
	fleettest.Must(t, s.hub.Create(ctx, &rbacv1.RoleBinding{
		ObjectMeta: named,
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "edit"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: account.Name}},
	}))

	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: s.hub.kubeconfig}).Load()
	fleettest.Must(t, err)
	fleettest.Must(t, clientcmdapi.MinifyConfig(file))
	current := file.Contexts[file.CurrentContext]
	current.Namespace, file.AuthInfos[current.AuthInfo] = namespace, &clientcmdapi.AuthInfo{Token: token.Status.Token}
	r := researcher{s, filepath.Join(t.TempDir(), "kubeconfig")}
	fleettest.Must(t, clientcmd.WriteToFile(*file, r.kubeconfig))
	return r
}

func (r researcher) command(ctx context.Context, program string, args ...string) *exec.Cmd {
	return r.site.command(ctx, program, append(args, "--kubeconfig="+r.kubeconfig)...)
}

// researcherNeedsOnlyTheHub runs testdata/training.yaml, whose containers print what they were given and
// then wait for an annotation.
func (s *site) researcherNeedsOnlyTheHub(t *testing.T) {
	ctx := t.Context()
	shardfleet, err := s.program()
	fleettest.Must(t, err)
	author, stranger := s.addResearcher(t, researchNamespace), s.addResearcher(t, researchNamespace+"-other")
	s.addLocalQueue(t, researchNamespace)

	manifest, err := os.ReadFile(filepath.Join("testdata", "training.yaml"))
	fleettest.Must(t, err)
	apply := author.command(ctx, "kubectl", "apply", "--filename=-")
	apply.Stdin = strings.NewReader(strings.ReplaceAll(string(manifest), "SHELL_IMAGE", s.shellImage))
	_, err = output(apply)
	fleettest.Must(t, err)
	started := []string{"rank 0 starts 12 epochs with open-sesame", "rank 1 starts 12 epochs with open-sesame"}
	ended := []string{"rank 0 is done", "rank 1 is done"}
	prints := func(want []string, args ...string) func(context.Context) error {
		return func(ctx context.Context) error {
			out, err := output(author.command(ctx, shardfleet, append([]string{"logs", "job/training"}, args...)...))
			if err != nil {
				return err
			}
			return hasEachOnce(out, want...)
		}
	}

	fleettest.Eventually(t, "the running containers' output", prints(started))
	// The fleet made the worker's namespace, and never deletes one.
	namespace := &corev1.Namespace{}
	fleettest.Must(t, s.worker.Get(ctx, client.ObjectKey{Name: researchNamespace}, namespace))
	s.worker.made = append(s.worker.made, namespace)
	fleettest.Eventually(t, "the Service to name both ranks", s.ranksHaveNames)
	fleettest.Eventually(t, "the kubelet's Events", func(ctx context.Context) error {
		out, err := output(author.command(ctx, shardfleet, "logs", "job/training", "--pods"))
		if err == nil && (strings.Count(out, " Running ") != 2 || strings.Count(out, " Started  ") != 2) {
			err = fmt.Errorf("the list is:\n%s", out)
		}
		return err
	})
	following, err := process.Start(author.command(ctx, shardfleet, "logs", "job/training", "--follow"), filepath.Join(s.dir, "followed.log"))
	fleettest.Must(t, err)
	t.Cleanup(following.Kill)
	fleettest.Eventually(t, "the followed output", func(context.Context) error { return hasEachOnce(following.Log(), started...) })

	var workloads v1alpha1.QueuedWorkloadList
	var pods corev1.PodList
	fleettest.Must(t, s.hub.List(ctx, &workloads, client.InNamespace(researchNamespace)))
	fleettest.Must(t, s.worker.List(ctx, &pods, client.InNamespace(researchNamespace)))
	if len(workloads.Items) != 1 || len(pods.Items) != 2 {
		t.Fatalf("there are %d Workloads and %d pods, want 1 and 2", len(workloads.Items), len(pods.Items))
	}
	w := &workloads.Items[0]
	log := fmt.Sprintf("%s/namespaces/%s/queuedworkloads/%s/log?pod=%s", v1alpha1.LogsPath, researchNamespace, w.Name, pods.Items[0].Name)
	if out, err := output(author.command(ctx, "kubectl", "get", "--raw", log)); err != nil || !strings.Contains(out, " starts") {
		t.Errorf("the author asks for %s, and gets %q and %v", log, out, err)
	}
	for _, cmd := range []*exec.Cmd{
		stranger.command(ctx, "kubectl", "get", "--raw", log),
		stranger.command(ctx, shardfleet, "logs", "job/training", "--namespace="+researchNamespace),
	} {
		if out, err := output(cmd); err == nil || !strings.Contains(err.Error(), "is forbidden") {
			t.Errorf("a tenant of another namespace runs %s, and gets %q and %v", cmd, out, err)
		}
	}

	for _, pod := range pods.Items {
		fleettest.Must(t, s.worker.Patch(ctx, &pod, controlplane.MergePatch(`{"metadata": {"annotations": {"e2e.shardfleet.dev/finish": "now"}}}`)))
	}
	patient, cancel := context.WithTimeout(ctx, fleettest.Patience)
	defer cancel()
	fleettest.Must(t, following.Wait(patient))
	fleettest.Must(t, hasEachOnce(following.Log(), append(started, ended...)...))
	s.awaitComplete(t, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: researchNamespace, Name: "training"}})
	fleettest.Must(t, prints(append(started, ended...))(ctx))
	if fleettest.Must(t, s.hub.Get(ctx, client.ObjectKeyFromObject(w), w)); w.Status.Attempt != 1 {
		t.Errorf("the Job ran on attempt %d", w.Status.Attempt)
	}
}

// ranksHaveNames reads what a cluster's DNS would answer from.
func (s *site) ranksHaveNames(ctx context.Context) error {
	var found discoveryv1.EndpointSliceList
	if err := s.worker.List(ctx, &found, client.InNamespace(researchNamespace), client.MatchingLabels{discoveryv1.LabelServiceName: "ranks"}); err != nil {
		return err
	}
	names := sets.New[string]()
	for _, slice := range found.Items {
		for _, endpoint := range slice.Endpoints {
			names.Insert(ptr.Deref(endpoint.Hostname, ""))
		}
	}
	if !names.Equal(sets.New("training-0", "training-1")) {
		return fmt.Errorf("its endpoints are named %q", sets.List(names))
	}
	return nil
}

func hasEachOnce(out string, lines ...string) error {
	for _, line := range lines {
		if strings.Count(out, line+"\n") != 1 {
			return fmt.Errorf("want %q once in:\n%s", line, out)
		}
	}
	return nil
}
