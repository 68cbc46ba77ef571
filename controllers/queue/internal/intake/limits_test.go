package intake

import (
	"fmt"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
	"github.com/shardfleet/shardfleet/internal/jobkind/jobset"
)

func TestAJobAtAndPastEachLimit(t *testing.T) {
	withTemplateOf := func(size int) jobkind.Job {
		job := &batchv1.Job{}
		template := &job.Spec.Template
		template.Annotations = map[string]string{"a": strings.Repeat("x", size)}
		template.Annotations["a"] = strings.Repeat("x", 2*size-trim(template).Size())
		return batchjob.Kind.Wrap(job)
	}
	withPodSets := func(n int) jobkind.Job {
		type object = map[string]any
		var sets []any
		for i := range n {
			sets = append(sets, object{"name": fmt.Sprint("set-", i), "template": object{"spec": object{"template": object{"spec": object{"containers": []any{object{"name": "main"}}}}}}})
		}
		return jobset.Kind.Wrap(&unstructured.Unstructured{Object: object{"spec": object{"replicatedJobs": sets}}})
	}
	for limit, jobOf := range map[int]func(int) jobkind.Job{256 << 10: withTemplateOf, 32: withPodSets} {
		if _, err := ownPodSets(jobOf(limit)); err != nil {
			t.Errorf("at the limit of %d: %v", limit, err)
		}
		if _, err := ownPodSets(jobOf(limit + 1)); err == nil || !strings.Contains(err.Error(), fmt.Sprint(limit)) {
			t.Errorf("past the limit of %d: got %v", limit, err)
		}
	}
}
