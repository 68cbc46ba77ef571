package workload

import (
	"maps"
	"testing"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestLikeJobsStoreEqualLabelsAndGetTheirOwnBack(t *testing.T) {
	var stored []map[string]string
	for _, job := range []v1alpha1.JobReference{{Name: "a", UID: "1"}, {Name: "b", UID: "2"}} {
		own := map[string]string{"team": "a", "job-name": job.Name, "batch.kubernetes.io/controller-uid": string(job.UID), "controller-uid": "chosen"}
		stored = append(stored, WithoutIdentity(own, job))
		if back := WithIdentity(stored[len(stored)-1], job); !maps.Equal(back, own) {
			t.Errorf("%v came back as %v", own, back)
		}
	}
	if !maps.Equal(stored[0], stored[1]) {
		t.Errorf("they store %v", stored)
	}
}
