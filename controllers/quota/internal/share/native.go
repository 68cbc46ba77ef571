package share

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// grantAnnotation, on a managed ResourceQuota, names the grant that its limits come from, as
// "share UID/quota generation/native revision". Since every new grant changes it, a late write of
// an older one meets a conflict.
const grantAnnotation = "shardfleet.dev/grant"

// recountKey is in a managed ResourceQuota, where it limits nothing, from a change of its limits until it
// has been quiet for recountAfter. On each change kube-controller-manager counts afresh from its caches,
// and so forgets the objects that are just being created. Removing the key has it count once more.
const recountKey corev1.ResourceName = "shardfleet.dev/recount"

// observation is since when a ResourceQuota has been at one version.
type observation struct {
	version string
	since   time.Time
}

// unlimited is the limit of a ResourceQuota that only counts.
var unlimited = resource.MustParse("1E")

func nativeQuotaName(native *corev1.ResourceQuota) string {
	return strings.TrimPrefix(native.Name, v1alpha1.ResourceQuotaPrefix)
}

// Limited reports whether the namespace has had all its managed ResourceQuotas in force. It is also true of
// one that needs none but is selected by annotation, as that shares the webhooks of all such quotas.
func Limited(v View) bool {
	needed, was := false, v.Namespace.GetLabels()[v1alpha1.LimitedLabel] == "true"
	for _, q := range v.Quotas {
		if !q.Enforces() || len(q.NativeHard) == 0 {
			needed = needed || q.NeedsLabel()
			continue
		}
		inForce := func(n *corev1.ResourceQuota) bool { return nativeQuotaName(n) == q.Name && len(n.Status.Hard) > 0 }
		if needed = true; !was && !slices.ContainsFunc(v.Natives, inForce) {
			return false
		}
	}
	return needed
}

// needsNative is false for an audit of count/pods alone, which the pods themselves answer.
func (a *account) needsNative() bool {
	_, countsPods := a.quota.NativeHard[quotaspec.CountPods]
	onlyPods := countsPods && len(a.quota.NativeHard) == 1
	return len(a.quota.NativeHard) > 0 && !a.terminating && (a.quota.Enforces() || !onlyPods)
}

// nativeCounted reports whether Kubernetes has counted every native key of this generation.
func (a *account) nativeCounted() bool {
	if !a.needsNative() {
		return true
	}
	if a.native == nil {
		return false
	}
	generation, _ := a.nativeGrant()
	for name := range a.quota.NativeHard {
		if _, counted := a.native.Status.Hard[name]; !counted {
			return false
		}
	}
	return generation >= a.quota.Generation
}

func (a *account) nativeUsed() resources.List {
	if a.terminating {
		// The ResourceQuota is deleted along with what it counts, and a claim outlasts both until its pod has gone.
		last := resources.Only(a.stored.Status.Used, a.quota.NativeHard)
		delete(last, quotaspec.CountPods)
		return last
	}
	if a.native == nil || !a.needsNative() {
		return nil
	}
	return resources.Only(a.native.Status.Used, a.quota.NativeHard)
}

// nativeGrant returns which of this share's grants the ResourceQuota has, or zeros.
func (a *account) nativeGrant() (generation, revision int64) {
	parts := strings.Split(a.native.Annotations[grantAnnotation], "/")
	if len(parts) == 3 && parts[0] == string(a.stored.UID) {
		generation, _ = strconv.ParseInt(parts[1], 10, 64)
		revision, _ = strconv.ParseInt(parts[2], 10, 64)
	}
	return generation, revision
}

