package notices

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// +kubebuilder:rbac:groups="",namespace=shardfleet-system,resources=configmaps,verbs=list;watch

// Board is a replica's view of the notices. Add it to the manager.
type Board struct {
	hub       client.WithWatch
	namespace string

	mu          sync.RWMutex // guards the fields below
	synced      bool
	covered     sets.Set[string]
	problem     string
	demands     []Demand
	subscribers []func(name string)
}

// New makes no call to the hub.
func New(c client.WithWatch, fleetNamespace string) *Board {
	return &Board{hub: c, namespace: fleetNamespace}
}

// Start follows the notices until ctx ends.
func (b *Board) Start(ctx context.Context) error {
	listwatch.Run(ctx, listwatch.Of(b.hub, &corev1.ConfigMap{}, client.InNamespace(b.namespace), client.HasLabels{label}), sink{b})
	return nil
}

// Subscribe has changed called with the name of each ConfigMap that changes.
func (b *Board) Subscribe(changed func(name string)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.subscribers = append(b.subscribers, changed)
}

// Synced reports whether the notices have been read.
func (b *Board) Synced() bool {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.synced
}

// Covers reports whether the webhooks serve a generation of a quota, and any known reason why not.
func (b *Board) Covers(uid types.UID, generation int64) (covered bool, problem string) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.covered.Has(Fingerprint(uid, generation)), b.problem
}

// ReadCoverage asks the hub for the fingerprints of the quotas that the webhooks serve.
func (b *Board) ReadCoverage(ctx context.Context) (sets.Set[string], error) {
	var notice corev1.ConfigMap
	err := b.hub.Get(ctx, client.ObjectKey{Namespace: b.namespace, Name: CoverageName}, &notice)
	return sets.New(ParseCoverage(notice.Data[DataKey]).Quotas...), client.IgnoreNotFound(err)
}

// Demands returns those that have not expired at now.
func (b *Board) Demands(now time.Time) []Demand {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.DeleteFunc(slices.Clone(b.demands), func(d Demand) bool { return now.Sub(d.Since) >= DemandLifetime })
}

type sink struct{ *Board }

func (s sink) Replace(all []*corev1.ConfigMap, _ string) {
	texts := map[string]string{CoverageName: "", DemandsName: ""}
	for _, notice := range all {
		texts[notice.Name] = notice.Data[DataKey]
	}
	s.post(texts)
}

func (s sink) Put(notice *corev1.ConfigMap) {
	s.post(map[string]string{notice.Name: notice.Data[DataKey]})
}

func (s sink) Delete(notice *corev1.ConfigMap) { s.post(map[string]string{notice.Name: ""}) }

// post treats an unreadable notice as empty.
func (s sink) post(texts map[string]string) {
	s.mu.Lock()
	if text, ok := texts[CoverageName]; ok {
		coverage := ParseCoverage(text)
		s.covered, s.problem = sets.New(coverage.Quotas...), coverage.Problem
	}
	if text, ok := texts[DemandsName]; ok {
		s.demands = nil
		_ = json.Unmarshal([]byte(text), &s.demands)
	}
	s.synced = true
	subscribers := s.subscribers
	s.mu.Unlock()

	for name := range texts {
		for _, changed := range subscribers {
			changed(name)
		}
	}
}
