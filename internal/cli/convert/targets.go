package convert

import (
	"cmp"
	"regexp"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

const (
	// admiraltySecretKey is where Admiralty looks for a kubeconfig unless it is told otherwise.
	admiraltySecretKey = "config"
	// maxRegexp is the bound of a RemoteCluster's schema.
	maxRegexp = 1024
)

// target converts Admiralty's Target and ClusterTarget, each of which has a virtual node.
func (c *converter) target(obj *manifest.Object) {
	spec := obj.Field("spec")
	secret := spec.Field("kubeconfigSecret")
	switch self := spec.Field("self").Bool(); {
	case self == secret.Present():
		spec.Fail("it needs either self: true or a kubeconfigSecret")
		return
	case self:
		c.skip(obj, Lost, "spec.self is the hub, which cannot be a worker: make a ClusterQueue with runOn: Hub")
		return
	}

	name := c.clusterName(obj, "RemoteCluster", validation.LabelValueMaxLength)
	// Secrets of many namespaces are copied into the fleet's, so each copy is named after its worker.
	secretName := c.claim("Secret", name, validation.DNS1123SubdomainMaxLength, obj.Kind)
	c.emit("RemoteCluster", &v1alpha1.RemoteCluster{
		ObjectMeta: c.metadata(obj, name),
		Spec: v1alpha1.RemoteClusterSpec{
			KubeConfig:  &v1alpha1.KubeConfigSource{SecretName: secretName},
			VirtualNode: &v1alpha1.VirtualNode{ExcludedLabelsRegexp: readExcludedLabels(spec.Field("excludedLabelsRegexp"))},
		},
	})

	from, namespace := readName(secret.Field("name")), obj.Namespace
	if obj.Kind == "ClusterTarget" {
		namespace = readName(secret.Field("namespace"))
	} else {
		c.lose(obj.Field("metadata", "namespace"), "a RemoteCluster serves every namespace, and needs an account that may: limit its use with the ClusterQueues' selectors")
	}
	if namespace != "" {
		from = namespace + "/" + from
	}
	c.note(secret, "copy the key %.253s of the Secret %s to the key %s of a Secret %s in the fleet's namespace",
		cmp.Or(secret.Field("key").Text(), admiraltySecretKey), from, v1alpha1.KubeConfigSecretKey, secretName)
	c.loseUnless(secret.Field("context"), "only a kubeconfig's current context is used: make this the current one in the copy")
}

func readExcludedLabels(v *manifest.Value) string {
	expression := v.Text()
	if len(expression) > maxRegexp {
		v.Fail("may have at most %d characters", maxRegexp)
	} else if _, err := regexp.Compile(expression); err != nil {
		v.Fail("%v", err)
	}
	if v.Present() && expression == "" {
		return ".*" // To Admiralty an empty expression matches every label, and here it is no expression.
	}
	return expression
}