// nativeHard returns the most that the ResourceQuota may allow. That falls to the grant only once
// the grant is in the ResourceQuota's status, which is what admission reads.
func (a *account) nativeHard() resources.List {
	if !a.needsNative() || !a.quota.Enforces() || a.bypassed {
		return nil
	}
	most := resources.Only(a.next.Spec.Granted, a.quota.NativeHard)
	inForce := a.native != nil && !a.nativeDiffers(a.wantedNative()) && equality.Semantic.DeepEqual(a.native.Status.Hard, a.native.Spec.Hard)
	if !inForce {
		if a.native != nil { // It may still be unlimited, from an audit or a bypass.
			resources.Raise(most, resources.Only(a.native.Spec.Hard, a.quota.NativeHard))
			resources.Raise(most, resources.Only(a.native.Status.Hard, a.quota.NativeHard))
		}
		resources.Raise(most, resources.Only(a.stored.Status.NativeHard, a.quota.NativeHard))
	}
	return most
}

func (a *account) wantedNative() *corev1.ResourceQuota {
	native := &corev1.ResourceQuota{}
	native.Namespace, native.Name = a.stored.Namespace, v1alpha1.ResourceQuotaPrefix+a.quota.Name
	if a.native != nil {
		native = a.native.DeepCopy()
	}
	metav1.SetMetaDataLabel(&native.ObjectMeta, v1alpha1.NamespacePartitionLabel, a.stored.Labels[v1alpha1.NamespacePartitionLabel])
	metav1.SetMetaDataAnnotation(&native.ObjectMeta, grantAnnotation, fmt.Sprintf("%s/%d/%d", a.stored.UID, a.quota.Generation, a.stored.Spec.NativeRevision))

	hard := resources.Only(a.next.Spec.Granted, a.quota.NativeHard)
	if !a.quota.Enforces() || a.bypassed {
		for name := range hard {
			hard[name] = unlimited
		}
	}
	if a.native != nil && (awaitsRecount(a.native) || !resources.Equal(hard, a.native.Spec.Hard)) {
		hard[recountKey] = resource.Quantity{}
	}
	native.Spec = corev1.ResourceQuotaSpec{Hard: hard, Scopes: a.quota.Spec.Scopes, ScopeSelector: a.quota.Spec.ScopeSelector}
	return native
}

func awaitsRecount(native *corev1.ResourceQuota) bool {
	_, awaits := native.Spec.Hard[recountKey]
	return awaits
}

func (a *account) nativeDiffers(wanted *corev1.ResourceQuota) bool {
	return !maps.Equal(a.native.Annotations, wanted.Annotations) || !equality.Semantic.DeepEqual(a.native.Spec, wanted.Spec)
}

// syncNative runs after the share is saved, so the share already answers for any higher limit.
func (ad *Admitter) syncNative(ctx context.Context, a *account, now time.Time, out *Outcome) error {
	if a.terminating || a.native == nil && !a.needsNative() {
		return nil
	}
	wanted := a.wantedNative()
	if a.native == nil {
		return ad.hub.SaveNative(ctx, wanted)
	}
	if generation, revision := a.nativeGrant(); generation > a.quota.Generation || revision > a.stored.Spec.NativeRevision {
		return ErrBehind
	}
	// Scopes cannot be edited, so the next step makes the ResourceQuota anew.
	if !a.needsNative() || !equality.Semantic.DeepEqual(a.native.Spec.Scopes, wanted.Spec.Scopes) {
		return client.IgnoreNotFound(ad.hub.DeleteNative(ctx, a.native))
	}
	if a.nativeDiffers(wanted) {
		return ad.hub.SaveNative(ctx, wanted)
	}
	if !awaitsRecount(a.native) {
		delete(ad.natives, a.native.Name)
		return nil
	}
	seen := ad.natives[a.native.Name]
	if seen.version != a.native.ResourceVersion || seen.since.After(now) {
		seen = observation{a.native.ResourceVersion, now}
		ad.natives[a.native.Name] = seen
	}
	if left := recountAfter - now.Sub(seen.since); left > 0 {
		out.RecheckIn(left)
		return nil
	}
	delete(wanted.Spec.Hard, recountKey)
	return ad.hub.SaveNative(ctx, wanted)
}
