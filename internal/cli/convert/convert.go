// Package convert turns the objects of Kueue, Application-Aware Quota, OpenShift, Admiralty and
// Kubernetes' own quotas into Shardfleet's.
//
// No field is dropped in silence: a converter reads those that it carries over or knows to be harmless,
// and whatever it leaves unread is reported as lost.
package convert

import (
	"cmp"
	"errors"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

// Object is a RemoteCluster, ClusterQuota, Cohort, ClusterQueue or LocalQueue.
type Object = client.Object

// Result is a conversion.
type Result struct {
	// Objects is in an order in which they can be applied, which does not depend on the input's.
	Objects []Object
	// Findings is in order of file and line.
	Findings []Finding
}

// Convert consumes objects. A namespaced object that names no namespace is in namespace, if that is set.
// If any object is invalid, there is no result and the error has a line for each fault.
func Convert(objects []*manifest.Object, namespace string) (Result, error) {
	c := &converter{
		sources: map[identity]*manifest.Object{}, names: map[claimedName]bool{},
		flavors: map[string]*resourceFlavor{}, checks: map[string]*admissionCheck{}, workerSets: map[string][]*manifest.Value{},
		cohorts: map[string]*cohort{}, queues: map[string]*v1alpha1.ClusterQueue{}, pools: map[string]*pool{}, weights: map[string][]weight{},
	}
	sources := c.identify(objects, namespace)
	for _, s := range sources {
		deleted := s.Field("metadata", "deletionTimestamp").Text() != ""
		if deleted && !s.kind.usedUntilGone {
			c.skip(s.Object, Note, "it is being deleted")
		} else {
			s.kind.convert(c, s.Object)
		}
	}
	c.emitCohorts()
	c.scaleWeights()
	c.reportUnused()

	var errs []error
	for _, obj := range objects {
		errs = append(errs, obj.Errs...)
	}
	if len(errs) > 0 {
		return Result{}, errors.Join(errs...)
	}
	for _, s := range sources {
		for _, v := range s.Unread() {
			severity, advice := unreadAdvice(v)
			c.report(v, severity, "%s", advice)
		}
	}

	order := []string{"RemoteCluster", "ClusterQuota", "Cohort", "ClusterQueue", "LocalQueue"}
	rank := func(obj Object) int { return slices.Index(order, obj.GetObjectKind().GroupVersionKind().Kind) }
	slices.SortFunc(c.Objects, func(a, b Object) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.GetNamespace(), b.GetNamespace()), cmp.Compare(a.GetName(), b.GetName()))
	})
	slices.SortStableFunc(c.Findings, func(a, b Finding) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	return c.Result, nil
}

type converter struct {
	Result
	// sources is the objects of the kinds that are read, each once.
	sources map[identity]*manifest.Object
	names   map[claimedName]bool

	// What Kueue's queues and workers refer to, by name. A worker set is a MultiKueueConfig's list of clusters.
	flavors    map[string]*resourceFlavor
	checks     map[string]*admissionCheck
	workerSets map[string][]*manifest.Value
	hasWorkers bool
	cohorts    map[string]*cohort
	queues     map[string]*v1alpha1.ClusterQueue
	priorities []v1alpha1.Priority

	// pools is by cohort, and weights by a description of those who compete.
	pools   map[string]*pool
	weights map[string][]weight
}

// identity tells one source from another. No two kinds that are read have the same name.
type identity struct{ kind, namespace, name string }

type source struct {
	*manifest.Object
	kind *kind
}

// identify reports the objects that are not read, and returns the others in the order of conversion.
func (c *converter) identify(objects []*manifest.Object, namespace string) []source {
	var sources []source
	for _, obj := range objects {
		k, severity, advice := kindOf(obj)
		if k == nil {
			c.skip(obj, severity, "%s", advice)
			continue
		}
		readIdentity(obj, k, namespace)
		ignoreBookkeeping(obj)
		id := identity{obj.Kind, obj.Namespace, obj.Name}
		first, repeated := c.sources[id]
		switch {
		case len(obj.Errs) > 0:
		case !repeated:
			c.sources[id] = obj
			sources = append(sources, source{obj, k})
		case first.APIVersion != obj.APIVersion || !first.Same(obj.Value):
			obj.Fail("it is also at %s:%d, and the two differ: remove one", first.File, first.Location().Line)
		}
	}
	slices.SortFunc(sources, func(a, b source) int {
		return cmp.Or(cmp.Compare(slices.Index(kinds, a.kind), slices.Index(kinds, b.kind)), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	return sources
}

func (c *converter) has(kind, namespace, name string) bool {
	return c.sources[identity{kind, namespace, name}] != nil
}

func (c *converter) emit(kind string, obj Object) {
	obj.GetObjectKind().SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind))
	c.Objects = append(c.Objects, obj)
}
