package inspect

import (
	"strings"
	"testing"
)

func TestParseTarget(t *testing.T) {
	job, jobSet := JobKinds()[0], JobKinds()[1]
	among := []Kind{job, jobSet, KindPod, KindNamespace, KindCluster, KindQuota}
	for line, want := range map[string]Kind{
		"job/x": job, "job x": job, "Jobs/x": job, "job.batch/x": job, "jobs.v1.batch/x": job,
		"jobset.jobset.x-k8s.io/x": jobSet, "po x": KindPod, "ns/x": KindNamespace, "namespaces/x": KindNamespace,
		"cluster/x": KindCluster, "workers/x": KindCluster, "remoteclusters.shardfleet.dev/x": KindCluster, "cquota/x": KindQuota,
	} {
		if got, err := ParseTarget(strings.Fields(line), among); err != nil || got != (Target{Kind: want, Name: "x"}) {
			t.Errorf("%s: got %v, %v", line, got, err)
		}
	}
	for line, want := range map[string]string{
		"": "KIND/NAME", "train": "KIND/NAME", "job/": "KIND/NAME", "job/a job/b": "KIND/NAME", "job a b": "KIND/NAME",
		"deploy/x": "use job, jobset, pod", "/x": "not a kind", "job.example.com/x": "not a kind", "cqueue/x": "not a kind",
		"job/..": "not the name of a Job", "job/a,b=c": "not the name of a Job",
	} {
		if _, err := ParseTarget(strings.Fields(line), among); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", line, err, want)
		}
	}
}
