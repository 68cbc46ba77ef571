package join

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
)

// Options describe one join.
type Options struct {
	Spec
	Hub, Worker client.Client
	// Namespace is the fleet's, on the hub.
	Namespace string
	// UserCluster is the worker's entry in the user's kubeconfig.
	UserCluster *clientcmdapi.Cluster
	Address     Address

	// CredentialsOnly writes only the Secret, for a worker whose manifests have been applied.
	CredentialsOnly bool
	// DryRun makes every check and no write.
	DryRun bool
	// Wait waits until the worker is Active with the new credentials.
	Wait bool
	// Out gets a line for each object.
	Out io.Writer
}

type joiner struct {
	Options
	hub, worker *cluster
	// earlier is the account as the worker has it, and account is as it is to be.
	earlier, account account
	secret           *corev1.Secret
	route            route
}

// Join makes or repairs a worker's account, Secret and RemoteCluster, and returns the last. It writes
// nothing until every check has passed.
func Join(ctx context.Context, opts Options) (*v1alpha1.RemoteCluster, error) {
	j := &joiner{Options: opts}
	var err error
	if j.hub, err = connect(ctx, "hub", opts.Hub, opts.Out, opts.DryRun); err != nil {
		return nil, err
	}
	if j.worker, err = connect(ctx, "worker", opts.Worker, opts.Out, opts.DryRun); err != nil {
		return nil, err
	}
	if j.worker.id == j.hub.id {
		return nil, errors.New("the worker's context reaches the hub, which cannot be its own worker: check --worker-context and --context")
	}
	for _, step := range []func(context.Context) error{j.checkHub, j.checkWorker, j.installAccount, j.writeSecret} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	cluster, err := j.writeRemoteCluster(ctx)
	if err != nil {
		return nil, err
	}
	if cluster.DeletionTimestamp != nil {
		j.hub.tell(cluster, "is being deleted, and goes once its Jobs have left")
	}
	if j.DryRun || !j.Wait {
		return cluster, nil
	}
	return j.awaitActive(ctx)
}

func (j *joiner) checkHub(ctx context.Context) error {
	workers, err := readRegistry(ctx, j.hub, j.Namespace)
	if err != nil {
		return err
	}
	secretName, err := workers.admit(j.Name, j.worker.id)
	if err != nil {
		return err
	}
	if j.CredentialsOnly && secretOf(workers.named(j.Name)) == "" {
		return fmt.Errorf("the hub has no RemoteCluster %s that names a Secret: apply the hub's manifest first", j.Name)
	}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: j.Namespace}}
	// A user who may not read it finds out when the Secret is written.
	if found, err := j.hub.find(ctx, namespace); err == nil && !found {
		return fmt.Errorf("the hub has no namespace %s: name the fleet's with --namespace", j.Namespace)
	}
	j.secret = &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: j.Namespace, Name: secretName}}
	if _, err := j.hub.find(ctx, j.secret); err != nil {
		return err
	}
	if err := j.checkSecret(j.secret); err != nil {
		return err
	}
	var earlier route
	if j.secret.Annotations[clusterIDAnnotation] == string(j.worker.id) {
		earlier = routeIn(j.secret)
	}
	j.route, err = j.Address.route(j.UserCluster, earlier)
	return err
}

func (j *joiner) checkSecret(secret *corev1.Secret) error {
	if secret.ResourceVersion != "" && secret.Labels[secretLabel] != j.Name {
		return fmt.Errorf("the hub's %s was not made by join for %s: choose another name, or delete it", describe(secret), j.Name)
	}
	return nil
}

func (j *joiner) checkWorker(ctx context.Context) (err error) {
	if j.earlier, err = findAccount(ctx, j.worker, j.hub.id); err != nil {
		return err
	}
	j.account = account{j.hub.id, j.Rights.over(j.earlier.rights)}
	existing, err := j.account.existing(ctx, j.worker)
	if err != nil {
		return err
	}
	var hasAccount bool
	for _, obj := range existing {
		if err := j.account.checkOurs(obj); err != nil {
			return err
		}
		hasAccount = hasAccount || client.ObjectKeyFromObject(obj) == j.account.key()
	}
	if j.CredentialsOnly && !hasAccount {
		return fmt.Errorf("the worker has no ServiceAccount %s: apply the worker's manifests first", j.account.key())
	}
	return nil
}

func (j *joiner) installAccount(ctx context.Context) error {
	if j.CredentialsOnly {
		return nil
	}
	for _, name := range j.account.namespaces() {
		if err := ensureNamespace(ctx, j.worker, name); err != nil {
			return err
		}
	}
	// The old Role goes while the record still says where it is.
	if j.earlier.rights.configNamespace() != j.account.rights.configNamespace() {
		isConfig := func(obj client.Object) bool { return obj.GetName() == j.earlier.rename(manifestConfig) }
		if err := j.earlier.uninstall(ctx, j.worker, isConfig); err != nil {
			return err
		}
	}
	return j.account.install(ctx, j.worker)
}

func (j *joiner) writeSecret(ctx context.Context) (err error) {
	var token string
	if !j.DryRun {
		var claims worker.Claims
		if token, claims, err = worker.RequestToken(ctx, j.worker, j.account.key(), worker.DefaultTokenLifetime); err != nil {
			return fmt.Errorf("cannot get a token for the ServiceAccount %s on the worker: %w", j.account.key(), err)
		}
		fmt.Fprintf(j.Out, "worker: token issued, valid until %s\n", claims.Expires.Format(time.RFC3339))
	}
	kubeconfig, err := j.route.kubeconfig(j.Name, token)
	if err != nil {
		return err
	}
	j.secret, err = ensure(ctx, j.hub, j.secret, func(secret *corev1.Secret) error {
		if err := j.checkSecret(secret); err != nil {
			return err
		}
		metav1.SetMetaDataLabel(&secret.ObjectMeta, secretLabel, j.Name)
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, clusterIDAnnotation, string(j.worker.id))
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, overridesAnnotation, strings.Join(j.route.overrides, ","))
		if secret.Data == nil {
			secret.Data = map[string][]byte{}
		}
		secret.Data[v1alpha1.KubeConfigSecretKey] = kubeconfig
		return nil
	})
	return err
}

// writeRemoteCluster patches, since replicas keep writing its status and may know fields that this build does not.
func (j *joiner) writeRemoteCluster(ctx context.Context) (*v1alpha1.RemoteCluster, error) {
	cluster := &v1alpha1.RemoteCluster{ObjectMeta: metav1.ObjectMeta{Name: j.Name}}
	if j.CredentialsOnly {
		_, err := j.hub.find(ctx, cluster)
		return cluster, err
	}
	// A CRD from before renewal would otherwise drop renewToken, and the token would silently run out.
	strict := client.WithFieldValidation(j.hub, metav1.FieldValidationStrict)
	result, err := controllerutil.CreateOrPatch(ctx, strict, cluster, func() error {
		j.applyTo(cluster, j.secret.Name)
		return nil
	})
	if err != nil {
		return nil, j.hub.failure("write", cluster, err)
	}
	j.hub.tell(cluster, string(result))
	return cluster, nil
}
