package dependency

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/controllers/keyof"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/workload"
)

const (
	// maxReferences bounds what one Job costs a worker, in requests and in its copy's labels.
	maxReferences = 100
	// manager is not that of the rest of a copy, whose revisions remove what they no longer write.
	manager = client.FieldOwner("shardfleet-dependencies")
)

// ErrTooMany is the error for a Job that no worker will be asked about.
var ErrTooMany = fmt.Errorf("it names, or is selected by, more than %d objects", maxReferences)

// Provider gives one worker what Jobs name. Its errors may pass by themselves, and can be shown to users.
type Provider struct {
	*Controller
	session *worker.Session
	ledger  *ledger
}

// placed returns the cached Workloads of the worker, and fails until they have been listed.
func (p Provider) placed(ctx context.Context) ([]*v1alpha1.QueuedWorkload, error) {
	placed, _, err := p.workloads.Snapshot(ctx, keyof.Cluster(p.session.Name))
	return placed, err
}

// Check says what the worker would lack for a hub Job. It writes nothing but dry runs.
func (p Provider) Check(ctx context.Context, job jobkind.Job) (*Report, error) {
	refs, pulls, err := p.named(ctx, job)
	if err != nil {
		return nil, err
	}
	report, namespace := &Report{pulls: pulls}, job.Object().GetNamespace()
	for _, ref := range refs {
		found, err := task{Provider: p, namespace: namespace, reference: ref}.settle(ctx)
		switch {
		case err != nil:
			return nil, err
		case ref.kind != priorityClass || found.gravity != lacking:
			report.add(ref, found)
		case canForgo(job, ref.name):
			report.classes = append(report.classes, ref.name)
		default:
			report.add(ref, finding{lacking, fromRuntime})
		}
	}
	if report.Lacking() == "" {
		return report, nil // Creating the copy will tell of the namespace, at no cost.
	}
	return report, p.checkNamespace(ctx, namespace, report)
}

// Provide gives the worker what a hub Job names, as the hub has it now.
func (p Provider) Provide(ctx context.Context, job, workerCopy jobkind.Job) (*Report, error) {
	refs, _, err := p.named(ctx, job)
	if err != nil {
		return nil, err
	}
	obj := workerCopy.Object()
	var ids []string
	for _, ref := range refs {
		if ref.kind.follows() {
			ids = append(ids, ref.kind.id(ref.name))
		}
	}
	if err := p.label(ctx, obj, ids); err != nil {
		return nil, err
	}
	defer p.ledger.hold(userOf(obj), ids...)

	report := &Report{}
	for _, ref := range refs {
		if ref.kind == priorityClass {
			if kept := classesOf(workerCopy); len(kept) > 0 && !slices.Contains(kept, ref.name) {
				report.add(ref, finding{forgone, "the worker has none, so its default applies"})
			}
			continue
		}
		found, err := task{Provider: p, namespace: obj.GetNamespace(), reference: ref, user: obj.GetUID()}.settle(ctx)
		if err != nil {
			return nil, err
		}
		report.add(ref, found)
	}
	return report, nil
}

// named also returns the pull secrets, among those references, that come from the default ServiceAccount.
func (p Provider) named(ctx context.Context, job jobkind.Job) (references, []corev1.LocalObjectReference, error) {
	podSets, err := job.PodSets()
	if err != nil {
		return nil, nil, err
	}
	refs, err := p.services.selecting(ctx, job, podSets)
	if err != nil {
		return nil, nil, err
	}
	refs = append(refs, referencesOf(podSets)...)
	for _, ref := range refs.distinct() {
		if ref.kind != serviceAccount || !validName(ref.name) {
			continue
		}
		pulls, err := p.pullSecretsOf(ctx, client.ObjectKey{Namespace: job.Object().GetNamespace(), Name: ref.name})
		if err != nil {
			return nil, nil, err
		}
		refs = append(refs, pulls...)
	}
	byDefault, err := p.defaultPullSecrets(ctx, job.Object().GetNamespace(), podSets)
	if err != nil {
		return nil, nil, err
	}
	for _, pull := range byDefault {
		refs.require(secret, pull.Name)
	}
	if refs = refs.distinct(); !p.opts.CheckSecrets {
		refs = slices.DeleteFunc(refs, func(ref reference) bool { return ref.kind == secret })
	}
	if len(refs) > maxReferences {
		return nil, nil, ErrTooMany
	}
	return refs, byDefault, nil
}

// pullSecretsOf returns those that a ServiceAccount brings with it. The worker's own account has its own.
func (p Provider) pullSecretsOf(ctx context.Context, name client.ObjectKey) (references, error) {
	have := serviceAccount.metadata()
	switch err := p.session.Client.Get(ctx, name, have); {
	case apierrors.IsForbidden(err), err == nil && !ours(serviceAccount, have, p.session.Origin):
		return nil, nil
	case err != nil && !workload.Absent(err, name.Name):
		return nil, explain("get a ServiceAccount", err)
	}
	var account corev1.ServiceAccount
	if err := p.hub.Get(ctx, name, &account); err != nil && !workload.Absent(err, name.Name) {
		return nil, fmt.Errorf("reading the hub's ServiceAccount: %w", err)
	}
	var refs references
	for _, pull := range account.ImagePullSecrets {
		refs.add(secret, pull.Name, new(clusterOwn(pull, name.Name)))
	}
	return refs, nil
}

// label makes a copy a user of those dependencies. It leaves workerCopy as it was read, for the start to test.
func (p Provider) label(ctx context.Context, workerCopy client.Object, ids []string) error {
	uses := labels.Set{}
	for _, id := range ids {
		uses[v1alpha1.UsesLabelPrefix+id] = "true"
	}
	wanted := labels.Merge(workerCopy.GetLabels(), uses)
	if maps.Equal(wanted, workerCopy.GetLabels()) {
		return nil
	}
	// Its controller may be writing its status, so the patch holds for its UID and not for its version.
	before, _ := workerCopy.DeepCopyObject().(client.Object)
	after, _ := workerCopy.DeepCopyObject().(client.Object)
	before.SetUID("")
	after.SetLabels(wanted)
	return explain("label the copy", p.session.Client.Patch(ctx, after, client.MergeFrom(before), manager))
}
