package inspect

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Facts is all that a [Report] depends on. Lists are sorted, and their objects must not be changed.
type Facts struct {
	Membership
	// Operator means that the fleet is another operator's, and so has none of the objects below.
	Operator bool
	// StatefulSets run the replicas, if the chart installed them.
	StatefulSets []*appsv1.StatefulSet
	Workers      []*v1alpha1.RemoteCluster
	Quotas       []*v1alpha1.ClusterQuota
	Shares       []*v1alpha1.QuotaShare
	Queues       []*v1alpha1.ClusterQueue
	LocalQueues  []*v1alpha1.LocalQueue
	Configs      []*v1alpha1.CustomConfig
	Tunings      []*v1alpha1.ClusterTuning
	Cohorts      []*v1alpha1.Cohort
	Offers       []*v1alpha1.WorkerOffer
	// Workloads lack their pod templates.
	Workloads []*v1alpha1.QueuedWorkload
	// Forecasts is by the ClusterQueues in which those wait. One that has not been published is empty.
	Forecasts map[string]*v1alpha1.QueueForecast
	// UnreadKinds says which of these lists are empty because they could not be read.
	UnreadKinds []Unread
}

// These begin an [Unread]'s What.
const (
	whatWorkers     = "RemoteClusters"
	whatOffers      = "WorkerOffers"
	whatQuotas      = "ClusterQuotas"
	whatQueues      = "ClusterQueues"
	whatLocalQueues = "LocalQueues"
	whatWorkloads   = "QueuedWorkloads"
)

// errOf returns why a kind is unread, or nil.
func (f Facts) errOf(what string) error {
	for _, u := range f.UnreadKinds {
		if strings.HasPrefix(u.What, what) {
			return fmt.Errorf("cannot list %s: %s", u.What, u.Why)
		}
	}
	return nil
}

func (f Facts) lacks(what string) bool { return f.errOf(what) != nil }

// JobsErr returns why the Workloads are unread, or nil.
func (f Facts) JobsErr() error { return f.errOf(whatWorkloads) }

// Reader gathers one fleet's facts.
type Reader struct {
	hub *Hub
	// fleet is zero if the membership is of no interest.
	fleet       client.ObjectKey
	collections []collection
	forecasts   forecasts
	operator    bool
}

// NewReader reads the fleet whose ShardMap has the given name. With namespaces, as for a tenant, it reads namespaced kinds only there.
func NewReader(h *Hub, fleet client.ObjectKey, namespaces ...string) *Reader {
	all := append(capacityKinds(h),
		collect(h, "StatefulSets in "+fleet.Namespace, &appsv1.StatefulSet{}, nil, func(f *Facts) *[]*appsv1.StatefulSet { return &f.StatefulSets },
			client.InNamespace(fleet.Namespace), client.MatchingLabels{"app.kubernetes.io/name": fleet.Name}),
		collect(h, whatQuotas, &v1alpha1.ClusterQuota{}, nil, func(f *Facts) *[]*v1alpha1.ClusterQuota { return &f.Quotas }),
		collect(h, "CustomConfigs", &v1alpha1.CustomConfig{}, nil, func(f *Facts) *[]*v1alpha1.CustomConfig { return &f.Configs }),
		collect(h, "ClusterTunings", &v1alpha1.ClusterTuning{}, nil, func(f *Facts) *[]*v1alpha1.ClusterTuning { return &f.Tunings }))
	if len(namespaces) == 0 {
		namespaces = []string{metav1.NamespaceAll}
	}
	for _, namespace := range sets.List(sets.New(namespaces...)) {
		all = append(all, localQueuesIn(h, namespace), workloadsIn(h, namespace),
			collect(h, in("QuotaShares", namespace), &v1alpha1.QuotaShare{}, trimShare, func(f *Facts) *[]*v1alpha1.QuotaShare { return &f.Shares }, client.InNamespace(namespace)))
	}
	return &Reader{hub: h, fleet: fleet, collections: all}
}

// NewOperatorReader reads the fleet of an operator that runs under shard.NewManager.
func NewOperatorReader(h *Hub, fleet client.ObjectKey) *Reader {
	return &Reader{hub: h, fleet: fleet, operator: true}
}

// NewJobReader reads only what [Jobs] needs, in one namespace or, if that is empty, in all.
func NewJobReader(h *Hub, namespace string) *Reader {
	return &Reader{hub: h, collections: []collection{workloadsIn(h, namespace)}}
}

