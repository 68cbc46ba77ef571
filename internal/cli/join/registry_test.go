package join

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestAdmit(t *testing.T) {
	cluster := func(name string, source v1alpha1.KubeConfigSource, id types.UID) v1alpha1.RemoteCluster {
		return v1alpha1.RemoteCluster{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: v1alpha1.RemoteClusterSpec{KubeConfig: &source}, Status: v1alpha1.RemoteClusterStatus{ClusterID: id},
		}
	}
	secret := func(name, id string) *metav1.PartialObjectMetadata {
		return &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{clusterIDAnnotation: id}}}
	}
	workers := registry{
		clusters: []v1alpha1.RemoteCluster{
			cluster("active", v1alpha1.KubeConfigSource{SecretName: "renamed"}, "a"),
			cluster("unreached", v1alpha1.KubeConfigSource{SecretName: "unreached"}, ""),
			cluster("file", v1alpha1.KubeConfigSource{Path: "file"}, ""),
		},
		secrets: []*metav1.PartialObjectMetadata{secret("unreached", "u"), secret("deleted", "d")},
	}
	for name, c := range map[string]struct {
		name                string
		id                  types.UID
		wantSecret, wantErr string
	}{
		"a new worker":                              {"new", "n", "new", ""},
		"the same worker keeps its Secret":          {"active", "a", "renamed", ""},
		"a Secret alone holds no name":              {"deleted", "n", "deleted", ""},
		"a Secret alone holds no cluster":           {"new", "d", "new", ""},
		"a name is not repointed":                   {"active", "n", "", "another cluster"},
		"nor is one that no replica has reached":    {"unreached", "n", "", "another cluster"},
		"a cluster does not join twice":             {"new", "a", "", "already joined as active"},
		"nor does one that no replica has reached":  {"new", "u", "", "already joined as unreached"},
		"a kubeconfig in a file is not replaced":    {"file", "n", "", "from a file"},
		"another worker's Secret is not taken over": {"renamed", "n", "", "active uses the Secret"},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := workers.admit(c.name, c.id)
			expectError(t, err, c.wantErr)
			if got != c.wantSecret {
				t.Errorf("got the Secret %q, want %q", got, c.wantSecret)
			}
		})
	}
}
