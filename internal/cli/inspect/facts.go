package inspect

import (
	"context"
	"sync"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// Facts is all that a [Report] depends on. Lists are sorted, and their objects must not be changed.
type Facts struct {
	Membership
	// StatefulSets run the replicas, if the chart installed them.
	StatefulSets []*appsv1.StatefulSet
	Workers      []*v1alpha1.RemoteCluster
	Quotas       []*v1alpha1.ClusterQuota
	Shares       []*v1alpha1.QuotaShare
	Queues       []*v1alpha1.ClusterQueue
	LocalQueues  []*v1alpha1.LocalQueue
	Configs      []*v1alpha1.CustomConfig
	Tunings      []*v1alpha1.ClusterTuning
	// Placed is the Workloads that have a worker.
	Placed []*v1alpha1.QueuedWorkload
	// UnreadKinds says which of these lists are empty because they could not be read.
	UnreadKinds []Unread
}

// Reader gathers one fleet's facts.
type Reader struct {
	hub         *Hub
	fleet       client.ObjectKey
	collections []collection
}

// NewReader reads the fleet whose ShardMap has the given name.
func NewReader(h *Hub, fleet client.ObjectKey) *Reader {
	return &Reader{hub: h, fleet: fleet, collections: []collection{
		collect(h, "StatefulSets in "+fleet.Namespace, &appsv1.StatefulSet{}, nil, func(f *Facts) *[]*appsv1.StatefulSet { return &f.StatefulSets },
			client.InNamespace(fleet.Namespace), client.MatchingLabels{"app.kubernetes.io/name": fleet.Name}),
		collect(h, "RemoteClusters", &v1alpha1.RemoteCluster{}, nil, func(f *Facts) *[]*v1alpha1.RemoteCluster { return &f.Workers }),
		collect(h, "ClusterQuotas", &v1alpha1.ClusterQuota{}, nil, func(f *Facts) *[]*v1alpha1.ClusterQuota { return &f.Quotas }),
		collect(h, "QuotaShares", &v1alpha1.QuotaShare{}, trimShare, func(f *Facts) *[]*v1alpha1.QuotaShare { return &f.Shares }),
		collect(h, "ClusterQueues", &v1alpha1.ClusterQueue{}, nil, func(f *Facts) *[]*v1alpha1.ClusterQueue { return &f.Queues }),
		collect(h, "LocalQueues", &v1alpha1.LocalQueue{}, nil, func(f *Facts) *[]*v1alpha1.LocalQueue { return &f.LocalQueues }),
		collect(h, "CustomConfigs", &v1alpha1.CustomConfig{}, nil, func(f *Facts) *[]*v1alpha1.CustomConfig { return &f.Configs }),
		collect(h, "ClusterTunings", &v1alpha1.ClusterTuning{}, nil, func(f *Facts) *[]*v1alpha1.ClusterTuning { return &f.Tunings }),
		collect(h, "QueuedWorkloads", &v1alpha1.QueuedWorkload{}, trimWorkload, func(f *Facts) *[]*v1alpha1.QueuedWorkload { return &f.Placed },
			client.HasLabels{v1alpha1.ClusterPartitionLabel}),
	}}
}

func trimShare(s *v1alpha1.QuotaShare)        { s.Status.Reservations, s.Status.Wanted = nil, nil }
func trimWorkload(w *v1alpha1.QueuedWorkload) { w.Spec.PodSets = nil }

// Once lists everything. It fails only if the hub does not answer.
func (r *Reader) Once(ctx context.Context) (Facts, error) {
	m, err := r.hub.ReadMembership(ctx, r.fleet)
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
	m, err := r.hub.ReadMembership(ctx, r.fleet)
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
	facts := Facts{Membership: m}
	for _, c := range r.collections {
		c.fill(ctx, &facts)
	}
	return facts
}
