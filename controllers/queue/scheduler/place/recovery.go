package place

import (
	"fmt"
	"slices"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

// findCopies reads what the workers' owners have reported of copies that have no Workload.
func (ws *Workers) findCopies() {
	for _, w := range ws.all {
		found := &w.Status.Collection
		for _, name := range found.Unclaimed {
			ws.unclaimed[name] = w
		}
		unlisted := w.Restored() || int(found.UnclaimedCount) > len(found.Unclaimed)
		if unlisted && len(w.flavors) > 0 && w.DeletionTimestamp == nil && (ws.doubtful == nil || w.Name < ws.doubtful.Name) {
			ws.doubtful = w
		}
	}
}

// HasCopy reports whether a worker has a copy for w to adopt.
func (ws *Workers) HasCopy(w *v1alpha1.QueuedWorkload) bool { return !ws.onHub && ws.copyOf(w) != nil }

func (ws *Workers) copyOf(w *v1alpha1.QueuedWorkload) *worker {
	return ws.unclaimed[w.Namespace+"/"+w.Spec.Job.Name]
}

// FindHome ties the Job to the worker where it may be running. It returns why the Job must wait, or nil.
func (j *Job) FindHome() (why func() string) {
	ws, last := j.workers, j.Spec.LastWorker
	if ws.onHub {
		return nil
	}
	j.home = ws.copyOf(j.QueuedWorkload)
	switch {
	case j.home == nil && ws.doubtful != nil:
		return ws.doubtful.whyDoubtful
	case j.home == nil && last != nil && ws.byUID[last.UID] == nil:
		i := slices.IndexFunc(ws.all, func(w *worker) bool { return w.Name == last.Name })
		if i < 0 {
			return func() string {
				return fmt.Sprintf("waiting for RemoteCluster %q, which does not exist: the Job says that it has run there; "+
					"to run it again, remove its annotation %s", last.Name, v1alpha1.WorkerAnnotation)
			}
		}
		j.home = ws.all[i]
	}
	if home := j.home; home != nil && (!home.active || home.DeletionTimestamp != nil || home.Restored()) {
		return func() string { return fmt.Sprintf("waiting for worker %q, where it may be running", home.Name) }
	}
	return nil
}

func (w *worker) whyDoubtful() string {
	if w.Restored() {
		return fmt.Sprintf("waiting for worker %q, whose RemoteCluster was restored from a backup, to tell which Jobs it runs; "+
			"if it is gone for good, an administrator must delete the RemoteCluster", w.Name)
	}
	return fmt.Sprintf("waiting for worker %q, which has more unclaimed Jobs than its RemoteCluster can list; "+
		"an administrator must act on its condition %s", w.Name, v1alpha1.RemoteClusterCollecting)
}
