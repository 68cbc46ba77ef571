package explain

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/shard"
)

// Kinds is those that can be explained.
var Kinds = append(inspect.JobKinds(),
	inspect.KindPod, inspect.KindNamespace, inspect.KindCluster, inspect.KindQuota, inspect.KindQueue, inspect.KindLocalQueue)

// Question is what the user asks.
type Question struct {
	inspect.Target
	// Fleet names the ShardMap.
	Fleet client.ObjectKey
	// Program is how the user calls this program, for advice to repeat.
	Program string
}

// Explain fails if the hub does not answer or the object does not exist. Whatever else cannot be
// read is listed in the explanation.
func Explain(ctx context.Context, hub *inspect.Hub, q Question) (Explanation, error) {
	membership, err := hub.ReadMembership(ctx, q.Fleet)
	if err != nil {
		return Explanation{}, err
	}
	r := &reader{hub: hub, setting: setting{Question: q, Membership: membership}}
	var facts interface{ explain(setting) Explanation }
	switch q.Kind {
	case inspect.KindPod:
		facts, err = r.pod(ctx)
	case inspect.KindNamespace:
		facts, err = r.namespace(ctx)
	case inspect.KindCluster:
		facts, err = r.cluster(ctx)
	case inspect.KindQuota:
		facts, err = r.quota(ctx)
	case inspect.KindQueue:
		facts, err = r.queue(ctx)
	case inspect.KindLocalQueue:
		facts, err = r.localQueue(ctx)
	default:
		facts, err = r.job(ctx)
	}
	if err != nil {
		return Explanation{}, err
	}
	return facts.explain(r.setting), ctx.Err()
}

// setting is the facts that every kind's explanation depends on.
type setting struct {
	Question
	Membership inspect.Membership
	unread     []inspect.Unread
}

// start begins an explanation of an object that depends on the given keys.
func (s setting) start(verdict Verdict, keys ...shard.Key) Explanation {
	m := s.Membership
	e := Explanation{Kind: s.Kind.Kind, Namespace: s.Namespace, Name: s.Name, Time: metav1.NewTime(m.Now), Verdict: verdict}
	e.Unread = append(m.Unread(), s.unread...)
	replicas, _ := m.Replicas() // The keys of a damaged entry show as unowned.
	var unserved []string
	for _, key := range keys {
		owner := Owner{Key: key.String(), Partition: key.Partition(), State: unowned}
		replica := inspect.Owner(replicas, key)
		if replica != nil {
			owner.Replica, owner.State = replica.Name, replica.State
		}
		if m.MapErr != nil {
			owner.State = inspect.ReplicaUnknown
		} else if replica == nil || !replica.Serves() {
			unserved = append(unserved, owner.Key)
		}
		e.Owners = append(e.Owners, owner)
	}
	if len(unserved) > 0 && e.State != Succeeded && e.State != Failed && e.State != Unmanaged {
		e.Advice = fmt.Sprintf("No live replica serves %s, so this may be stale and nothing will change. See `%s status`.", inspect.Some(unserved), s.Program)
	}
	return e
}

// see returns a command that explains another object, in this one's namespace if it has one.
func (s setting) see(kind inspect.Kind, name string) string {
	if kind.Namespaced {
		name += " -n " + s.Namespace
	}
	return fmt.Sprintf("`%s explain %s/%s`", s.Program, kind.Word, name)
}

// hidden is the verdict on an object that the user may not read.
func (s setting) hidden() Verdict {
	return Verdict{Unknown, "Forbidden", "you may not read it",
		fmt.Sprintf("Ask an administrator. `%s explain namespace/NAME` shows a tenant its own quotas and queues.", s.Program)}
}

func (e *Explanation) addLimits(of string, usage []inspect.Usage) {
	for _, u := range usage {
		e.Limits = append(e.Limits, Limit{Of: of, Usage: u})
	}
}

func (e *Explanation) addShares(shares []*v1alpha1.QuotaShare) {
	for _, share := range shares {
		here := inspect.UsageOf(share.Status.Used, share.Status.Hard)
		for i, u := range inspect.UsageOf(share.Status.Total, share.Status.Hard) {
			if u.Used.Cmp(here[i].Used) < 0 { // The total lags.
				u = here[i]
			}
			e.Limits = append(e.Limits, Limit{Of: keyof.Quota(share.Name).String(), Usage: u, UsedHere: &here[i].Used})
		}
	}
}

// namespaceKeys returns the keys of a namespace and of the quotas over it.
func namespaceKeys(namespace string, shares []*v1alpha1.QuotaShare) []shard.Key {
	keys := []shard.Key{shard.NamespaceKey(namespace)}
	for _, share := range shares {
		keys = append(keys, keyof.Quota(share.Name))
	}
	return keys
}
