package dispatch

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/dispatch/internal/attempt"
	"github.com/shardfleet/shardfleet/shard"
)

// refusal is what a worker's error says about trying again.
type refusal int

const (
	// passing faults may be gone at the next try.
	passing refusal = iota
	// lack is something that the worker, and not the Job, is without: a namespace, a kind, a right or quota.
	lack
	// rejection is a judgement of the Job.
	rejection
)

// The API server gives these a plain 403, so only its words tell them from a policy's denial.
const (
	quotaUncounted = "status unknown for quota"
	quotaExceeded  = "exceeded quota"
	rightMissing   = " in API group "
)

func refusalOf(err error) refusal {
	status, ok := serversOwn(err)
	if !ok {
		return passing
	}
	code, message := int(status.Status().Code), status.Status().Message
	switch {
	case code/100 != 4, slices.Contains([]int{http.StatusRequestTimeout, http.StatusConflict, http.StatusTooManyRequests}, code):
		return passing
	case code == http.StatusForbidden && strings.Contains(message, quotaUncounted):
		return passing
	case code == http.StatusNotFound, apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return lack
	case code == http.StatusForbidden && (strings.Contains(message, quotaExceeded) || strings.Contains(message, rightMissing)):
		return lack
	}
	return rejection
}

func serversOwn(err error) (*apierrors.StatusError, bool) {
	status, ok := errors.AsType[*apierrors.StatusError](err)
	return status, ok && !apierrors.IsUnexpectedServerError(err) && !apierrors.IsUnauthorized(err)
}

// wordsOf repeats only the API server's own words. A proxy's may hold credentials.
func wordsOf(action string, err error) string {
	if status, ok := serversOwn(err); ok {
		return status.Status().Message
	}
	return worker.Explain(action, err).Message
}

// lostRace reports whether a write to the copy failed only because something has changed since it was read.
func lostRace(err error) bool {
	return apierrors.IsConflict(err) || apierrors.IsNotFound(err) || errors.Is(err, shard.ErrFenced)
}

// afterFailure decides what follows a failure to create or start the copy.
func (r *round) afterFailure(action string, err error) (*attempt.Step, error) {
	if errors.Is(err, shard.ErrFenced) {
		return nil, errChanged
	}
	decide := map[refusal]func(attempt.State, string) attempt.Step{passing: attempt.Stalled, lack: attempt.Declined, rejection: attempt.Rejected}
	if step := decide[refusalOf(err)](r.state(), wordsOf(action, err)); step.Action != attempt.Wait {
		return &step, nil
	}
	return nil, worker.Explain(action, err)
}
