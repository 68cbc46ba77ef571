package cluster

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/internal/kubeconfig"
	"github.com/shardfleet/shardfleet/internal/kube/control"
	"github.com/shardfleet/shardfleet/internal/kube/listwatch"
	"github.com/shardfleet/shardfleet/internal/kube/notify"
)

// A configUser takes a kubeconfig, or what is wrong with it, and the resourceVersion of its Secret if it has one.
type configUser func(secretVersion string, config *kubeconfig.Config, err error)

// watchKubeConfig calls use whenever the kubeconfig may have changed. It returns when ctx ends.
func (c *controller) watchKubeConfig(ctx context.Context, source v1alpha1.KubeConfigSource, use configUser) {
	switch {
	case source.SecretName != "":
		c.watchSecret(ctx, client.ObjectKey{Namespace: c.replica.Namespace(), Name: source.SecretName}, use)
	case source.Path != "":
		for ok := true; ok; ok = notify.Sleep(ctx.Done(), filePoll) {
			config, err := c.opts.KubeConfig.Load(source.Path)
			use("", config, err)
		}
	default:
		use("", nil, errors.New("spec.kubeConfig is not set"))
		<-ctx.Done()
	}
}

func (c *controller) watchSecret(ctx context.Context, name client.ObjectKey, use configUser) {
	type contents struct {
		version string
		data    []byte
		err     error
	}
	var latest atomic.Pointer[contents]
	changed := notify.New()
	send := func(update contents) {
		latest.Store(&update)
		changed.Raise()
	}

	// Only a missing right is reported. A hub outage is no reason to drop a working connection.
	secrets := listwatch.Named(c.replica.Client(), &corev1.Secret{}, name)
	list := secrets.List
	secrets.List = func(ctx context.Context) ([]*corev1.Secret, string, error) {
		found, version, err := list(ctx)
		if apierrors.IsForbidden(err) {
			send(contents{err: fmt.Errorf("the fleet's account may not read the Secret %s", name)})
		}
		return found, version, err
	}
	defer control.Go(ctx, func(ctx context.Context) {
		listwatch.RunOne(ctx, secrets, func(secret *corev1.Secret) {
			var update contents
			if update.data, update.err = kubeConfigIn(name, secret); secret != nil {
				update.version = secret.ResourceVersion
			}
			send(update)
		})
	})()

	policy := c.opts.KubeConfig
	var poll <-chan time.Time
	for changed.WaitOr(ctx.Done(), poll) {
		current := latest.Load()
		if poll = nil; current.err != nil {
			use(current.version, nil, current.err)
			continue
		}
		config, err := policy.Parse(current.data)
		use(current.version, config, err)
		if policy.AllowsFiles() {
			poll = time.After(filePoll)
		}
	}
}

func kubeConfigIn(name client.ObjectKey, secret *corev1.Secret) ([]byte, error) {
	if secret == nil {
		return nil, fmt.Errorf("the Secret %s does not exist", name)
	}
	data, ok := secret.Data[v1alpha1.KubeConfigSecretKey]
	if !ok {
		return nil, fmt.Errorf("the Secret %s has no key %q", name, v1alpha1.KubeConfigSecretKey)
	}
	return data, nil
}
