package brake

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/collect"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

// workerWith has been connected for an hour, and has copies that have been unclaimed for as long.
func workerWith(copies int) state {
	w := state{Cluster: &v1alpha1.RemoteCluster{}, Connected: noon.Add(-time.Hour), Now: noon, HubTime: noon}
	w.Cluster.Name, w.Cluster.UID, w.Cluster.Annotations = "worker", "remote", map[string]string{}
	for i := range copies {
		name := fmt.Sprintf("job-%03d", i)
		w.Unclaimed = append(w.Unclaimed, collect.Unclaimed{Name: client.ObjectKey{Namespace: "team", Name: name}, UID: types.UID(name), Via: "remote", Since: w.Connected})
	}
	return w
}

// settle writes a decision back, and sums it up.
func (w *state) settle() string {
	d := decide(*w)
	w.Cluster.Status = d.Status
	reason := "-"
	if c := meta.FindStatusCondition(d.Status.Conditions, v1alpha1.RemoteClusterCollecting); c != nil {
		reason = c.Reason
	}
	return fmt.Sprintf("%s, %d condemned", reason, len(d.Condemned))
}

func (w *state) release() {
	w.Cluster.Annotations[v1alpha1.ReleaseAnnotation] = w.Cluster.Status.Collection.Incident
}

func TestWhatEngagesTheBrake(t *testing.T) {
	const held = "Braked, 0 condemned"
	givenUp := func(w *state) { w.Cluster.Status.Collection.GivenUp = true }
	for name, c := range map[string]struct {
		copies int
		edit   func(*state)
		want   string
	}{
		"nothing":                             {0, nil, "-, 0 condemned"},
		"one stray":                           {1, nil, "-, 1 condemned"},
		"one that may be the first of many":   {1, func(w *state) { w.Unclaimed[0].Since = noon.Add(time.Second - collect.Grace) }, "-, 0 condemned"},
		"one whose name a new Job has":        {1, func(w *state) { w.Unclaimed[0].Namesake = true }, "-, 1 condemned"},
		"two":                                 {2, nil, held},
		"one from another RemoteCluster":      {1, func(w *state) { w.Unclaimed[0].Via = "old" }, held},
		"one whose Job lives":                 {1, func(w *state) { w.Unclaimed[0].Own = true }, held},
		"one whose Job is restored":           {1, func(w *state) { w.Unclaimed[0].LastWorker = "worker" }, held},
		"one after a declared restore":        {1, func(w *state) { w.Cluster.Annotations[v1alpha1.SurveyedAnnotation] = "no" }, held},
		"many that were given up":             {9, givenUp, "-, 9 condemned"},
		"many that were given up, and a loss": {9, func(w *state) { givenUp(w); w.Unclaimed[8].Via = "old" }, held},
	} {
		t.Run(name, func(t *testing.T) {
			w := workerWith(c.copies)
			if c.edit != nil {
				c.edit(&w)
			}
			if got := w.settle(); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAReleaseCoversOneIncident(t *testing.T) {
	w, all := workerWith(2), workerWith(3).Unclaimed
	expect := func(when, want string) {
		t.Helper()
		if got := w.settle(); got != want {
			t.Fatalf("%s: got %q, want %q", when, got, want)
		}
	}
	expect("at first", "Braked, 0 condemned")
	w.Unclaimed = all[:1]
	expect("with one left", "Braked, 0 condemned")
	w.release()
	expect("once released", "Released, 1 condemned")
	expect("under a new owner", "Released, 1 condemned")

	backup := w.Cluster.DeepCopy()
	w.Unclaimed = all
	expect("with more, in the same second", "Braked, 0 condemned")
	w.release()
	expect("released again", "Released, 3 condemned")
	w.Unclaimed = nil
	expect("with none left", "AllClaimed, 0 condemned")
	w.Unclaimed, w.HubTime = all, noon.Add(time.Minute)
	expect("in the next incident", "Braked, 0 condemned")

	w.Cluster, w.Unclaimed, backup.UID = backup, all[:1], "restored"
	expect("with a release from a backup", "Braked, 0 condemned")
}

func TestTheListIsBoundedAndPutsNamesakesFirst(t *testing.T) {
	w := workerWith(v1alpha1.MaxUnclaimedListed + 1)
	w.Unclaimed[v1alpha1.MaxUnclaimedListed].Namesake = true
	w.settle()
	got := w.Cluster.Status.Collection
	if got.UnclaimedCount != 501 || len(got.Unclaimed) != 500 || !slices.Equal(got.Unclaimed[:2], []string{"team/job-500", "team/job-000"}) {
		t.Errorf("got %d of %d, from %v", len(got.Unclaimed), got.UnclaimedCount, got.Unclaimed[:2])
	}
	if message := w.Cluster.Status.Conditions[0].Message; !strings.Contains(message, "501 in all") || !strings.Contains(message, "same name for 1,") {
		t.Errorf("the message is %q", message)
	}
}

func TestGivingUpIsForgottenOnceTheWorkerIsClean(t *testing.T) {
	w := workerWith(0)
	w.Cluster.Status.Collection.GivenUp, w.Connected = true, noon
	if w.settle(); !w.Cluster.Status.Collection.GivenUp {
		t.Fatal("it was forgotten while the last copies may still have been on their way")
	}
	w.Now = noon.Add(collect.Grace)
	if w.settle(); w.Cluster.Status.Collection.GivenUp {
		t.Error("it would excuse a later loss")
	}
}
