package uninstall

import (
	"context"
	"fmt"
	"path"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

const concurrency = 16

// A cleaner reports whether an object needed a write, and how that went.
type cleaner[T client.Object] func(context.Context, client.Client, T) (bool, error)

// sweep cleans every selected object of a kind, holding one page at a time, and prints how many that
// changed after summary. It returns the first failure.
func sweep[T client.Object](ctx context.Context, u *uninstaller, summary string, kind T, selection []client.ListOption, clean cleaner[T]) (bool, error) {
	gvk, err := apiutil.GVKForObject(kind, u.hub.Scheme())
	if err != nil {
		return false, err
	}
	var cleaned atomic.Int64
	var writes errgroup.Group
	writes.SetLimit(concurrency)
	_, listErr := listwatch.Each(ctx, u.hub, kind, selection, func(obj T) {
		// A list of metadata does not name its items' kind, which a write needs.
		obj.GetObjectKind().SetGroupVersionKind(gvk)
		writes.Go(func() error {
			switch needed, err := clean(ctx, u.hub, obj); {
			case err != nil && !absent(err):
				return fmt.Errorf("%s %s: %w", gvk.Kind, path.Join(obj.GetNamespace(), obj.GetName()), err)
			case needed:
				cleaned.Add(1)
			}
			return nil
		})
	})
	if err = writes.Wait(); listErr != nil && !absent(listErr) {
		err = fmt.Errorf("listing %ss: %w", gvk.Kind, listErr)
	}
	if cleaned.Load() > 0 {
		fmt.Fprintf(u.out, "%s: %d\n", summary, cleaned.Load())
	}
	return cleaned.Load() > 0, err
}

// absent is also true if the object's CRD is gone.
func absent(err error) bool { return apierrors.IsNotFound(err) || meta.IsNoMatchError(err) }
