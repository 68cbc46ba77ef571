package registrar

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/controllers/webhook/certificate"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/sharding/handover"
	"github.com/shardfleet/shardfleet/internal/sharding/leasemeta"
)

// credentials authenticate the API server and the replicas to each other.
type credentials struct {
	bundle []byte
	token  string
}

// redact takes the token out of an error in which the hub quotes a configuration.
func (c credentials) redact(err error) error {
	if c.token == "" || !strings.Contains(err.Error(), c.token) {
		return err
	}
	return errors.New(strings.ReplaceAll(err.Error(), c.token, "TOKEN"))
}

// renew returns the credentials, after making or adopting a new certificate if that is due, and how long
// it is until they must be checked again.
func (r *Registrar) renew(ctx context.Context) (current credentials, idle time.Duration, err error) {
	var secret corev1.Secret
	var series certificate.Series
	if err := r.getInstalled(ctx, "Secret", r.own(certificate.SecretName), &secret); err != nil {
		return current, 0, err
	}
	if r.opts.CertificateSecret == "" {
		series, idle, err = r.issue(certificate.Parse(secret.Data))
	} else {
		series, idle, err = r.adopt(ctx, certificate.Parse(secret.Data))
	}
	if err != nil {
		return current, 0, err
	}
	required, err := r.allTakeTokens(ctx)
	if err != nil {
		return current, 0, err
	}
	data := series.Data()
	if current.bundle = series.Bundle(); required {
		certificate.RequireToken(data)
		current.token = series.Token()
	} else {
		idle = min(idle, recheckReplicas)
	}
	if !equality.Semantic.DeepEqual(data, secret.Data) {
		secret.Data = data
		if err := r.client.Update(ctx, &secret); err != nil {
			return current, 0, fmt.Errorf("writing Secret %q: %w", secret.Name, err)
		}
		log.FromContext(ctx).Info("Wrote the webhooks' certificates", "expiry", series[0].Leaf.NotAfter, "callersChecked", required)
	}
	return current, idle, nil
}

// allTakeTokens is false during an upgrade from replicas that do not, or a rollback to them. Those would miss
// every call to a path with a token, and answer any caller at the plain one.
func (r *Registrar) allTakeTokens(ctx context.Context) (bool, error) {
	leases, _, err := r.leases().List(ctx)
	if err != nil {
		return false, fmt.Errorf("reading the replicas' Leases: %w", err)
	}
	return takeTokens(leases, r.replica.Name()), nil
}

func (r *Registrar) leases() listwatch.Source[*coordinationv1.Lease] {
	return listwatch.Of(r.client, &coordinationv1.Lease{}, client.InNamespace(r.replica.Namespace()), client.HasLabels{leasemeta.FleetLabel})
}

// takeTokens reports whether every replica of self's fleet accepts a token.
func takeTokens(leases []*coordinationv1.Lease, self string) bool {
	own := slices.IndexFunc(leases, func(lease *coordinationv1.Lease) bool { return lease.Name == self })
	return own >= 0 && !slices.ContainsFunc(leases, func(lease *coordinationv1.Lease) bool {
		return lease.Labels[leasemeta.FleetLabel] == leases[own].Labels[leasemeta.FleetLabel] && takesNoToken(lease)
	})
}

// takesNoToken is false of a replica that has not reported yet, which serves no call.
func takesNoToken(lease *coordinationv1.Lease) bool {
	report := lease.Annotations[leasemeta.ReportAnnotation]
	return leasemeta.Holder(lease) != "" && report != "" && handover.ParseReport(report).Protocol == 0
}

// tokenlessWatch wakes the registrar when a replica that takes no token appears, and not each time it renews.
type tokenlessWatch struct {
	wake  func()
	known map[string]bool
}

func (w tokenlessWatch) Replace([]*coordinationv1.Lease, string) {
	clear(w.known)
	w.wake()
}

func (w tokenlessWatch) Put(lease *coordinationv1.Lease) {
	if !takesNoToken(lease) {
		w.Delete(lease)
	} else if !w.known[lease.Name] {
		w.known[lease.Name] = true
		w.wake()
	}
}

func (w tokenlessWatch) Delete(lease *coordinationv1.Lease) { delete(w.known, lease.Name) }

func (r *Registrar) issue(current certificate.Series) (certificate.Series, time.Duration, error) {
	now := r.replica.HubTime()
	series, err := current.Renewed(now, r.opts.Endpoint.Host(), r.opts.CertificateLifetime)
	if err != nil {
		return nil, 0, fmt.Errorf("making a certificate: %w", err)
	}
	return series, series.RenewAt().Sub(now), nil
}

// adopt keeps a certificate that still works if the new one is bad.
func (r *Registrar) adopt(ctx context.Context, current certificate.Series) (certificate.Series, time.Duration, error) {
	secrets, _, err := r.issued().List(ctx)
	now, host := r.replica.HubTime(), r.opts.Endpoint.Host()
	var series certificate.Series
	if err == nil && len(secrets) == 0 {
		err = errors.New("it does not exist")
	} else if err == nil {
		series, err = current.Adopt(now, host, secrets[0].Data)
	}
	if err == nil {
		return series, recheckIssued, nil
	}
	err = fmt.Errorf("cannot serve the webhooks with Secret %q: %w", r.opts.CertificateSecret, err)
	if !current.Serves(now, host) {
		return nil, 0, err
	}
	log.FromContext(ctx).Error(err, "Keeping the present certificate", "expiry", current[0].Leaf.NotAfter)
	return current, recheckIssued, nil
}

// issued is the Secret that another issuer keeps.
func (r *Registrar) issued() listwatch.Source[*corev1.Secret] {
	return listwatch.Named(r.client, &corev1.Secret{}, r.own(r.opts.CertificateSecret))
}
