package upgrade

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/e2e/internal/audit"
	"github.com/shardfleet/shardfleet/e2e/internal/history"
)

// These judge by pods, Jobs, ConfigMaps and the audit logs, and never by the fleet's own records.

func finding(c history.Change, format string, args ...any) error {
	return fmt.Errorf("%s: %s on %s: %s", c.Seen.Format(time.StampMilli), client.ObjectKeyFromObject(c.Object), c.Cluster, fmt.Sprintf(format, args...))
}

// judgeLimits counts again after every change. A quota that never filled proves nothing, and so fails too.
func judgeLimits(tenants []tenant, changes []history.Change) (err error) {
	for _, t := range tenants {
		isPod := func(obj client.Object) bool { pod, ok := obj.(*corev1.Pod); return ok && live(pod) }
		isQueuedPod := func(obj client.Object) bool { return isPod(obj) && obj.GetLabels()[batchv1.JobNameLabel] != "" }
		isConfigMap := func(obj client.Object) bool { _, ok := obj.(*corev1.ConfigMap); return ok }
		_, errQueue := peak(t, changes, "pods in its queue", t.queue, isQueuedPod)
		err = errors.Join(err, errQueue, filled(t, changes, "pods in its quota", t.quota, isPod), filled(t, changes, "ConfigMaps", t.configMaps, isConfigMap))
	}
	return err
}

func filled(t tenant, changes []history.Change, what string, limit int, counts func(client.Object) bool) error {
	most, err := peak(t, changes, what, limit, counts)
	if most < limit {
		return fmt.Errorf("%s never had more than %d %s, whose limit is %d", t.name, most, what, limit)
	}
	return err
}

// peak returns the most objects that a tenant had at once, and an error for each that took it past its limit.
func peak(t tenant, changes []history.Change, what string, limit int, counts func(client.Object) bool) (most int, err error) {
	counted := history.Snapshot{}
	for _, c := range changes {
		if !t.owns(c.Object) {
			continue
		}
		before := len(counted)
		c.Gone = c.Gone || !counts(c.Object)
		counted.Apply(c)
		if now := len(counted); limit > 0 && now > max(before, limit) {
			err = errors.Join(err, finding(c, "that makes %d %s, whose limit is %d", now, what, limit))
		}
		most = max(most, len(counted))
	}
	return most, err
}

// judgeStarts relies on no name being used twice, and on no Job having cause for a second pod.
func judgeStarts(changes []history.Change) (err error) {
	type part struct{ namespace, job, kind string }
	first, reported := map[part]types.UID{}, map[types.UID]bool{}
	for _, c := range changes {
		var p part
		switch obj := c.Object.(type) {
		case *corev1.Pod:
			p = part{obj.Namespace, obj.Labels[batchv1.JobNameLabel], "pod"}
		case *batchv1.Job:
			if c.Cluster != hub && !suspended(obj) {
				p = part{obj.Namespace, obj.Name, "started copy"}
			}
		}
		if p.job == "" {
			continue
		}
		switch uid := c.Object.GetUID(); {
		case first[p] == "":
			first[p] = uid
		case first[p] != uid && !reported[uid]:
			reported[uid] = true
			err = errors.Join(err, finding(c, "it is a further %s of the Job %s", p.kind, p.job))
		}
	}
	if len(first) == 0 {
		return errors.New("no Job started")
	}
	return err
}

// judgeAccounts fails on any refusal by a worker, since a replica may hide one by trying again. The
// exception is a right that the release did not grant, and that the fleet asks for and then does without.
func judgeAccounts(requests []audit.Request) (err error) {
	for _, r := range requests {
		dependencies := r.Verb == "list" && (r.Resource == "namespaces" || strings.Contains(r.Query.Get("labelSelector"), v1alpha1.DependencyLabel))
		optional := dependencies || r.Resource == "pods" && (r.Verb == "list" || r.Verb == "watch")
		if r.Worker != "" && !optional && (r.Code == http.StatusForbidden || r.Code == http.StatusUnauthorized) {
			err = errors.Join(err, fmt.Errorf("%s", r))
		}
	}
	return err
}
