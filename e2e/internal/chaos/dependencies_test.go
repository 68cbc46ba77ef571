package chaos

import (
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestTheJudgeOfDependenciesCanFail(t *testing.T) {
	namespace := tenants[0].namespace(0)
	madeBy := func(origin, name string) metav1.ObjectMeta {
		return metav1.ObjectMeta{Namespace: namespace, Name: name, Labels: map[string]string{v1alpha1.OriginLabel: origin}}
	}
	settings := put("worker-1", "settings", &corev1.ConfigMap{ObjectMeta: madeBy("us", sharedConfigMap)})
	key := put("worker-1", "key", &corev1.Secret{ObjectMeta: madeBy("us", sharedSecret)})
	theirs := put("worker-1", "theirs", &corev1.ConfigMap{ObjectMeta: madeBy("another-hub", workersOwn)})
	seized := put("worker-1", "theirs", &corev1.ConfigMap{ObjectMeta: madeBy("us", workersOwn)})
	user := func(worker, name string, conditions ...batchv1.JobConditionType) change {
		return put(worker, name, withConditions(dependent(newJob(namespace, name, 0)), conditions))
	}
	first, second, done := user("worker-1", "first"), user("worker-1", "second"), user("worker-1", "first", batchv1.JobComplete)

	for name, test := range map[string]struct {
		changes []change
		broken  bool
	}{
		"they go after the Job has ended": {changes: []change{theirs, settings, key, first, done, gone(settings), gone(key)}},
		"they go after the last copy":     {changes: []change{settings, key, first, second, gone(first), gone(second), gone(key)}},
		"a start updates them":            {changes: []change{settings, key, first, settings, key, second}},

		"one goes under a running Job":        {[]change{settings, key, first, gone(key)}, true},
		"one goes after the first of two":     {[]change{settings, key, first, second, done, gone(settings)}, true},
		"one goes just before a start":        {[]change{settings, key, gone(settings), first}, true},
		"they are on another worker":          {[]change{settings, key, user("worker-2", "far")}, true},
		"someone else's object is taken over": {[]change{theirs, seized}, true},
		"someone else's object is deleted":    {[]change{theirs, gone(theirs)}, true},
	} {
		report := newReport()
		judgeDependencies(test.changes, "us", report)
		if err := report.Broken(OnlyOurGarbage); (err != nil) != test.broken {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
