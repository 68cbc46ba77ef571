package quotaspec

import (
	"maps"

	corev1 "k8s.io/api/core/v1"
	apiservercel "k8s.io/apiserver/pkg/cel"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// A rule sees only what a trimmed pod keeps and admission does not change. Every field is present,
// empty if unset, and naming any other is a compile error. podType and podValue must agree.

type fields = map[string]*apiservercel.DeclType

var (
	text      = apiservercel.StringType
	textMap   = apiservercel.NewMapType(text, text, -1)
	amounts   = object("Resources", fields{"requests": textMap, "limits": textMap})
	container = object("Container", fields{"name": text, "image": text, "resources": amounts})
	podType   = object("Pod", fields{
		"metadata": object("Metadata", fields{
			"name": text, "namespace": text, "labels": textMap, "annotations": textMap,
			"ownerReferences": apiservercel.NewListType(object("Owner", fields{"apiVersion": text, "kind": text, "name": text}), -1),
		}),
		"spec": object("Spec", fields{
			"containers": apiservercel.NewListType(container, -1), "initContainers": apiservercel.NewListType(container, -1),
			"resources": amounts, "overhead": textMap, "nodeSelector": textMap,
			"priorityClassName": text, "runtimeClassName": text, "serviceAccountName": text,
		}),
	})
)

func object(name string, types fields) *apiservercel.DeclType {
	declared := make(map[string]*apiservercel.DeclField, len(types))
	for field, t := range types {
		declared[field] = apiservercel.NewDeclField(field, t, true, nil, nil)
	}
	return apiservercel.NewObjectType("shardfleet."+name, declared)
}

// value is an object as CEL takes it.
type value = map[string]any

func podValue(pod *corev1.Pod) value {
	labels, annotations := maps.Clone(pod.Labels), maps.Clone(pod.Annotations)
	delete(labels, v1alpha1.WaitingLabel)
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	owners := make([]value, len(pod.OwnerReferences))
	for i, owner := range pod.OwnerReferences {
		owners[i] = value{"apiVersion": owner.APIVersion, "kind": owner.Kind, "name": owner.Name}
	}
	return value{
		"metadata": value{
			"name": pod.Name, "namespace": pod.Namespace, "labels": labels, "annotations": annotations, "ownerReferences": owners,
		},
		"spec": value{
			"containers": containerValues(pod.Spec.Containers), "initContainers": containerValues(pod.Spec.InitContainers),
			"resources":          resourcesValue(ptr.Deref(pod.Spec.Resources, corev1.ResourceRequirements{})),
			"overhead":           amountValues(pod.Spec.Overhead),
			"nodeSelector":       pod.Spec.NodeSelector,
			"priorityClassName":  pod.Spec.PriorityClassName,
			"runtimeClassName":   ptr.Deref(pod.Spec.RuntimeClassName, ""),
			"serviceAccountName": pod.Spec.ServiceAccountName,
		},
	}
}

func containerValues(containers []corev1.Container) []value {
	values := make([]value, len(containers))
	for i, c := range containers {
		values[i] = value{"name": c.Name, "image": c.Image, "resources": resourcesValue(c.Resources)}
	}
	return values
}

func resourcesValue(r corev1.ResourceRequirements) value {
	return value{"requests": amountValues(r.Requests), "limits": amountValues(r.Limits)}
}

func amountValues(list resources.List) map[string]string {
	values := make(map[string]string, len(list))
	for name, amount := range list {
		values[string(name)] = amount.String()
	}
	return values
}
