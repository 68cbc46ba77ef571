package dependency

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// maxTerms bounds what is kept of a selector. Fewer terms only select more.
const maxTerms = 16

// Controllers add labels to pods, which no template shows. These hold the name of the job, or of a child
// that is named after it. The other labels in operatorDomains tell its pods apart.
var (
	nameLabels = []string{
		"job-name", "batch.kubernetes.io/job-name", "jobset.sigs.k8s.io/jobset-name",
		"training.kubeflow.org/job-name", "ray.io/originated-from-cr-name", "ray.io/cluster",
	}
	operatorDomains = []string{"batch.kubernetes.io", "jobset.sigs.k8s.io", "training.kubeflow.org", "ray.io"}
)

// selects reports whether a Service's selector is for the pods that a job makes from a template. Some term
// must point at this job: an index or a role alone could be any job's.
func selects(selector, template map[string]string, job string, hasChildren bool) bool {
	pointed := false
	for key, value := range selector {
		have, labelled := template[key]
		domain, _, _ := strings.Cut(key, "/")
		switch {
		case labelled && have == value:
			pointed = true
		case labelled:
			return false
		case slices.Contains(nameLabels, key):
			if pointed = value == job || hasChildren && strings.HasPrefix(value, job+"-"); !pointed {
				return false
			}
		case !slices.Contains(operatorDomains, domain):
			return false
		}
	}
	return pointed
}

// selectors holds those of the hub's Services. No Job names the Services that select it, so without this
// every start would cost a list.
type selectors struct {
	// wanted is raised by a worker's session. A replica that has never had one watches nothing.
	wanted notify.Signal
	listed chan struct{}
	once   sync.Once

	mu          sync.RWMutex // guards byNamespace
	byNamespace map[string]map[string]map[string]string
}

func newSelectors() *selectors { return &selectors{wanted: notify.New(), listed: make(chan struct{})} }

func (s *selectors) run(ctx context.Context, hub client.WithWatch) {
	if s.wanted.Wait(ctx.Done()) {
		listwatch.Run(ctx, listwatch.Trimmed(hub, &corev1.Service{}, trimService), s)
	}
}

func trimService(full *corev1.Service) *corev1.Service {
	trimmed := &corev1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: full.Namespace, Name: full.Name, ResourceVersion: full.ResourceVersion}}
	trimmed.Spec.Selector = map[string]string{}
	keys := slices.Sorted(maps.Keys(full.Spec.Selector))
	for _, key := range keys[:min(len(keys), maxTerms)] {
		trimmed.Spec.Selector[key] = full.Spec.Selector[key]
	}
	return trimmed
}

func (s *selectors) Replace(services []*corev1.Service, _ string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.byNamespace = map[string]map[string]map[string]string{}
	for _, svc := range services {
		s.putLocked(svc)
	}
	s.once.Do(func() { close(s.listed) })
}

func (s *selectors) Put(svc *corev1.Service) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.putLocked(svc)
}

func (s *selectors) putLocked(svc *corev1.Service) {
	if s.byNamespace[svc.Namespace] == nil {
		s.byNamespace[svc.Namespace] = map[string]map[string]string{}
	}
	s.byNamespace[svc.Namespace][svc.Name] = svc.Spec.Selector
}

func (s *selectors) Delete(svc *corev1.Service) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.byNamespace[svc.Namespace], svc.Name); len(s.byNamespace[svc.Namespace]) == 0 {
		delete(s.byNamespace, svc.Namespace)
	}
}

// selecting returns the Services that select a job's pods.
func (s *selectors) selecting(ctx context.Context, job jobkind.Job, podSets []jobkind.PodSet) (references, error) {
	select {
	case <-s.listed:
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(servicesWait):
		return nil, errors.New("the fleet cannot list the hub's Services: check that the hub's manifests are up to date")
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	var refs references
	for name, selector := range s.byNamespace[job.Object().GetNamespace()] {
		if slices.ContainsFunc(podSets, func(set jobkind.PodSet) bool {
			return selects(selector, set.Template.Labels, job.Object().GetName(), job.Kind().MakesJobs)
		}) {
			refs.add(service, name, new(true))
		}
	}
	return refs, nil
}
