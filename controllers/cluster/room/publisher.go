package room

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/internal/fit"
	"github.com/shardfleet/shardfleet/controllers/internal/remotecluster"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/shard"
)

// publisher writes one worker's surveys, for one term of owning it.
type publisher struct {
	*Controller
	session worker.Session
	arbiter *Arbiter

	// stored is the hub's offer, or nil if that is not known. It has no resourceVersion if there is none.
	stored *v1alpha1.WorkerOffer
	// gist is that of the survey which stored shows.
	gist                                   gist
	offerSeen, offerWritten, statusWritten time.Time
	measured                               usage
}

func (p *publisher) run(ctx context.Context) {
	defer func() { setMetrics(p.session.Name, p.measured, usage{}) }()
	for {
		start := time.Now()
		s, next := p.arbiter.survey(), promptOffer
		rest := max(minRest, restPerWork*time.Since(start))
		if s != nil {
			var err error
			switch next, err = p.publish(ctx, s); {
			case err == nil, ctx.Err() != nil:
			case remotecluster.IgnoreStale(err) == nil, apierrors.IsAlreadyExists(err), errors.Is(err, shard.ErrFenced):
				next = promptOffer
			default:
				log.FromContext(ctx).Error(err, "Cannot publish the worker's room")
				next, rest = writeRetry, max(rest, writeRetry)
			}
		}
		due := time.After(control.Sooner(next, idleSurvey))
		if !notify.Sleep(ctx.Done(), rest) || !p.arbiter.changed.WaitOr(ctx.Done(), due) {
			return
		}
	}
}

// publish returns how soon it has something to write that must wait, or zero.
func (p *publisher) publish(ctx context.Context, s *survey) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	setMetrics(p.session.Name, p.measured, s.usage)
	p.measured = s.usage
	offerDue, errOffer := p.writeOffer(ctx, s)
	statusDue, errStatus := p.writeStatus(ctx, s)
	return control.Sooner(offerDue, statusDue), cmp.Or(errOffer, errStatus)
}

func (p *publisher) writeOffer(ctx context.Context, s *survey) (time.Duration, error) {
	if p.stored == nil || time.Since(p.offerSeen) > offerCheck {
		stored := &v1alpha1.WorkerOffer{}
		if err := p.Hub.Get(ctx, client.ObjectKey{Name: p.session.Name}, stored); client.IgnoreNotFound(err) != nil {
			return 0, fmt.Errorf("reading the offer: %w", err)
		}
		p.stored, p.offerSeen = stored, time.Now()
	}
	offer := s.offer
	offer.Cluster, offer.Accepted = p.session.UID, max(offer.Accepted, p.stored.Offer.Accepted)
	for _, copies := range p.session.Copies {
		if copies.Unserved.Load() {
			offer.MissingKinds = append(offer.MissingKinds, copies.Kind.GroupKind().String())
		}
	}
	if equality.Semantic.DeepEqual(offer, p.stored.Offer) {
		p.gist = s.gist
		return 0, nil
	}
	pace := slowOffer
	if s.gist != p.gist || !slices.Equal(offer.MissingKinds, p.stored.Offer.MissingKinds) {
		pace = promptOffer
	}
	if wait := pace - time.Since(p.offerWritten); wait > 0 {
		return wait, nil
	}

	next := &v1alpha1.WorkerOffer{ObjectMeta: p.stored.ObjectMeta, Offer: *offer.DeepCopy()}
	next.Name, next.OwnerReferences = p.session.Name, []metav1.OwnerReference{{
		APIVersion: v1alpha1.GroupVersion.String(), Kind: "RemoteCluster", Name: p.session.Name, UID: p.session.UID,
	}}
	control.Untrack(next)
	p.stored, p.offerWritten = nil, time.Now()
	var err error
	if next.ResourceVersion == "" {
		err = p.Hub.Create(ctx, next)
	} else {
		err = p.Hub.Update(ctx, next)
	}
	if err != nil {
		return 0, fmt.Errorf("writing the offer: %w", err)
	}
	p.stored, p.gist, p.offerSeen = next, s.gist, time.Now()
	return 0, nil
}

func (p *publisher) writeStatus(ctx context.Context, s *survey) (time.Duration, error) {
	cluster := p.cluster(ctx, p.session)
	if cluster == nil {
		return 0, nil
	}
	updated := cluster.DeepCopy()
	if updated.Status.Usage = nil; !s.offer.Blind {
		updated.Status.Usage = &v1alpha1.WorkerUsage{Used: s.usage.used.List(), Held: s.usage.held.List(), Free: s.usage.free.List()}
	}
	counted := podsCounted(s.podFailure)
	counted.LastTransitionTime = metav1.NewTime(p.Replica.HubTime()) // The spec has no say in it, so no generation is observed.
	pace := slowUsage
	switch before, after := cluster.Status.Usage, updated.Status.Usage; {
	case meta.SetStatusCondition(&updated.Status.Conditions, counted), (before == nil) != (after == nil):
		pace = promptOffer
	case equality.Semantic.DeepEqual(before, after):
		return 0, nil
	case !sameDevices(before.Used, after.Used) || !sameDevices(before.Free, after.Free):
		pace = promptUsage
	}
	if wait := pace - time.Since(p.statusWritten); wait > 0 {
		return wait, nil
	}
	if err := remotecluster.PatchStatus(ctx, p.Hub, cluster, updated); err != nil {
		return 0, fmt.Errorf("writing the status of the RemoteCluster: %w", err)
	}
	p.statusWritten = time.Now()
	return 0, nil
}

func sameDevices(a, b corev1.ResourceList) bool {
	difference := fit.AmountsOf(a)
	difference.Add(fit.AmountsOf(b), -1)
	for name, amount := range difference {
		if amount != 0 && resources.IsDevice(name) {
			return false
		}
	}
	return true
}

func podsCounted(failure *worker.Error) metav1.Condition {
	if failure == nil {
		return metav1.Condition{Type: v1alpha1.RemoteClusterPodsCounted, Status: metav1.ConditionTrue, Reason: v1alpha1.ReasonPodsWatched, Message: "watching the worker's Pods"}
	}
	return metav1.Condition{Type: v1alpha1.RemoteClusterPodsCounted, Status: metav1.ConditionFalse, Reason: failure.Reason, Message: failure.Message +
		". Until then only the fleet's own Jobs are counted. With its Pods, Jobs would go only where room is really free, and a displaced pod would be noticed"}
}
