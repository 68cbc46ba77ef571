package install

import (
	"context"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/await"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// fleetKey names the StatefulSet and the ShardMap, whatever the release is called.
var fleetKey = client.ObjectKey{Namespace: releaseNamespace, Name: "shardfleet"}

// A replicaSet has the UID of each replica's pod, by its name.
type replicaSet map[string]types.UID

// pack returns the path of the chart, packaged under a version.
func (s *site) pack(t *testing.T, version string) string {
	t.Helper()
	_, err := s.helm(t.Context(), "package", filepath.Join(s.root, "charts", "shardfleet"), "--version="+version, "--destination="+s.dir)
	fleettest.Must(t, err)
	return filepath.Join(s.dir, "shardfleet-"+version+".tgz")
}

// values names the image and the reader of metrics, and lets Secrets follow their Jobs. All else keeps its default.
func (s *site) values() []string {
	repository, digest, _ := strings.Cut(s.image, "@")
	var tag string
	if colon := strings.LastIndex(repository, ":"); colon > strings.LastIndex(repository, "/") {
		repository, tag = repository[:colon], repository[colon+1:]
	}
	return []string{
		"--set-string=image.repository=" + repository,
		"--set-string=image.tag=" + tag,
		"--set-string=image.digest=" + digest,
		"--set=exportSecrets.enabled=true",
		fmt.Sprintf(`--set-json=metrics.readers=[{"kind": "ServiceAccount", "namespace": %q, "name": %q}]`, releaseNamespace, metricsReader),
	}
}

// release runs helm, and waits until that many replicas share the partitions and no other pod is left.
func (s *site) release(t *testing.T, shards int, helm ...string) replicaSet {
	t.Helper()
	_, err := s.helm(t.Context(), append(helm, "--wait")...)
	fleettest.Must(t, err)
	var replicas replicaSet
	fleettest.Eventually(t, fmt.Sprintf("%d replicas to settle", shards), func(ctx context.Context) error {
		if replicas, err = s.rolledOut(ctx, shards); err != nil {
			return err
		}
		return s.shared(ctx, replicas)
	})
	return replicas
}

func (s *site) rolledOut(ctx context.Context, shards int) (replicaSet, error) {
	var set appsv1.StatefulSet
	if err := s.hub.Get(ctx, fleetKey, &set); err != nil {
		return nil, err
	}
	if st := set.Status; st.ObservedGeneration != set.Generation || int(st.UpdatedReplicas) != shards || int(st.ReadyReplicas) != shards {
		return nil, fmt.Errorf("the StatefulSet's status in generation %d is %+v", set.Generation, st)
	}
	var pods corev1.PodList
	if err := s.hub.List(ctx, &pods, client.InNamespace(releaseNamespace), client.MatchingLabels(set.Spec.Selector.MatchLabels)); err != nil {
		return nil, err
	}
	replicas := replicaSet{}
	for _, pod := range pods.Items {
		for _, container := range pod.Status.ContainerStatuses {
			if container.RestartCount > 0 {
				return nil, await.Final(fmt.Errorf("%s has restarted: %+v", pod.Name, container.LastTerminationState.Terminated))
			}
		}
		replicas[pod.Name] = pod.UID
	}
	if len(replicas) != shards {
		return nil, fmt.Errorf("the pods are %v", replicas)
	}
	return replicas, nil
}

// shared returns nil if each replica owns some partitions, together they own all, and none is changing hands.
func (s *site) shared(ctx context.Context, replicas replicaSet) error {
	var shardMap v1alpha1.ShardMap
	if err := s.hub.Get(ctx, fleetKey, &shardMap); err != nil {
		return err
	}
	total := 0
	for _, shard := range shardMap.Spec.Shards {
		owned, err := partition.Parse(string(shard.Owned))
		if err != nil {
			return await.Final(err)
		}
		if replicas[shard.Name] == "" || owned.Len() == 0 || shard.Warming != "" || shard.Releasing != "" {
			return fmt.Errorf("the shard of %s is in a handover in epoch %d", shard.Name, shardMap.Spec.Epoch)
		}
		total += owned.Len()
	}
	if len(shardMap.Spec.Shards) != len(replicas) || total != partition.Count {
		return fmt.Errorf("%d shards own %d partitions", len(shardMap.Spec.Shards), total)
	}
	return nil
}

// refusesUnrestrictedPods shows that the profile is in force, so that running there means something.
func (s *site) refusesUnrestrictedPods(t *testing.T) {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: releaseNamespace, Name: "unrestricted"}, Spec: s.podSpec()}
	pod.Spec.SecurityContext = nil
	if err := s.hub.Create(t.Context(), pod, client.DryRunAll); err == nil || !strings.Contains(err.Error(), `violates PodSecurity "restricted`) {
		t.Fatalf("creating a pod that may run as root: got %v, want a refusal by Pod Security", err)
	}
}

// podSpec prints the product's version and ends. It names no user, so the kubelet checks the image's.
func (s *site) podSpec() corev1.PodSpec {
	return corev1.PodSpec{
		RestartPolicy:                corev1.RestartPolicyNever,
		AutomountServiceAccountToken: new(false),
		SecurityContext: &corev1.PodSecurityContext{
			RunAsNonRoot:   new(true),
			SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
		},
		Containers: []corev1.Container{{
			Name:            "main",
			Image:           s.image,
			ImagePullPolicy: corev1.PullIfNotPresent,
			Args:            []string{"--version"},
			SecurityContext: &corev1.SecurityContext{
				AllowPrivilegeEscalation: new(false),
				Capabilities:             &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
			},
		}},
	}
}

// idlePodSpec is for a scheduler that does not exist. Its pod counts, takes no room, and never ends.
func (s *site) idlePodSpec() corev1.PodSpec {
	spec := s.podSpec()
	spec.SchedulerName = name
	return spec
}
