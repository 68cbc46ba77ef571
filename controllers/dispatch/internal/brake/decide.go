package brake

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/collect"
)

// state is all that the brake depends on. Its own state is in the RemoteCluster's status, so it outlasts
// any replica.
type state struct {
	Cluster *v1alpha1.RemoteCluster
	// Unclaimed is from complete surveys of every kind.
	Unclaimed []collect.Unclaimed
	// Connected is when this connection began. Like Now, it is by the replica's clock.
	Connected, Now time.Time
	HubTime        time.Time
}

// decision is what to do about a worker's unclaimed copies.
type decision struct {
	// Status is the RemoteCluster's next. Condemned may be deleted once that is written.
	Status    v1alpha1.RemoteClusterStatus
	Condemned []collect.Unclaimed
}

// decide holds all of a worker's unclaimed copies if there is any sign that the hub has lost its records.
func decide(w state) decision {
	before := w.Cluster.Status.Collection
	d := decision{Status: *w.Cluster.Status.DeepCopy()}
	d.Status.Collection = v1alpha1.CollectionStatus{GivenUp: before.GivenUp && (len(w.Unclaimed) > 0 || w.Now.Sub(w.Connected) < collect.Grace)}

	// An incident that came with a backup is not this RemoteCluster's, nor is its release.
	prefix := fmt.Sprintf("%.8s-", w.Cluster.UID)
	incident := before.Incident
	if !strings.HasPrefix(incident, prefix) {
		incident = ""
	}
	if len(w.Unclaimed) == 0 || incident == "" && !w.alarming() {
		d.Condemned = slices.DeleteFunc(slices.Clone(w.Unclaimed), func(u collect.Unclaimed) bool { return !before.GivenUp && w.Now.Sub(u.Since) < collect.Grace })
		if meta.FindStatusCondition(d.Status.Conditions, v1alpha1.RemoteClusterCollecting) != nil {
			w.setCondition(&d, metav1.ConditionTrue, v1alpha1.ReasonAllClaimed, "the brake holds no Job")
		}
		return d
	}

	release := w.Cluster.Annotations[v1alpha1.ReleaseAnnotation]
	released := incident != "" && release == incident
	// A release is acted on once. What is unclaimed after that is another incident.
	if acted := meta.IsStatusConditionTrue(d.Status.Conditions, v1alpha1.RemoteClusterCollecting); released && acted && w.hasNewcomers() {
		incident, released = "", false
	}
	for second := w.HubTime.Unix(); incident == ""; second++ {
		if incident = fmt.Sprint(prefix, second); incident == release {
			incident = ""
		}
	}

	names, namesakes := listOf(w.Unclaimed)
	found := &d.Status.Collection
	found.Incident, found.UnclaimedCount, found.Unclaimed = incident, int32(len(names)), names[:min(len(names), v1alpha1.MaxUnclaimedListed)]
	if released {
		d.Condemned = w.Unclaimed
		w.setCondition(&d, metav1.ConditionTrue, v1alpha1.ReasonReleased, "deleting the unclaimed Jobs of incident "+incident)
		return d
	}
	w.setCondition(&d, metav1.ConditionFalse, v1alpha1.ReasonBraked, fmt.Sprintf(
		"the hub has no record of Jobs that it started on the worker, as after a restore from a backup, so they are kept: %d in all, "+
			"listed in status.collection.unclaimed. The hub has a Job of the same name for %d, which adopts its copy once admitted. "+
			"Restore the others' Jobs, or let them finish. To delete all that are left, with their pods, run: "+
			"kubectl annotate remotecluster %s %s=%s --overwrite",
		len(names), namesakes, w.Cluster.Name, v1alpha1.ReleaseAnnotation, incident))
	return d
}

// alarming reports whether the unclaimed copies are more than one stray, or than those that were given up.
func (w state) alarming() bool {
	givenUp := w.Cluster.Status.Collection.GivenUp
	return w.Cluster.Restored() || !givenUp && len(w.Unclaimed) > 1 || slices.ContainsFunc(w.Unclaimed, func(u collect.Unclaimed) bool {
		return u.Via != w.Cluster.UID || u.Own || !givenUp && u.LastWorker == w.Cluster.Name
	})
}

// hasNewcomers reports whether some copy is neither condemned nor named in the status.
func (w state) hasNewcomers() bool {
	return slices.ContainsFunc(w.Unclaimed, func(u collect.Unclaimed) bool {
		return !u.Condemned && !slices.Contains(w.Cluster.Status.Collection.Unclaimed, u.Name.String())
	})
}

func (w state) setCondition(d *decision, status metav1.ConditionStatus, reason, message string) {
	meta.SetStatusCondition(&d.Status.Conditions, metav1.Condition{
		Type: v1alpha1.RemoteClusterCollecting, Status: status, Reason: reason, Message: message,
		ObservedGeneration: w.Cluster.Generation, LastTransitionTime: metav1.NewTime(w.HubTime),
	})
}

// listOf sorts first the copies that have a namesake, and counts those.
func listOf(copies []collect.Unclaimed) (names []string, namesakes int) {
	var others []string
	for _, u := range copies {
		// A worker may name an object as it likes.
		if name := fmt.Sprintf("%.317s", u.Name); u.Namesake {
			names = append(names, name)
		} else {
			others = append(others, name)
		}
	}
	slices.Sort(names)
	slices.Sort(others)
	return append(names, others...), len(names)
}
