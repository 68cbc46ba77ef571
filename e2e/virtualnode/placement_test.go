package virtualnode

import (
	"context"
	"fmt"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/fleettest"
)

const queueName = "main"

func testPlacement(f *fixture) {
	must(f.t, f.Hub.Client.Create(f.t.Context(), &v1alpha1.ClusterQueue{
		ObjectMeta: metav1.ObjectMeta{Name: queueName},
		Spec: v1alpha1.ClusterQueueSpec{
			NamespaceSelector: &metav1.LabelSelector{},
			Flavors:           []v1alpha1.Flavor{{Name: "any", Quota: amounts("cpu=1000,memory=1Ti,example.com/gpu=100,example.com/tpu=100")}},
		},
	}))
	must(f.t, f.Hub.Client.Create(f.t.Context(), &v1alpha1.LocalQueue{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: queueName},
		Spec:       v1alpha1.LocalQueueSpec{ClusterQueue: queueName},
	}))
	tooLarge, between, lacking := f.submit("too-large", "cpu=17"), f.submit("between", "cpu=8,memory=12Gi"), f.submit("lacking", "example.com/tpu=1")
	f.awaitPlaced(f.submit("fits", "cpu=16,example.com/gpu=2"))
	f.awaitHeld(tooLarge, "needs a node with 17 free cpu; even when empty")
	f.awaitHeld(between, "needs a node with 8 free cpu and 12Gi free memory")
	f.awaitHeld(lacking, "needs a node with 1 free example.com/tpu")

	f.addNode("huge", "pods=110,cpu=32,memory=64Gi", shared)
	f.awaitPlaced(tooLarge)
	f.awaitPlaced(between)
	must(f.t, f.worker.Client.Delete(f.t.Context(), node("huge")))

	f.cordon(true)
	f.setSpec(`{"autoscaling": true}`)
	late := f.submit("late", "cpu=1")
	f.awaitHeld(late, "its virtual node is cordoned")
	f.awaitHeld(lacking, "")
	f.cordon(false)
	f.awaitPlaced(late)
	f.awaitPlaced(lacking)
}

// cordon does what kubectl cordon does, or uncordon, and waits until the RemoteCluster shows it.
func (f *fixture) cordon(cordoned bool) {
	f.t.Helper()
	f.Patch(f.Hub, node(virtualName), `{"spec": {"unschedulable": %t}}`, cordoned)
	await(f, remoteCluster(), "the cordon to show", func(c *v1alpha1.RemoteCluster) error {
		return same(&v1alpha1.VirtualNodeStatus{Name: virtualName, Cordoned: cordoned}, c.Status.VirtualNode)
	})
}

func (f *fixture) submit(name, size string) *batchv1.Job {
	f.t.Helper()
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: name, Labels: map[string]string{v1alpha1.QueueLabel: queueName}},
		Spec: batchv1.JobSpec{ManagedBy: new(v1alpha1.Dispatcher), Template: corev1.PodTemplateSpec{Spec: corev1.PodSpec{
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "main", Image: "work", Resources: corev1.ResourceRequirements{Limits: amounts(size)}}},
		}}},
	}
	fleettest.Eventually(f.t, "the hub to take "+name, func(ctx context.Context) error { return f.Hub.Client.Create(ctx, job) })
	return job
}

func (f *fixture) awaitPlaced(job *batchv1.Job) {
	f.t.Helper()
	fleettest.Eventually(f.t, job.Name+" to reach the worker", func(ctx context.Context) error {
		return f.worker.Client.Get(ctx, client.ObjectKeyFromObject(job), &batchv1.Job{})
	})
}

// awaitHeld waits for an Event that says why a Job waits, and fails if the worker has the Job.
func (f *fixture) awaitHeld(job *batchv1.Job, why string) {
	f.t.Helper()
	fleettest.Eventually(f.t, job.Name+" to wait because "+why, func(ctx context.Context) error {
		var events corev1.EventList
		if err := f.Hub.Client.List(ctx, &events, client.MatchingFields{"involvedObject.uid": string(job.UID)}); err != nil {
			return err
		}
		var messages []string
		for _, event := range events.Items {
			if strings.Contains(event.Message, why) {
				return nil
			}
			messages = append(messages, event.Message)
		}
		return fmt.Errorf("its Events say %q", messages)
	})
	if err := f.worker.Client.Get(f.t.Context(), client.ObjectKeyFromObject(job), &batchv1.Job{}); !apierrors.IsNotFound(err) {
		f.t.Errorf("looking for %s on the worker gives the error %v, want NotFound", job.Name, err)
	}
}
