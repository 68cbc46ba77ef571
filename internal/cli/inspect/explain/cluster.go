package explain

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
	"github.com/shardfleet/shardfleet/internal/workload"
)

type clusterFacts struct {
	// cluster is nil if it is unread.
	cluster *v1alpha1.RemoteCluster
	// jobs names the unfinished Jobs there, with their namespaces.
	jobs []string
	// holders names the waiting Jobs for which nodes are held there.
	holders []string
}

func (r *reader) cluster(ctx context.Context) (f clusterFacts, err error) {
	if f.cluster, err = subjectOf(ctx, r, &v1alpha1.RemoteCluster{}); f.cluster == nil {
		return f, err
	}
	placed, _ := list(ctx, r, "QueuedWorkloads", &v1alpha1.QueuedWorkload{},
		client.MatchingLabels{v1alpha1.ClusterPartitionLabel: strconv.Itoa(keyof.Cluster(r.Name).Partition())})
	for _, w := range placed {
		if a := w.Status.Assignment; w.Reserving() && a.Cluster != nil && a.Cluster.Name == r.Name {
			f.jobs = append(f.jobs, w.Namespace+"/"+w.Spec.Job.Name)
		} else if workload.HeldCluster(w) == r.Name {
			f.holders = append(f.holders, w.Namespace+"/"+w.Spec.Job.Name)
		}
	}
	return f, nil
}

func (f clusterFacts) explain(s setting) Explanation {
	e := s.start(f.verdict(s), keyof.Cluster(s.Name))
	if f.cluster == nil {
		return e
	}
	status := f.cluster.Status
	if summary := status.Summary; summary != nil {
		e.detail("Nodes", "%d of %d schedulable", summary.SchedulableNodes, summary.Nodes)
		e.detail("Allocatable", "%s", resources.String(summary.Allocatable))
	}
	if usage := status.Usage; usage != nil {
		e.detail("Used", "%s", resources.String(usage.Used))
		e.detail("Held", "%s", resources.String(usage.Held))
		e.detail("Free", "%s", resources.String(usage.Free))
	}
	e.detail("Jobs", "%s", inspect.Some(f.jobs))
	e.detail("Holds nodes for", "%s", inspect.Some(f.holders))
	for _, config := range status.Configs {
		e.detail("Config", "%s: %s", config.Type, cmp.Or(config.Error, config.Source, "none"))
	}
	for _, c := range status.Conditions {
		if c.Type != v1alpha1.RemoteClusterActive && c.Status != metav1.ConditionTrue {
			e.detail("Not "+c.Type, "%s: %s", c.Reason, c.Message)
		}
	}
	return e
}

func (f clusterFacts) verdict(s setting) Verdict {
	c := f.cluster
	if c == nil {
		return s.hidden()
	}
	v, uncordon := byCondition(c.Status.Conditions, v1alpha1.RemoteClusterActive), fmt.Sprintf("`%s uncordon %s`", s.Program, s.Name)
	switch {
	case v.State != Active:
		return v
	case c.DeletionTimestamp != nil:
		drained := inspect.Condition(c.Status.Conditions, v1alpha1.RemoteClusterDrained)
		return advised(Stopping, drained.Reason, "it is leaving the fleet: "+drained.Message)
	case c.Evicting() && len(f.jobs) > 0:
		return Verdict{Stopping, "Draining", "its Jobs are being taken back into their queues", "Wait, or end the drain with " + uncordon + "."}
	case c.Spec.Unschedulable:
		return Verdict{Active, "Unschedulable", "it is cordoned, so no more Jobs are placed there", "Run " + uncordon + "."}
	case c.Cordoned():
		return Verdict{Active, "Cordoned", "its virtual node is cordoned, so no more Jobs are placed there", "Run " + uncordon + "."}
	default:
		return v
	}
}

// byCondition is the verdict on an object that one condition sums up.
func byCondition(conditions []metav1.Condition, conditionType string) Verdict {
	c := inspect.Condition(conditions, conditionType)
	if c.Status == metav1.ConditionTrue {
		return Verdict{State: Active, Reason: c.Reason, Message: c.Message}
	}
	return advised(Inactive, c.Reason, c.Message)
}
