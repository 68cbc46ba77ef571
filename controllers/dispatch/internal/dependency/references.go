package dependency

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/shardfleet/shardfleet/internal/jobkind"
)

// reference is an object that a Job names.
type reference struct {
	kind *kind
	name string
	// optional means that the pods can start without it.
	optional bool
}

// ambient is what every cluster makes for itself, in each namespace. The hub's would be wrong on a worker.
var ambient = []reference{
	{kind: serviceAccount, name: defaultAccount},
	{kind: configMap, name: "kube-root-ca.crt"},
	{kind: configMap, name: "openshift-service-ca.crt"},
}

type references []reference

// referencesOf returns what the pods' specs name, in no order and perhaps twice.
func referencesOf(podSets []jobkind.PodSet) references {
	var refs references
	for _, set := range podSets {
		spec := &set.Template.Spec
		refs.require(serviceAccount, cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount))
		refs.require(runtimeClass, ptr.Deref(spec.RuntimeClassName, ""))
		refs.require(priorityClass, spec.PriorityClassName)
		// An operator may be the one to make it.
		refs.add(service, spec.Subdomain, new(true))
		for _, pull := range spec.ImagePullSecrets {
			refs.require(secret, pull.Name)
		}
		for _, claim := range spec.ResourceClaims {
			refs.require(deviceClaim, ptr.Deref(claim.ResourceClaimName, ""))
			refs.require(claimTemplate, ptr.Deref(claim.ResourceClaimTemplateName, ""))
		}
		for i := range spec.Volumes {
			refs.addVolume(&spec.Volumes[i].VolumeSource)
		}
		containers := slices.Concat(spec.InitContainers, spec.Containers)
		for i := range containers {
			refs.addEnvironment(&containers[i])
		}
	}
	return refs
}

// distinct returns each object once, in order. It is optional only if every mention is.
func (r *references) distinct() references {
	required := sets.New(slices.DeleteFunc(slices.Clone(*r), func(ref reference) bool { return ref.optional })...)
	all := slices.DeleteFunc(slices.Clone(*r), func(ref reference) bool {
		return ref.optional && required.Has(reference{kind: ref.kind, name: ref.name})
	})
	slices.SortFunc(all, func(a, b reference) int {
		return cmp.Or(cmp.Compare(a.kind.name, b.kind.name), cmp.Compare(a.name, b.name))
	})
	return slices.Compact(all)
}

func (r *references) require(k *kind, name string) { r.add(k, name, nil) }

func (r *references) add(k *kind, name string, optional *bool) {
	if name != "" && !slices.Contains(ambient, reference{kind: k, name: name}) {
		*r = append(*r, reference{k, name, ptr.Deref(optional, false)})
	}
}

func (r *references) addVolume(v *corev1.VolumeSource) {
	var credentials *corev1.LocalObjectReference
	switch {
	case v.Secret != nil:
		r.add(secret, v.Secret.SecretName, v.Secret.Optional)
	case v.ConfigMap != nil:
		r.add(configMap, v.ConfigMap.Name, v.ConfigMap.Optional)
	case v.Projected != nil:
		for _, source := range v.Projected.Sources {
			if source.Secret != nil {
				r.add(secret, source.Secret.Name, source.Secret.Optional)
			}
			if source.ConfigMap != nil {
				r.add(configMap, source.ConfigMap.Name, source.ConfigMap.Optional)
			}
		}
	case v.PersistentVolumeClaim != nil:
		r.require(volumeClaim, v.PersistentVolumeClaim.ClaimName)
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		r.require(storageClass, ptr.Deref(v.Ephemeral.VolumeClaimTemplate.Spec.StorageClassName, ""))
	case v.AzureFile != nil:
		r.require(secret, v.AzureFile.SecretName)
	case v.CSI != nil:
		credentials = v.CSI.NodePublishSecretRef
	case v.ISCSI != nil:
		credentials = v.ISCSI.SecretRef
	case v.FlexVolume != nil:
		credentials = v.FlexVolume.SecretRef
	}
	if credentials != nil {
		r.require(secret, credentials.Name)
	}
}

func (r *references) addEnvironment(c *corev1.Container) {
	for _, source := range c.EnvFrom {
		if ref := source.SecretRef; ref != nil {
			r.add(secret, ref.Name, ref.Optional)
		}
		if ref := source.ConfigMapRef; ref != nil {
			r.add(configMap, ref.Name, ref.Optional)
		}
	}
	for _, variable := range c.Env {
		source := ptr.Deref(variable.ValueFrom, corev1.EnvVarSource{})
		if ref := source.SecretKeyRef; ref != nil {
			r.add(secret, ref.Name, ref.Optional)
		}
		if ref := source.ConfigMapKeyRef; ref != nil {
			r.add(configMap, ref.Name, ref.Optional)
		}
	}
}
