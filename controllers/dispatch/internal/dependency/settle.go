package dependency

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/workload"
	"github.com/shardfleet/shardfleet/shard"
)

// maxTries is more than one object takes, unless someone keeps changing it.
const maxTries = 4

// ErrChanged means that nothing is wrong, but something changed after it was read.
var ErrChanged = errors.New("changed since it was read")

// task is the work on one object for one Job.
type task struct {
	Provider
	reference
	namespace string
	// user is the copy that is about to start. Without one, the task is a check.
	user types.UID
}

func validName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

func (t task) key() client.ObjectKey {
	if t.kind.clusterWide {
		return client.ObjectKey{Name: t.name}
	}
	return client.ObjectKey{Namespace: t.namespace, Name: t.name}
}

func (t task) settle(ctx context.Context) (found finding, err error) {
	if !validName(t.name) {
		return t.without(invalidName), nil
	}
	if t.user != "" && t.kind.follows() {
		defer t.ledger.lock(t.key())()
	}
	for range maxTries {
		if found, err = t.try(ctx); !errors.Is(err, ErrChanged) {
			break
		}
	}
	return found, err
}

// try reads the worker before the hub. What it writes at the worker's version is then never older than what
// it replaces, whoever wrote that.
func (t task) try(ctx context.Context) (finding, error) {
	have := t.kind.metadata()
	switch err := t.session.Client.Get(ctx, t.key(), have); {
	case workload.Absent(err, t.name):
		have = nil
	case apierrors.IsForbidden(err):
		return finding{unchecked, notAllowed}, nil
	case apierrors.IsNotFound(err) && t.kind.apiVersion != "v1":
		return finding{unchecked, notServed}, nil
	case err != nil:
		return finding{}, explain("get a "+t.kind.name, err)
	case have.DeletionTimestamp != nil:
		return t.without(beingDeleted), nil
	case !ours(t.kind, have, t.session.Origin), t.user != "" && have.Annotations[v1alpha1.LastUserAnnotation] == string(t.user):
		return finding{}, nil
	}
	switch {
	case !t.kind.follows():
		return t.without(neverCopied), nil
	case t.reserved(t.namespace):
		return t.without(inReserved), nil
	}

	onHub, why, err := t.readHub(ctx)
	switch {
	case err != nil:
		return finding{}, err
	case why != "":
		return t.doWithout(ctx, have, why)
	case have == nil:
		return t.answer(t.create(ctx, onHub))
	case t.user == "":
		return finding{}, nil
	}
	return t.answer(t.update(ctx, have, onHub))
}

// readHub returns the hub's object, or why it does not follow.
func (t task) readHub(ctx context.Context) (obj client.Object, why string, err error) {
	if t.kind == secret {
		// The data of a Secret that is not exported is never asked for.
		metadata := secret.metadata()
		if err = t.hub.Get(ctx, t.key(), metadata); err == nil && !exported(metadata) {
			return nil, notExported(t.namespace), nil
		}
	}
	if obj = t.kind.empty(); err == nil {
		err = t.hub.Get(ctx, t.key(), obj)
	}
	switch {
	case workload.Absent(err, t.name):
		return nil, notOnHub, nil
	case apierrors.IsForbidden(err) && t.kind == secret:
		return nil, unreadable, nil
	case err != nil:
		return nil, "", fmt.Errorf("reading the hub's %s: %w", t.kind.name, err)
	}
	return obj, withheld(obj), nil
}

// doWithout deals with an object that the hub does not give. What an earlier Job was given must not reach
// this one: a Job that needs it does not start, and for one that does not, it is deleted. While
// another Job uses it, neither starts.
func (t task) doWithout(ctx context.Context, have *metav1.PartialObjectMetadata, why string) (finding, error) {
	if t.optional && have != nil {
		switch used, err := t.used(ctx, client.ObjectKey{Namespace: t.namespace, Name: t.kind.id(t.name)}, t.user); {
		case err != nil:
			return finding{}, err
		case used && t.kind != service: // A Service gives a pod no data.
			return finding{lacking, why + stillUsed}, nil
		case !used && t.user != "":
			if err := remove(ctx, t.session.Client, t.kind, have); err != nil {
				return finding{}, explain("delete a "+t.kind.name, err)
			}
		}
	}
	if t.optional && (why == notOnHub || why == unreadable) {
		return finding{}, nil // It may be meant to be absent.
	}
	return t.without(why), nil
}

func (t task) create(ctx context.Context, onHub client.Object) error {
	obj := t.kind.empty()
	obj.SetNamespace(t.namespace)
	obj.SetName(t.name)
	obj.SetLabels(map[string]string{v1alpha1.OriginLabel: t.session.Origin, v1alpha1.DependencyLabel: t.kind.id(t.name)})
	if t.user != "" {
		t.fill(obj, onHub)
		return t.session.Client.Create(ctx, obj, manager)
	}
	// A worker that may not get the Job is not shown a Secret's data.
	if t.kind != secret {
		conform(obj, onHub)
	}
	if err := t.session.Client.Create(ctx, obj, manager, client.DryRunAll); !workload.Absent(err, t.namespace) {
		return err
	}
	return nil
}

// update always changes the object's version, which defeats a collection that has not seen this user.
func (t task) update(ctx context.Context, have *metav1.PartialObjectMetadata, onHub client.Object) error {
	obj := t.kind.empty()
	switch err := t.session.Client.Get(ctx, t.key(), obj); {
	case err != nil:
		return err
	case obj.GetResourceVersion() != have.ResourceVersion:
		return ErrChanged
	case t.fill(obj, onHub):
		return t.session.Client.Update(ctx, obj, manager)
	}
	if err := remove(ctx, t.session.Client, t.kind, have); err != nil {
		return err
	}
	return t.create(ctx, onHub)
}

func (t task) fill(obj, onHub client.Object) bool {
	obj.SetAnnotations(labels.Merge(obj.GetAnnotations(), labels.Set{v1alpha1.LastUserAnnotation: string(t.user)}))
	return conform(obj, onHub)
}

// answer interprets the error of a write.
func (t task) answer(err error) (finding, error) {
	switch why := refusal(t.kind, err); {
	case why == "":
		return finding{}, explain("write a "+t.kind.name, err)
	case t.kind == service:
		// Its pods would become ready, and wait for each other for ever.
		return finding{lacking, why}, nil
	default:
		return t.without(why), nil
	}
}

// remove deletes exactly the version that was read.
func remove(ctx context.Context, c client.Writer, k *kind, seen *metav1.PartialObjectMetadata) error {
	obj := k.metadata()
	obj.Namespace, obj.Name = seen.Namespace, seen.Name
	return client.IgnoreNotFound(c.Delete(ctx, obj, client.Preconditions{UID: &seen.UID, ResourceVersion: &seen.ResourceVersion}))
}

// explain repeats nothing that the worker sent.
func explain(action string, err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, ErrChanged), errors.Is(err, shard.ErrFenced), apierrors.IsConflict(err), apierrors.IsAlreadyExists(err),
		apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err):
		return ErrChanged
	}
	return worker.Explain(action, err)
}
