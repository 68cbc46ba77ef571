package place

import (
	"fmt"
	"slices"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func (s *site) findDoubtful() {
	for w := range s.flavors {
		found := &w.Status.Collection
		unlisted := w.Restored() || int(found.UnclaimedCount) > len(found.Unclaimed)
		if unlisted && w.DeletionTimestamp == nil && (s.doubtful == nil || w.Name < s.doubtful.Name) {
			s.doubtful = w
		}
	}
}

// HasCopies reports whether any worker has a copy that waits to be adopted.
func (ws *Workers) HasCopies() bool { return len(ws.unclaimed) > 0 }

// HasCopy reports whether a worker has a copy for w to adopt.
func (ws *Workers) HasCopy(w *v1alpha1.QueuedWorkload) bool { return ws.copyOf(w) != nil }

func (ws *Workers) copyOf(w *v1alpha1.QueuedWorkload) *worker {
	return ws.unclaimed[w.Namespace+"/"+w.Spec.Job.Name]
}

// FindHome ties the Job to the worker where it may be running. It returns why the Job must wait, or nil.
func (j *Job) FindHome() (why func() string) {
	ws, last := j.workers, j.Spec.LastWorker
	if j.site.onHub {
		return nil
	}
	j.home = ws.copyOf(j.QueuedWorkload)
	switch {
	case j.home == nil && j.site.doubtful != nil:
		return j.site.doubtful.whyDoubtful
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
