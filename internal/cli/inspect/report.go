package inspect

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

// Report is the state of a fleet. Scripts read its JSON form, so fields are only ever added.
type Report struct {
	Health    Health `json:"health"`
	Namespace string `json:"namespace"`
	// Operator is set for the fleet of another operator, whose load is not known.
	Operator bool `json:"operator,omitempty"`
	// Time, like every time in a report, is by the hub's clock.
	Time        metav1.Time `json:"time"`
	Epoch       int64       `json:"epoch"`
	Coordinator string      `json:"coordinator"`
	// Partitions is nil if the ShardMap could not be read.
	Partitions *Partitions `json:"partitions,omitempty"`

	// Problems make the fleet unhealthy. Notices are things that should pass, or that a tenant can fix.
	Problems []Finding `json:"problems"`
	Notices  []Finding `json:"notices"`
	Unread   []Unread  `json:"unread"`

	Replicas []Replica `json:"replicas"`
	Workers  []Worker  `json:"workers"`
	Quotas   []Quota   `json:"quotas"`
	Queues   []Queue   `json:"queues"`
}

// Health is the verdict on a whole fleet.
type Health string

// The verdicts. Unknown means that no problem was found, but not everything could be read.
const (
	Healthy   Health = "Healthy"
	Unhealthy Health = "Unhealthy"
	Unknown   Health = "Unknown"
)

// Partitions adds up to 1,024.
type Partitions struct {
	Owned int `json:"owned"`
	// Moving is those in a handover between live replicas.
	Moving int `json:"moving"`
	// Unowned includes those of dead replicas.
	Unowned int `json:"unowned"`
}

// Finding is something that is amiss.
type Finding struct {
	// Object is "fleet", or a kind and a name such as "cluster/worker-1".
	Object  string `json:"object"`
	Reason  string `json:"reason"`
	Message string `json:"message"`
}

// ReplicaState is what a replica's Lease says of it.
type ReplicaState string

// The states of a replica.
const (
	ReplicaActive ReplicaState = "Active"
	// ReplicaJoining holds a Lease that the ShardMap does not name yet.
	ReplicaJoining ReplicaState = "Joining"
	ReplicaLeaving ReplicaState = "Leaving"
	ReplicaDead    ReplicaState = "Dead"
	// ReplicaUnknown means that the Leases could not be read.
	ReplicaUnknown ReplicaState = "Unknown"
)

// Replica is one replica and its shard.
type Replica struct {
	Name  string       `json:"name"`
	State ReplicaState `json:"state"`
	// Renewed is nil if it holds no Lease.
	Renewed *metav1.Time `json:"renewed,omitempty"`
	// Late means that it lives, but more than half of its Lease has run out.
	Late bool `json:"late,omitempty"`
	// Partitions is the size of Owned.
	Partitions int           `json:"partitions"`
	Owned      partition.Set `json:"owned"`
	Warming    partition.Set `json:"warming"`
	Releasing  partition.Set `json:"releasing"`
	Load       Load          `json:"load"`
}

// Serves reports whether the replica acts on its entry in the ShardMap, as far as is known.
func (r Replica) Serves() bool { return r.State != ReplicaDead && r.State != ReplicaJoining }

// Load is a shard's keys, and what they hold.
type Load struct {
	// Namespaces counts those with a quota or a LocalQueue. The others cost a replica nothing.
	Namespaces int `json:"namespaces"`
	Workers    int `json:"workers"`
	Quotas     int `json:"quotas"`
	Queues     int `json:"queues"`
	Configs    int `json:"configs"`
	// Pods is a lower bound: running pods show only under a quota that limits pods.
	Pods int `json:"pods"`
	// Jobs counts an unfinished Job once each for its namespace, its queue and its worker.
	Jobs int `json:"jobs"`
	// Nodes is those of its workers.
	Nodes int `json:"nodes"`
}

// Worker is one RemoteCluster.
type Worker struct {
	Name    string `json:"name"`
	Replica string `json:"replica"`
	Active  bool   `json:"active"`
	Reason  string `json:"reason"`
	// Unschedulable is also set while it is cordoned or being deleted.
	Unschedulable bool `json:"unschedulable"`
	// Evicting means that its Jobs are taken back for a drain.
	Evicting    bool                `json:"evicting,omitempty"`
	Nodes       int                 `json:"nodes"`
	Allocatable corev1.ResourceList `json:"allocatable,omitempty"`
	Jobs        int                 `json:"jobs"`
	// Usage is absent until the worker's owner has reported it.
	Usage *v1alpha1.WorkerUsage `json:"usage,omitempty"`
}

// Quota is one ClusterQuota.
type Quota struct {
	Name        string  `json:"name"`
	Replica     string  `json:"replica"`
	Enforced    bool    `json:"enforced"`
	Reason      string  `json:"reason"`
	Namespaces  int     `json:"namespaces"`
	WaitingPods int     `json:"waitingPods"`
	Usage       []Usage `json:"usage"`
}

// Queue is one ClusterQueue.
type Queue struct {
	Name     string  `json:"name"`
	Replica  string  `json:"replica"`
	Active   bool    `json:"active"`
	Reason   string  `json:"reason"`
	Cohort   string  `json:"cohort,omitempty"`
	Pending  int     `json:"pending"`
	Admitted int     `json:"admitted"`
	Usage    []Usage `json:"usage"`
}

// Usage is how much is taken of one limit.
type Usage struct {
	Flavor   string              `json:"flavor,omitempty"`
	Resource corev1.ResourceName `json:"resource"`
	Used     resource.Quantity   `json:"used"`
	Limit    resource.Quantity   `json:"limit"`
	// Percent passes 100 under a lowered limit or by borrowing, and is 100 for any use of a limit of zero.
	Percent int `json:"percent"`
}
