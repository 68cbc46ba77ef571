package chaos

import (
	"context"
	"errors"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/fleet"
	"github.com/shardfleet/shardfleet/e2e/internal/proxy"
)

// restartHub kills the hub's API server and starts another. Replicas lose their connections with no
// warning, as in a crash. The kill itself waits until the writes under way have been logged and
// recorded, since a new server can neither log them nor resume a watch from before its start.
func (r *rig) restartHub(ctx context.Context, _ fault, struck striker) error {
	r.hubUp.Lock()
	defer r.hubUp.Unlock()
	struck("kube-apiserver")
	defer r.hubFront.Shut()()
	return r.recorder.Across(ctx, r.Hub, func() error {
		r.Hub.APIServer.Kill()
		r.hubKills = append(r.hubKills, time.Now())
		return r.Hub.RestartAPIServer(ctx)
	})
}

// compact compacts etcd up to now, and then has every replica resume its watches.
func (r *rig) compact(ctx context.Context, _ fault, struck striker) error {
	return r.onHub(func() error {
		var namespaces corev1.NamespaceList
		if err := r.Hub.Client.List(ctx, &namespaces, client.Limit(1)); err != nil {
			return err
		}
		struck("up to version %s", namespaces.ResourceVersion)
		err := r.Group.Compact(ctx, namespaces.ResourceVersion)
		for _, front := range r.fronts() {
			front.Inject(proxy.Fault{Refuse: true})()
		}
		return err
	})
}

func (r *rig) rotateCredentials(ctx context.Context, f fault, struck striker) error {
	struck("%s", fleet.WorkerName(f.worker))
	return r.join(ctx, f.worker)
}

// join gives the fleet a new token for a worker, and revokes the last. A token is bound to a Secret
// for that, since it then ends with the Secret.
func (r *rig) join(ctx context.Context, i int) error {
	r.joining.Lock()
	defer r.joining.Unlock()
	worker := r.Workers[i]
	anchor := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: fleet.Namespace, GenerateName: "token-"}}
	if err := worker.Client.Create(ctx, anchor); err != nil {
		return err
	}
	request, err := worker.Clientset.CoreV1().ServiceAccounts(fleet.Namespace).CreateToken(ctx, fleet.Name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{
			ExpirationSeconds: new(int64(7 * 24 * 3600)),
			BoundObjectRef:    &authenticationv1.BoundObjectReference{APIVersion: "v1", Kind: "Secret", Name: anchor.Name, UID: anchor.UID},
		},
	}, metav1.CreateOptions{})
	if err != nil {
		return err
	}
	kubeconfig, err := clientcmd.Write(*worker.Kubeconfig(r.workerFronts[i].Addr, request.Status.Token))
	if err != nil {
		return err
	}
	err = r.onHub(func() error { return r.Join(ctx, worker.Name, kubeconfig) })
	if last := r.anchors[i]; last != nil {
		err = errors.Join(err, worker.Client.Delete(ctx, last))
	}
	r.anchors[i] = anchor
	return err
}
