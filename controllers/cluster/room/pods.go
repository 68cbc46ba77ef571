package room

import (
	"cmp"
	"context"
	"fmt"
	"hash/maphash"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	podresource "k8s.io/component-helpers/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/workload"
)

// id stands for a namespace and a name or UID in it, whatever their length.
type id uint64

var seed = maphash.MakeSeed()

func idOf[S ~string](namespace string, name S) id {
	return id(maphash.Comparable(seed, [2]string{namespace, string(name)}))
}

// pod is all that is kept of an unfinished Pod. It never changes.
type pod struct {
	// node is where it is bound or nominated.
	node     string
	requests fit.Amounts
	// owners is the UIDs that its labels and its controller give, one of which may be a Job's of the fleet.
	owners []id
	// graceEnds is zero unless it is terminating.
	graceEnds time.Time
	// unschedulable is as from [WhyUnschedulable].
	unschedulable string
}

func podOf(p *corev1.Pod, ownerLabels []string) *pod {
	kept := &pod{node: cmp.Or(p.Spec.NodeName, p.Status.NominatedNodeName), unschedulable: WhyUnschedulable(p)}
	if kept.node != "" {
		// While it is resized, a pod takes the larger of what it has and what it asks for.
		kept.requests = fit.AmountsOf(podresource.PodRequests(p, podresource.PodResourcesOptions{UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true}))
		kept.requests[corev1.ResourcePods] = 1
	}
	if p.DeletionTimestamp != nil {
		kept.graceEnds = p.DeletionTimestamp.Time
	}
	for _, key := range ownerLabels {
		if uid := p.Labels[key]; uid != "" {
			kept.owners = append(kept.owners, idOf(p.Namespace, uid))
		}
	}
	if owner := metav1.GetControllerOfNoCopy(p); owner != nil && owner.APIVersion != "apps/v1" {
		kept.owners = append(kept.owners, idOf(p.Namespace, owner.UID))
	}
	slices.Sort(kept.owners)
	kept.owners = slices.Compact(kept.owners)
	return kept
}

// awaitedVolumes is kube-scheduler's words for a pod whose volumes are still being made. Nothing else tells that from a lack of room.
var awaitedVolumes = []string{"unbound immediate PersistentVolumeClaims", "waiting for ephemeral volume controller"}

// WhyUnschedulable returns the scheduler's reason for leaving a pod without a node, unless that is about to pass.
func WhyUnschedulable(p *corev1.Pod) string {
	if p.Spec.NodeName != "" || p.Status.NominatedNodeName != "" || p.DeletionTimestamp != nil {
		return ""
	}
	for _, c := range p.Status.Conditions {
		if c.Type == corev1.PodScheduled && c.Reason == corev1.PodReasonUnschedulable &&
			!slices.ContainsFunc(awaitedVolumes, func(words string) bool { return strings.Contains(c.Message, words) }) {
			return fmt.Sprintf("%.500s", cmp.Or(c.Message, c.Reason))
		}
	}
	return ""
}

func (p *pod) equal(other *pod) bool {
	return p.node == other.node && p.graceEnds.Equal(other.graceEnds) && p.unschedulable == other.unschedulable &&
		slices.Equal(p.owners, other.owners) && maps.Equal(p.requests, other.requests)
}

// weight estimates the bytes that a pod takes in a podIndex.
func (p *pod) weight() int {
	const perPod, perEntry = 256, 32
	weight := perPod + len(p.node) + len(p.unschedulable) + perEntry*len(p.owners)
	for name := range p.requests {
		weight += perEntry + len(name)
	}
	return weight
}

// podIndex is a worker's unfinished pods.
type podIndex struct {
	byName  map[id]*pod
	byOwner map[id][]*pod
	byNode  map[string][]*pod
	// sums has what the pods of a node request, until they change.
	sums   map[string]fit.Amounts
	weight int
}

func newPodIndex() *podIndex {
	return &podIndex{byName: map[id]*pod{}, byOwner: map[id][]*pod{}, byNode: map[string][]*pod{}, sums: map[string]fit.Amounts{}}
}

