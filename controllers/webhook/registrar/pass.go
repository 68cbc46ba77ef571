package registrar

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
)

// progress is what one pass leaves to the next.
type progress struct {
	compiled map[types.UID]*quotaspec.Quota
	// mutating and validating are the fleet's own entries, as it last stored or found them.
	mutating   []registrationv1.MutatingWebhook
	validating []registrationv1.ValidatingWebhook
	// proven is the revisions that the API server was last seen to use.
	proven revisions
	// unprovenSince is zero unless the last probe failed.
	unprovenSince time.Time
}

// pass brings everything up to date, and returns how long it stays so if nothing changes.
func (r *Registrar) pass(ctx context.Context, state *progress) (idle time.Duration, err error) {
	// What is written is read before the quotas are, so a write that lands late is based on quotas
	// no older than those behind the version that it replaces.
	notice := &coverageNotice{client: r.client}
	noticeErr := r.getInstalled(ctx, "ConfigMap", r.own(notices.CoverageName), &notice.ConfigMap)
	var mutating registrationv1.MutatingWebhookConfiguration
	var validating registrationv1.ValidatingWebhookConfiguration
	name := client.ObjectKey{Name: ConfigurationName}
	mutatingErr := r.getInstalled(ctx, "MutatingWebhookConfiguration", name, &mutating)
	validatingErr := r.getInstalled(ctx, "ValidatingWebhookConfiguration", name, &validating)
	// Replicas are not ready without a certificate, so nothing else may hold it up.
	current, idle, certificateErr := r.renew(ctx)
	if noticeErr != nil {
		return 0, noticeErr
	}
	if err := cmp.Or(mutatingErr, validatingErr); isInstallation(err) {
		return 0, errors.Join(err, notice.publish(ctx, nil, err.Error()))
	} else if err != nil {
		return 0, err
	}
	quotas, err := r.readQuotas(ctx, state)
	if err != nil {
		return 0, err
	}
	plan := r.opts.Plan(quotas)
	inPolicies, policyErr := r.checkPolicies(ctx)
	if policyErr != nil && !isInstallation(policyErr) {
		return 0, policyErr
	}
	endpoint := r.opts.Endpoint
	endpoint.Token = current.token
	entries := plan.Table.Entries(endpoint, current.bundle)
	wanted := seal(entries, r.replica.Namespace())

	// A quota's coverage is withdrawn before the write that would end it.
	kept, problem := among(fingerprints(plan.Served), notice.read().Quotas), notice.read().Problem
	if !untouched(mutating.Webhooks, entries.Mutating, state.mutating) || !untouched(validating.Webhooks, entries.Validating, state.validating) {
		kept, state.proven = nil, revisions{}
	}
	if policyErr != nil {
		plan.Served, kept, problem = nil, nil, policyErr.Error()
		plan.Problem = problem
	}
	fail := func(err error) (time.Duration, error) {
		if apierrors.IsConflict(err) {
			return 0, err
		}
		err = current.redact(err)
		return 0, errors.Join(err, notice.publish(ctx, kept, err.Error()))
	}
	if certificateErr != nil {
		return fail(certificateErr)
	}
	nextMutating := merge(mutating.Webhooks, state.mutating, entries.Mutating)
	nextValidating := merge(validating.Webhooks, state.validating, entries.Validating)
	staleMutating := !equality.Semantic.DeepEqual(mutating.Webhooks, nextMutating)
	staleValidating := !equality.Semantic.DeepEqual(validating.Webhooks, nextValidating)
	if staleMutating || staleValidating {
		if err := notice.publish(ctx, kept, problem); err != nil {
			return 0, err
		}
		state.proven = revisions{}
	}
	// The entry that adds the gate is written before the one that requires it.
	if mutating.Webhooks = nextMutating; staleMutating {
		if err := r.client.Update(ctx, &mutating); err != nil {
			return fail(fmt.Errorf("writing MutatingWebhookConfiguration %q: %w", ConfigurationName, err))
		}
	}
	state.mutating = entries.Mutating
	if validating.Webhooks = nextValidating; staleValidating {
		if err := r.client.Update(ctx, &validating); err != nil {
			return fail(fmt.Errorf("writing ValidatingWebhookConfiguration %q: %w", ConfigurationName, err))
		}
	}
	state.validating = entries.Validating

	// The hub may have changed the entries as it stored them.
	inMutating, sameMutating := amendments(mutating.Webhooks, entries.Mutating)
	inValidating, sameValidating := amendments(validating.Webhooks, entries.Validating)
	if !sameMutating || !sameValidating {
		kept = nil
		return fail(errors.New("the hub changes more than the namespace selectors of the webhook configurations as they are written: exempt them from whatever does that"))
	}
	enforceable, exemption, err := r.enforceable(ctx, plan, inMutating, inValidating, inPolicies)
	if err != nil {
		return 0, err
	}
	served := fingerprints(enforceable)
	kept, problem = among(served, kept), cmp.Or(exemption, problem)

	if state.proven != wanted {
		if err := r.probe(ctx, &notice.ConfigMap, wanted); err != nil {
			if state.unprovenSince.IsZero() {
				state.unprovenSince = time.Now()
			}
			if time.Since(state.unprovenSince) > probeGrace {
				return fail(err)
			}
			return pause, notice.publish(ctx, kept, problem)
		}
		log.FromContext(ctx).Info("The API server calls the webhooks", "entries", len(entries.Mutating)+len(entries.Validating))
		state.proven, state.unprovenSince = wanted, time.Time{}
	}
	if err := notice.publish(ctx, served, cmp.Or(plan.Problem, exemption)); err != nil {
		return 0, err
	}
	return idle, r.registerLogs(ctx, current)
}

// readQuotas returns the oldest first, so that a new quota cannot take an old one's entries.
func (r *Registrar) readQuotas(ctx context.Context, state *progress) ([]*quotaspec.Quota, error) {
	var list v1alpha1.ClusterQuotaList
	if err := r.client.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("reading ClusterQuotas: %w", err)
	}
	slices.SortFunc(list.Items, func(a, b v1alpha1.ClusterQuota) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	quotas, compiled := make([]*quotaspec.Quota, len(list.Items)), make(map[types.UID]*quotaspec.Quota, len(list.Items))
	for i := range list.Items {
		item := &list.Items[i]
		q := state.compiled[item.UID]
		if q == nil || q.Generation != item.Generation {
			q = quotaspec.Compile(item, r.replica.Namespace())
		}
		quotas[i], compiled[q.UID] = q, q
	}
	state.compiled = compiled
	return quotas, nil
}
