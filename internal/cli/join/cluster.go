package join

import (
	"context"
	"fmt"
	"io"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
)

// cluster is the hub or the worker, and tells the user of each change to it.
type cluster struct {
	client.Client
	role   string
	id     types.UID
	out    io.Writer
	dryRun bool
}

func connect(ctx context.Context, role string, c client.Client, out io.Writer, dryRun bool) (*cluster, error) {
	id, err := worker.ClusterID(ctx, c)
	if err != nil {
		return nil, fmt.Errorf("cannot read the namespace kube-system on the %s: %w", role, err)
	}
	if dryRun {
		c = readOnly{c}
	}
	return &cluster{Client: c, role: role, id: id, out: out, dryRun: dryRun}, nil
}

// find reads the object that obj names into it, and reports whether there is one.
func (c *cluster) find(ctx context.Context, obj client.Object) (bool, error) {
	switch err := c.Get(ctx, client.ObjectKeyFromObject(obj), obj); {
	case apierrors.IsNotFound(err):
		return false, nil
	case err != nil:
		return false, c.failure("read", obj, err)
	}
	return true, nil
}

// ensure creates the object that name stands for, or updates it by compare-and-swap. edit is given
// what the cluster has, which lacks a resourceVersion if there is nothing yet.
func ensure[T client.Object](ctx context.Context, c *cluster, name T, edit func(T) error) (T, error) {
	var obj T
	var result controllerutil.OperationResult
	raced := func(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
	err := retry.OnError(retry.DefaultBackoff, raced, func() (err error) {
		obj = blank(name)
		result, err = controllerutil.CreateOrUpdate(ctx, c, obj, func() error { return edit(obj) })
		return err
	})
	if err != nil {
		return obj, c.failure("write", name, err)
	}
	c.tell(name, string(result))
	return obj, nil
}

// remove deletes exactly the object that was read.
func (c *cluster) remove(ctx context.Context, obj client.Object) error {
	name := blank(obj)
	err := c.Delete(ctx, obj, client.Preconditions{UID: new(obj.GetUID())}, client.PropagationPolicy(metav1.DeletePropagationBackground))
	if client.IgnoreNotFound(err) != nil {
		return c.failure("delete", name, err)
	}
	c.tell(name, "deleted")
	return nil
}

func (c *cluster) tell(obj client.Object, what string) {
	if c.dryRun {
		what += " (dry run)"
	}
	fmt.Fprintf(c.out, "%s: %s %s\n", c.role, describe(obj), what)
}

func (c *cluster) failure(verb string, obj client.Object, err error) error {
	return fmt.Errorf("cannot %s %s on the %s: %w", verb, describe(obj), c.role, err)
}

// blank returns an object of the same kind, namespace and name, and nothing else.
func blank[T client.Object](obj T) T {
	empty, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeOf(obj).Elem()))
	empty.GetObjectKind().SetGroupVersionKind(obj.GetObjectKind().GroupVersionKind())
	empty.SetNamespace(obj.GetNamespace())
	empty.SetName(obj.GetName())
	return empty
}

// kindOf also serves typed objects, whose kind a client leaves empty.
func kindOf(obj client.Object) string {
	if kind := obj.GetObjectKind().GroupVersionKind().Kind; kind != "" {
		return kind
	}
	return reflect.TypeOf(obj).Elem().Name()
}

func describe(obj client.Object) string {
	return kindOf(obj) + " " + strings.TrimPrefix(obj.GetNamespace()+"/"+obj.GetName(), "/")
}

// readOnly drops the writes that a join makes. The server's dry run would not do: it refuses an
// object whose namespace was only dry-run.
type readOnly struct{ client.Client }

func (readOnly) Create(context.Context, client.Object, ...client.CreateOption) error { return nil }
func (readOnly) Update(context.Context, client.Object, ...client.UpdateOption) error { return nil }
func (readOnly) Delete(context.Context, client.Object, ...client.DeleteOption) error { return nil }
func (readOnly) Patch(context.Context, client.Object, client.Patch, ...client.PatchOption) error {
	return nil
}
