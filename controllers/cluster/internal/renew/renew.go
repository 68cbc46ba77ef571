// Package renew replaces the service account's token in a worker's Secret before it expires.
//
// All that a new owner needs is in the Secret, since a token says whose it is and when it was issued.
// Old tokens stay valid until they expire, so a renewal that is repeated or cut short does no harm.
package renew

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/internal/kubeconfig"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
	"github.com/shardfleet/shardfleet/shard"
)

const (
	passTimeout = time.Minute
	// recheck bounds a wait, which may have been worked out without the worker's clock.
	recheck = 10 * time.Minute
)

// errChanged is no failure: the Secret or the Lease changed during the pass.
var errChanged = errors.New("changed during the pass")

// Options describe the renewal of one worker's token.
type Options struct {
	// Hub is fenced and has no cache. HubTime stands in for the clock of a worker that does not answer.
	Hub     client.Client
	HubTime func() time.Time
	// Secret holds the kubeconfig, and Changed is raised when it changes.
	Secret  client.ObjectKey
	Changed notify.Signal

	Policy     kubeconfig.Policy
	Connection worker.Options

	// Lifetime is asked for. MaxAge is the greatest age at which a token becomes due.
	Lifetime, MaxAge time.Duration
	Backoff          wait.Backoff
	// Proven says that the last renewal succeeded. If not, the token is due at once, so that a missing
	// right shows on the day of joining and not near the expiry.
	Proven bool

	Report func(State)
}

// State is the outcome of a pass.
type State struct {
	// Expires is when the Secret's token does, or zero if that is not known.
	Expires time.Time
	// Failure is nil unless the token cannot be renewed.
	Failure *worker.Error
}

type renewer struct {
	Options
	seen    heldToken
	expires time.Time
}

// Run renews until ctx ends, which must permit fenced writes.
func Run(ctx context.Context, opts Options) {
	r := &renewer{Options: opts}
	for backoff := r.Backoff; ; {
		after, err := r.pass(ctx)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			backoff = r.Backoff
		} else {
			after = backoff.Step()
		}
		if !errors.Is(err, errChanged) {
			failure, _ := errors.AsType[*worker.Error](err)
			r.Proven = failure == nil
			r.Report(State{Expires: r.expires, Failure: failure})
		}
		if !r.Changed.WaitOr(ctx.Done(), time.After(min(after, recheck))) {
			return
		}
	}
}

// pass renews the token if it is due, and returns the time until it next is. Its error is
// errChanged or a *worker.Error.
func (r *renewer) pass(ctx context.Context) (time.Duration, error) {
	// Sockets outlast ctx, so that a write in flight can end before a handover.
	sockets, hangUp := context.WithCancel(context.WithoutCancel(ctx))
	defer hangUp()
	ctx, cancel := context.WithTimeout(ctx, passTimeout)
	defer cancel()

	var secret corev1.Secret
	if err := r.Hub.Get(ctx, r.Secret, &secret); client.IgnoreNotFound(err) != nil {
		return 0, r.hubFailure("get", err)
	}
	config, claims, err := r.read(secret.Data[v1alpha1.KubeConfigSecretKey])
	if r.expires = claims.Expires; err != nil {
		return 0, err
	}
	if config.Token != r.seen.token {
		r.seen = heldToken{token: config.Token, at: time.Now()}
	}
	conn, err := r.open(sockets, config)
	if err != nil {
		return 0, err
	}
	if r.Proven {
		if left := renewalAge(claims, r.MaxAge) - r.seen.age(claims, func() time.Time { return r.workerTime(ctx, conn) }); left > 0 {
			return left, nil
		}
	}

	asked := time.Now()
	token, granted, err := worker.RequestToken(ctx, conn.Client, claims.Account, r.Lifetime)
	if err != nil {
		return 0, requestFailure(err)
	}
	// Replacing the text keeps whatever else the kubeconfig's author wrote.
	renewed := bytes.ReplaceAll(secret.Data[v1alpha1.KubeConfigSecretKey], []byte(config.Token), []byte(token))
	if err := r.try(ctx, renewed, token); err != nil {
		return 0, err
	}
	secret.Data[v1alpha1.KubeConfigSecretKey] = renewed
	if err := r.Hub.Update(ctx, &secret); err != nil {
		return 0, r.hubFailure("update", err)
	}
	r.seen, r.expires = heldToken{token: token, at: asked, own: true}, granted.Expires
	log.FromContext(ctx).Info("Renewed the worker's token", "expires", granted.Expires)
	return renewalAge(granted, r.MaxAge) - time.Since(asked), nil
}

