package upgrade

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
	"github.com/shardfleet/shardfleet/e2e/internal/history"
)

// volatile matches the fields that the fleet changes in the ordinary course of things, even for work that stands still.
var volatile = regexp.MustCompile(`^(` +
	`\w+\.metadata\.(resourceVersion|generation|managedFields)|` +
	`\w+\.status\.(shard|conditions\[\]\.(lastTransitionTime|message))|` +
	`ShardMap\.spec\.(epoch|coordinator|shards)|` +
	`Job\.status\.conditions|` +
	`QuotaShare\.status\.\w+Version|` +
	`QueuedWorkload\.status\.quotaWait\.message` +
	`)$`)

// contents is objects as the API server returns them.
type contents map[types.UID]unstructured.Unstructured

// stored lists the objects of the fleet's kinds, and the Jobs, that no load touches.
func (f *fixture) stored(ctx context.Context, kinds []client.Object) (contents, error) {
	job := &batchv1.Job{}
	job.SetGroupVersionKind(batchv1.SchemeGroupVersion.WithKind("Job"))
	found := contents{}
	for _, kind := range append(slices.Clone(kinds), job) {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(kind.GetObjectKind().GroupVersionKind())
		if err := f.Hub.Client.List(ctx, &list); err != nil {
			return nil, err
		}
		for _, obj := range list.Items {
			if !slices.ContainsFunc([]tenant{busy, busyHub, growing}, func(t tenant) bool { return t.owns(&obj) || obj.GetName() == t.name }) {
				found[obj.GetUID()] = obj
			}
		}
	}
	return found, nil
}

func (f *fixture) readStored(kinds []client.Object) contents {
	f.t.Helper()
	now, err := f.stored(f.t.Context(), kinds)
	must(f.t, err)
	return now
}

func (f *fixture) awaitStored(kinds []client.Object, before contents) {
	f.t.Helper()
	fleettest.Eventually(f.t, "what the release stored to read back whole", func(ctx context.Context) error {
		now, err := f.stored(ctx, kinds)
		if err != nil {
			return err
		}
		return judgeStored(before, now)
	})
}

func judgeStored(before, now contents) (err error) {
	for uid, was := range before {
		lost := errors.New("it has gone")
		if is, kept := now[uid]; kept {
			lost = missing(was.GetKind(), was.Object, is.Object, volatile.MatchString)
		}
		if lost != nil {
			err = errors.Join(err, fmt.Errorf("%s %s: %w", was.GetKind(), client.ObjectKeyFromObject(&was), lost))
		}
	}
	return err
}

// judgeTypes passes each version of each object through today's Go types, as a replica's update would.
func judgeTypes(scheme *runtime.Scheme, versions []history.Change) error {
	for _, c := range versions {
		was := c.Object.(*unstructured.Unstructured)
		typed, err := scheme.New(was.GroupVersionKind())
		if err != nil {
			return err
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(was.Object, typed); err != nil {
			return finding(c, "%v", err)
		}
		is, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
		if err != nil {
			return err
		}
		if err := missing(was.GetKind(), was.Object, is, func(string) bool { return false }); err != nil {
			return finding(c, "%v", err)
		}
	}
	if len(versions) == 0 {
		return errors.New("nothing was written")
	}
	return nil
}

// missing names what one JSON value had and another has not. The other may have more, and a list in another order.
func missing(path string, was, is any, ignored func(path string) bool) (err error) {
	if ignored(path) {
		return nil
	}
	switch was := was.(type) {
	case nil:
	case map[string]any:
		fields, _ := is.(map[string]any)
		for name, value := range was {
			err = errors.Join(err, missing(path+"."+name, value, fields[name], ignored))
		}
	case []any:
		items, _ := is.([]any)
		for _, value := range was {
			if !slices.ContainsFunc(items, func(item any) bool { return missing(path+"[]", value, item, ignored) == nil }) {
				err = errors.Join(err, fmt.Errorf("%s had %v, and is %v", path, value, is))
			}
		}
	default:
		if was != is && !sameDuration(was, is) {
			err = fmt.Errorf("%s was %v, and is %v", path, was, is)
		}
	}
	return err
}

// sameDuration allows for Go's spelling of a CRD's default: 24h is written back as 24h0m0s.
func sameDuration(a, b any) bool {
	x, errX := time.ParseDuration(fmt.Sprint(a))
	y, errY := time.ParseDuration(fmt.Sprint(b))
	return errX == nil && errY == nil && x == y
}
