package assign

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/queue/scheduler"
	"github.com/shardfleet/shardfleet/internal/kube/events"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// Reasons of the Events about a ClusterQueue.
const (
	reasonBorrowing = "Borrowing"
	reasonLending   = "Lending"
)

// maxReports keeps a cohort's statuses from delaying its admissions.
const maxReports = 4

// reports is, by name, what a cohort's owner knows of its queues' statuses. No limit rests on those.
type reports map[string]*report

type report struct {
	// queue is the newest version known: the cache's, or the one last written.
	queue   *v1alpha1.ClusterQueue
	written time.Time
	// told is the interval of its last Event about borrowing, and about lending. Another in that would be refused.
	told map[string]time.Time
	// reclaimed counts, by the queue that they made way for, the evictions that the status lacks.
	reclaimed map[string]int64
}

// newest returns the cached queues, or the newer versions that were written here.
func (r reports) newest(cached []*v1alpha1.ClusterQueue) map[string]*v1alpha1.ClusterQueue {
	queues := make(map[string]*v1alpha1.ClusterQueue, len(cached))
	for _, q := range cached {
		switch known := r[q.Name]; {
		case known == nil:
			r[q.Name] = &report{queue: q, told: map[string]time.Time{}, reclaimed: map[string]int64{}}
		case listwatch.Older(known.queue.ResourceVersion, q.ResourceVersion):
			known.queue = q
		}
		queues[q.Name] = r[q.Name].queue
	}
	maps.DeleteFunc(r, func(name string, _ *report) bool { return queues[name] == nil })
	return queues
}

// report writes the statuses that are due. The larger the cohort, the less often each queue's figures are.
func (a *cohort) report(ctx context.Context, s *scheduler.Snapshot, out *Outcome) error {
	for _, w := range out.Evicted {
		if e := w.Status.Assignment.Eviction; e.Reason == v1alpha1.EvictionReclaimed {
			a.reports[w.Spec.ClusterQueue].reclaimed[e.Queue]++
		}
	}
	interval := max(statusInterval, time.Duration(len(s.Queues))*intervalPerQueue)
	var due []*v1alpha1.ClusterQueue
	for _, q := range s.Queues {
		r, status := a.reports[q.Name], *out.Statuses[q.Name]
		status.Shard, status.Reclaims = a.shard, withReclaims(status.Reclaims, r.reclaimed, s.Now)
		switch wait := interval - s.Now.Sub(r.written); {
		case wait > 0 && wait <= interval && !isUrgent(&q.Status, &status):
			out.recheckIn(wait) // Comparing every queue's figures at every step would cost more than that one step.
		case !equality.Semantic.DeepEqual(&status, &q.Status):
			next := q.DeepCopy()
			next.Status, due = status, append(due, next)
		}
	}
	// The longest unwritten go first. Each write's event brings a step for the rest.
	slices.SortStableFunc(due, func(x, y *v1alpha1.ClusterQueue) int {
		return a.reports[x.Name].written.Compare(a.reports[y.Name].written)
	})
	var errs []error
	for _, next := range due[:min(len(due), maxReports)] {
		errs = append(errs, a.save(ctx, next, s.Now))
	}
	return errors.Join(errs...)
}

func (a *cohort) save(ctx context.Context, next *v1alpha1.ClusterQueue, now time.Time) error {
	r := a.reports[next.Name]
	if err := a.hub.SaveStatus(ctx, next); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // The change brings another step.
	} else if err != nil {
		return err
	}
	for _, e := range news(r, next, now) {
		if err := a.hub.WriteEvent(ctx, e); err != nil {
			log.FromContext(ctx).V(1).Info("Cannot write an Event", "queue", next.Name, "err", err)
		}
	}
	*r = report{queue: next, written: now, told: r.told, reclaimed: map[string]int64{}}
	return nil
}

func withReclaims(reclaims []v1alpha1.Reclaim, more map[string]int64, now time.Time) []v1alpha1.Reclaim {
	for _, by := range slices.Sorted(maps.Keys(more)) {
		latest := v1alpha1.Reclaim{By: by, Jobs: more[by], Last: metav1.NewTime(now)}
		if i := slices.IndexFunc(reclaims, func(r v1alpha1.Reclaim) bool { return r.By == by }); i >= 0 {
			latest.Jobs += reclaims[i].Jobs
			reclaims = slices.Delete(slices.Clone(reclaims), i, i+1)
		}
		reclaims = append(slices.Clip(reclaims), latest)
	}
	return reclaims[max(0, len(reclaims)-v1alpha1.MaxReclaims):]
}

// news returns the Events for a queue that has begun to borrow or to lend, or has had Jobs reclaimed.
func news(before *report, q *v1alpha1.ClusterQueue, now time.Time) (all []events.Event) {
	add := func(reason, topic, message string) {
		all = append(all, events.Event{
			About:  corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "ClusterQueue", Name: q.Name, UID: q.UID},
			Reason: reason, Message: message, Occasion: topic + "/" + strconv.FormatInt(now.Truncate(newsInterval).Unix(), 10),
		})
	}
	was, is := &before.queue.Status, &q.Status
	began := func(reason string, was, is []v1alpha1.FlavorUsage) bool {
		if len(was) > 0 || len(is) == 0 || before.told[reason].Equal(now.Truncate(newsInterval)) {
			return false
		}
		before.told[reason] = now.Truncate(newsInterval)
		return true
	}
	if began(reasonBorrowing, was.FlavorsBorrowed, is.FlavorsBorrowed) {
		add(reasonBorrowing, "", fmt.Sprintf("it borrows %s from cohort %q", describe(is.FlavorsBorrowed), is.Cohort))
	}
	if began(reasonLending, was.FlavorsLent, is.FlavorsLent) {
		add(reasonLending, "", fmt.Sprintf("it lends %s to cohort %q", describe(is.FlavorsLent), is.Cohort))
	}
	for by, jobs := range before.reclaimed {
		add(v1alpha1.EvictionReclaimed, by, fmt.Sprintf("ClusterQueue %q has evicted %d of its Jobs, to get back room that it had borrowed", by, jobs))
	}
	return all
}

func describe(flavors []v1alpha1.FlavorUsage) string {
	parts := make([]string, len(flavors))
	for i, f := range flavors {
		parts[i] = fmt.Sprintf("%s in flavor %q", resources.String(f.Resources), f.Name)
	}
	return events.Join(parts, "; ")
}