func (r *renewer) read(data []byte) (*kubeconfig.Config, worker.Claims, error) {
	config, err := r.Policy.Parse(data)
	if err != nil {
		return nil, worker.Claims{}, &worker.Error{Reason: v1alpha1.ReasonBadKubeConfig, Message: "there is no usable kubeconfig; see the condition Active"}
	}
	claims, err := worker.ReadClaims(config.Token)
	if err != nil {
		return nil, worker.Claims{}, &worker.Error{
			Reason:  v1alpha1.ReasonNotRenewable,
			Message: "the kubeconfig's user must have only an inline token, from kubectl create token; give it one, or unset renewToken",
		}
	}
	return config, claims, nil
}

// open makes a connection of its own, so that a worker which is not Active for want of
// some right keeps a valid token meanwhile.
func (r *renewer) open(ctx context.Context, config *kubeconfig.Config) (*worker.Connection, error) {
	conn, err := worker.Open(ctx, config.REST, r.Connection)
	if err != nil {
		return nil, &worker.Error{Reason: v1alpha1.ReasonBadKubeConfig, Message: "the kubeconfig's TLS settings cannot be used together"}
	}
	return conn, nil
}

func (r *renewer) workerTime(ctx context.Context, conn *worker.Connection) time.Time {
	ctx, cancel := context.WithTimeout(ctx, worker.DefaultProbeTimeout)
	defer cancel()
	if now, ok := conn.Time(ctx); ok {
		return now
	}
	return r.HubTime()
}

// try keeps a token that works from being replaced by one that does not.
func (r *renewer) try(ctx context.Context, data []byte, token string) error {
	config, _, err := r.read(data)
	if err != nil {
		return err
	}
	if config.Token != token {
		return &worker.Error{Reason: v1alpha1.ReasonNotRenewable, Message: "the kubeconfig's token must be written without escapes or line breaks"}
	}
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	conn, err := r.open(ctx, config)
	if err != nil {
		return err
	}
	if _, err := conn.Probe(ctx); err != nil && !apierrors.IsForbidden(err) {
		return worker.Explain("use the new token", err)
	}
	return nil
}

func requestFailure(err error) error {
	if errors.Is(err, shard.ErrFenced) {
		return errChanged
	}
	failure := worker.Explain("request a token", err)
	if apierrors.IsForbidden(err) {
		failure.Message = "cannot request a token on the worker: forbidden; run shardfleet join again, or bind the account to the Role shardfleet-token"
	}
	return failure
}

// hubFailure does not quote err, in which an admission webhook may have repeated the Secret.
func (r *renewer) hubFailure(verb string, err error) error {
	if apierrors.IsConflict(err) || errors.Is(err, shard.ErrFenced) {
		return errChanged
	}
	cause := "the request failed"
	switch {
	case apierrors.IsForbidden(err):
		cause = "forbidden; check the fleet's Role, and the hub's admission policies"
	case apierrors.IsInvalid(err):
		cause = "it is immutable, or an admission policy refuses the change"
	}
	return &worker.Error{Reason: v1alpha1.ReasonSecretNotUpdated, Message: fmt.Sprintf("cannot %s the Secret %s: %s", verb, r.Secret, cause)}
}
