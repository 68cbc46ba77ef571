package scheduler

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/flavor"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/lend"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler/order"
)

// queue is a ClusterQueue during one pass.
type queue struct {
	*v1alpha1.ClusterQueue
	active     metav1.Condition
	namespaces labels.Selector
	flavors    *flavor.Catalog
	// most is what it could take if nothing ran.
	most flavor.Room

	tally tally
	// staying is what its holders take, but for those that are stopping.
	staying flavor.Amounts
	// average is its recent use. localUse and localTakes are its LocalQueues', if they share by that.
	average    float64
	localUse   map[types.NamespacedName]*v1alpha1.RecentUse
	localTakes map[types.NamespacedName]flavor.Amounts

	// score is nil until it is asked for, and again once the queue has taken or lost room.
	score *float64

	// These are flavors in which a Job has had its turn and waits. No later Job may have a blocked one, for the
	// reason given. claimed has its first blocked Job. ahead has a Job that waits for the second round.
	blocked        map[string]string
	claimed, ahead sets.Set[string]
	// verdicts is by shape, so that like Jobs are judged once. spurned is the workers that would not preempt for a shape,
	// and stuck the namespaces in whose ClusterQuotas it cannot make room.
	verdicts       map[string]verdict
	spurned, stuck sets.Set[[2]string]
}

func (p *pass) newQueue(cq *v1alpha1.ClusterQueue) *queue {
	q := &queue{
		ClusterQueue: cq, active: active(cq, p.Now), flavors: flavor.NewCatalog(cq.Spec.Flavors), most: p.empty.Available(cq.Name),
		tally: newTally(), staying: flavor.Amounts{}, average: order.Average(cq.Status.RecentUse, p.halfLife, p.Now),
		localUse: map[types.NamespacedName]*v1alpha1.RecentUse{}, localTakes: map[types.NamespacedName]flavor.Amounts{},
		blocked: map[string]string{}, claimed: sets.New[string](), ahead: sets.New[string](),
		verdicts: map[string]verdict{}, spurned: sets.New[[2]string](), stuck: sets.New[[2]string](),
	}
	q.namespaces, _ = metav1.LabelSelectorAsSelector(cq.Spec.NamespaceSelector) // If this fails, the queue is not Active.
	for i, use := range cq.Status.LocalQueues {
		q.localUse[types.NamespacedName{Namespace: use.Namespace, Name: use.Name}] = &cq.Status.LocalQueues[i].RecentUse
	}
	return q
}

func (q *queue) fair() bool { return q.Spec.FairSharing == v1alpha1.FairSharingLocalQueues }

// charge counts what a Workload takes against its LocalQueue.
func (q *queue) charge(w *v1alpha1.QueuedWorkload, takes flavor.Amounts) {
	if !q.fair() {
		return
	}
	name := order.LocalQueueOf(w)
	if q.localTakes[name] == nil {
		q.localTakes[name] = flavor.Amounts{}
	}
	q.localTakes[name].Add(takes)
}

// score is a queue's recent use of borrowed room, for its weight.
func (p *pass) score(name string) float64 {
	q := p.queues[name]
	if q.score == nil {
		q.score = new(order.Score(q.average, p.field.Staying.Share(name), q.Spec.Weight))
	}
	return *q.score
}

func (p *pass) localScore(name string, local types.NamespacedName) float64 {
	q := p.queues[name]
	return order.Score(order.Average(q.localUse[local], p.halfLife, p.Now), lend.Dominant(q.localTakes[local], q.most), p.LocalQueues[local].Spec.Weight)
}
