package registrar

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
)

// maxProblem bounds text that is copied into the status of every quota that is not covered.
const maxProblem = 512

// coverageNotice is the ConfigMap as last read or written.
type coverageNotice struct {
	corev1.ConfigMap
	client client.Writer
}

func (n *coverageNotice) read() notices.Coverage {
	return notices.ParseCoverage(n.Data[notices.DataKey])
}

// among returns those of quotas that are covered.
func among(quotas, covered []string) []string {
	set := sets.New(covered...)
	return slices.DeleteFunc(slices.Clone(quotas), func(q string) bool { return !set.Has(q) })
}

// publish writes only a change.
func (n *coverageNotice) publish(ctx context.Context, quotas []string, problem string) error {
	text, err := json.Marshal(notices.Coverage{Quotas: quotas, Problem: fmt.Sprintf("%.*s", maxProblem, problem)})
	if err != nil || string(text) == n.Data[notices.DataKey] {
		return err
	}
	n.Data = map[string]string{notices.DataKey: string(text)}
	if err := n.client.Update(ctx, &n.ConfigMap); err != nil {
		return fmt.Errorf("writing ConfigMap %q: %w", n.Name, err)
	}
	return nil
}

func fingerprints(quotas []*quotaspec.Quota) []string {
	prints := make([]string, len(quotas))
	for i, q := range quotas {
		prints[i] = notices.Fingerprint(q.UID, q.Generation)
	}
	return prints
}