// put stores a pod, or removes it if p is nil, and reports whether that changed anything.
func (x *podIndex) put(name id, p *pod) bool {
	old := x.byName[name]
	if old == p || old != nil && p != nil && old.equal(p) {
		return false
	}
	if old != nil {
		delete(x.byName, name)
		delete(x.sums, old.node)
		unlist(x.byNode, old.node, old)
		for _, owner := range old.owners {
			unlist(x.byOwner, owner, old)
		}
		x.weight -= old.weight()
	}
	if p != nil {
		x.byName[name] = p
		if p.node != "" {
			delete(x.sums, p.node)
			x.byNode[p.node] = append(x.byNode[p.node], p)
		}
		for _, owner := range p.owners {
			x.byOwner[owner] = append(x.byOwner[owner], p)
		}
		x.weight += p.weight()
	}
	return true
}

func unlist[K comparable](lists map[K][]*pod, key K, p *pod) {
	if lists[key] = slices.DeleteFunc(lists[key], func(other *pod) bool { return other == p }); len(lists[key]) == 0 {
		delete(lists, key)
	}
}

// on returns what the pods on a node request.
func (x *podIndex) on(node string) fit.Amounts {
	sum, known := x.sums[node]
	if pods := x.byNode[node]; !known && len(pods) > 0 {
		sum = fit.Amounts{}
		for _, p := range pods {
			sum.Add(p.requests, 1)
		}
		x.sums[node] = sum
	}
	return sum
}

// podWatch keeps a podIndex up to date.
type podWatch struct {
	// ownerLabels is the labels in which the enabled kinds' pods hold their Job's UID.
	ownerLabels []string
	changed     notify.Signal

	mu sync.Mutex // guards the fields below, and what index holds
	// index is out of date while there is a failure.
	index *podIndex
	// settled is set once the watch has opened or failed.
	settled bool
	failure *worker.Error
}

// follow runs until ctx ends.
func (w *podWatch) follow(ctx context.Context, conn *worker.Connection) {
	source := listwatch.Of(conn.Client, &corev1.Pod{}, workload.Unfinished)
	open := source.Watch
	// A list is handed over as an index, since even trimmed Pods would take several times the memory.
	var listed *podIndex
	source.List = func(ctx context.Context) ([]*corev1.Pod, string, error) {
		// An account that may list but not watch is spared the list.
		trial, err := open(ctx, metav1.ListOptions{SendInitialEvents: new(false), ResourceVersionMatch: metav1.ResourceVersionMatchNotOlderThan})
		if err == nil {
			trial.Stop()
		} else if apierrors.IsForbidden(err) {
			return nil, "", err
		}
		index := newPodIndex()
		version, err := worker.Each(ctx, conn, "Pods", &corev1.Pod{}, func(p *corev1.Pod) int {
			index.put(idOf(p.Namespace, p.Name), podOf(p, w.ownerLabels))
			return index.weight
		}, workload.Unfinished)
		if err == nil {
			listed = index
		}
		return nil, version, err
	}
	source.Watch = func(ctx context.Context, opts metav1.ListOptions) (watch.Interface, error) {
		inner, err := open(ctx, opts)
		if err != nil {
			return nil, err
		}
		return conn.Bounded(inner, "Pods", w.weight), nil
	}
	report := func(failure *worker.Error) {
		w.report(listed, failure)
		if listed = nil; failure != nil && failure.Reason == v1alpha1.ReasonAnswerTooLarge {
			notify.Sleep(ctx.Done(), tooManyRetry)
		}
	}
	(&worker.Follower[*corev1.Pod]{Plural: "Pods", Source: source, Sink: w, ListTimeout: podListTimeout, Report: report}).Run(ctx)
}

// report also takes the latest list, if there is a new one.
func (w *podWatch) report(listed *podIndex, failure *worker.Error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.index, w.failure, w.settled = cmp.Or(listed, w.index), failure, true
	w.changed.Raise()
}

func (w *podWatch) weight() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.index.weight
}

func (w *podWatch) Replace([]*corev1.Pod, string) {}
func (w *podWatch) Put(p *corev1.Pod)             { w.put(idOf(p.Namespace, p.Name), podOf(p, w.ownerLabels)) }
func (w *podWatch) Delete(p *corev1.Pod)          { w.put(idOf(p.Namespace, p.Name), nil) }

func (w *podWatch) put(name id, p *pod) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.index.put(name, p) {
		w.changed.Raise()
	}
}
