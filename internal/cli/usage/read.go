package usage

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
)

// Question says what to sum up.
type Question struct {
	Period Period
	By     []string
	// Namespace, if set, is the only one to cover.
	Namespace string
	// Home is the namespace to cover for a user who may not read the ledgers.
	Home string
}

// Read answers from the ledgers or, if the hub forbids those, from one namespace's report.
func Read(ctx context.Context, hub client.Client, q Question) (*Report, error) {
	report := newReport(q.Period, q.By)
	var only []client.ListOption
	if report.Namespace = q.Namespace; q.Namespace != "" {
		only = append(only, client.MatchingFields{"metadata.name": q.Namespace})
	}
	switch _, err := listwatch.Each(ctx, hub, &v1alpha1.UsageLedger{}, only, func(l *v1alpha1.UsageLedger) { report.add(l.Name, l.Usage) }); {
	case err == nil:
		return report.finish(), nil
	case meta.IsNoMatchError(err):
		return nil, errors.New("this cluster keeps no usage: choose the hub with --context or --kubeconfig, or upgrade Shardfleet there")
	case !apierrors.IsForbidden(err):
		return nil, fmt.Errorf("reading the ledgers: %w", err)
	}

	report = newReport(q.Period, q.By)
	report.Namespace = q.Home
	var own v1alpha1.UsageReport
	switch err := hub.Get(ctx, client.ObjectKey{Namespace: q.Home, Name: v1alpha1.UsageReportName}, &own); {
	case apierrors.IsForbidden(err):
		return nil, fmt.Errorf("you may not read the usage of namespace %q: name one that you may view with -n", q.Home)
	case client.IgnoreNotFound(err) != nil:
		return nil, fmt.Errorf("reading the usage of namespace %q: %w", q.Home, err)
	}
	report.add(q.Home, own.Usage)
	return report.finish(), nil
}