// ReadCapacity reads only what [Top] needs. For a user who may not list ClusterQueues, that is one namespace's LocalQueues.
func ReadCapacity(ctx context.Context, h *Hub, namespace string) (Capacity, error) {
	r := &Reader{hub: h, collections: append(capacityKinds(h), workloadsIn(h, metav1.NamespaceAll))}
	if err := h.List(ctx, &v1alpha1.ClusterQueueList{}, client.Limit(1)); apierrors.IsForbidden(err) {
		r.collections = append(capacityKinds(h), localQueuesIn(h, namespace))
	} else if err != nil {
		return Capacity{}, fmt.Errorf("listing ClusterQueues: %w", err)
	}
	facts, err := r.Once(ctx)
	return Top(facts), cmp.Or(err, facts.errOf(whatLocalQueues))
}

func capacityKinds(h *Hub) []collection {
	return []collection{
		collect(h, whatWorkers, &v1alpha1.RemoteCluster{}, nil, func(f *Facts) *[]*v1alpha1.RemoteCluster { return &f.Workers }),
		collect(h, whatOffers, &v1alpha1.WorkerOffer{}, nil, func(f *Facts) *[]*v1alpha1.WorkerOffer { return &f.Offers }),
		collect(h, whatQueues, &v1alpha1.ClusterQueue{}, nil, func(f *Facts) *[]*v1alpha1.ClusterQueue { return &f.Queues }),
		collect(h, "Cohorts", &v1alpha1.Cohort{}, nil, func(f *Facts) *[]*v1alpha1.Cohort { return &f.Cohorts }),
	}
}

func localQueuesIn(h *Hub, namespace string) collection {
	return collect(h, in(whatLocalQueues, namespace), &v1alpha1.LocalQueue{}, nil, func(f *Facts) *[]*v1alpha1.LocalQueue { return &f.LocalQueues }, client.InNamespace(namespace))
}

func workloadsIn(h *Hub, namespace string) collection {
	return collect(h, in(whatWorkloads, namespace), &v1alpha1.QueuedWorkload{}, trimWorkload, func(f *Facts) *[]*v1alpha1.QueuedWorkload { return &f.Workloads }, client.InNamespace(namespace))
}

func in(what, namespace string) string {
	if namespace == metav1.NamespaceAll {
		return what
	}
	return what + " in " + namespace
}

func trimShare(s *v1alpha1.QuotaShare) { s.Status.Reservations, s.Status.Wanted = nil, nil }

func trimWorkload(w *v1alpha1.QueuedWorkload) {
	for i := range w.Spec.PodSets {
		w.Spec.PodSets[i].Template = corev1.PodTemplateSpec{}
	}
}

func (r *Reader) membership(ctx context.Context) (Membership, error) {
	if r.fleet.Name == "" {
		return Membership{}, nil
	}
	return r.hub.ReadMembership(ctx, r.fleet)
}

// Once lists everything. It fails only if the hub does not answer.
func (r *Reader) Once(ctx context.Context) (Facts, error) {
	m, err := r.membership(ctx)
	if err != nil {
		return Facts{}, err
	}
	r.each(func(c collection) { c.list(ctx) })
	return r.facts(ctx, m), ctx.Err()
}

// Follow watches everything but the membership until ctx ends, and outlasts any outage.
func (r *Reader) Follow(ctx context.Context) { r.each(func(c collection) { c.follow(ctx) }) }

// Latest is for use while Follow runs. It reads the membership, which also shows that the hub
// answers and what time it is there.
func (r *Reader) Latest(ctx context.Context) (Facts, error) {
	m, err := r.membership(ctx)
	if err != nil {
		return Facts{}, err
	}
	return r.facts(ctx, m), nil
}

func (r *Reader) each(do func(collection)) {
	var wg sync.WaitGroup
	for _, c := range r.collections {
		wg.Go(func() { do(c) })
	}
	wg.Wait()
}

func (r *Reader) facts(ctx context.Context, m Membership) Facts {
	facts := Facts{Membership: m, Operator: r.operator}
	for _, c := range r.collections {
		c.fill(ctx, &facts)
	}
	r.forecasts.fill(ctx, r.hub, &facts)
	facts.Now = cmp.Or(facts.Now, r.hub.runningTime())
	return facts
}
