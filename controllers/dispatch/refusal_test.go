package dispatch

import (
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestOnlyAJudgementOfTheJobIsARejection(t *testing.T) {
	jobs := schema.GroupResource{Group: "batch", Resource: "jobs"}
	forbidden := func(why string) error { return apierrors.NewForbidden(jobs, "train", errors.New(why)) }
	for err, want := range map[error]refusal{
		apierrors.NewConflict(schema.GroupResource{Resource: "resourcequotas"}, "q", errors.New("modified")): passing,
		apierrors.NewTooManyRequests("later", 1):                                                       passing,
		apierrors.NewInternalError(errors.New("failed calling webhook")):                               passing,
		apierrors.NewGenericServerResponse(http.StatusForbidden, "POST", jobs, "", "a proxy", 0, true): passing,
		forbidden("status unknown for quota: q, resources: count/jobs.batch"):                          passing,
		forbidden("exceeded quota: q"):                                                                 lack,
		forbidden(`User "fleet" cannot create resource "jobs" in API group "batch"`):                   lack,
		apierrors.NewNotFound(schema.GroupResource{Resource: "namespaces"}, "team"):                    lack,
		forbidden("a policy denied the request"):                                                       rejection,
		apierrors.NewBadRequest("unknown field"):                                                       rejection,
	} {
		if got := refusalOf(err); got != want {
			t.Errorf("%v: got %d, want %d", err, got, want)
		}
	}
}

func TestTheOldestFinishedCopiesAreSurplus(t *testing.T) {
	ended := func(second int64) *v1alpha1.QueuedWorkload {
		return &v1alpha1.QueuedWorkload{Status: v1alpha1.QueuedWorkloadStatus{Outcome: &v1alpha1.Outcome{Time: metav1.NewTime(time.Unix(second, 0))}}}
	}
	placed := []*v1alpha1.QueuedWorkload{ended(3), {}, ended(2), ended(4), ended(1)}
	if got := surplus(placed, 2); !slices.Equal(got, []*v1alpha1.QueuedWorkload{placed[4], placed[2]}) || len(surplus(placed, 4)) > 0 {
		t.Errorf("got %+v", got)
	}
}
