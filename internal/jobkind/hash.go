package jobkind

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/cespare/xxhash/v2"
	corev1 "k8s.io/api/core/v1"
)

// SpecHash identifies what an untrimmed hub Job asks to have run. It ignores suspension, the TTL and
// what [Inject] added. The hash resists collisions, since two specs with one hash would share a price.
//
// A new default in a server, a CRD or this program changes it too. So a different hash may keep a Job
// from starting, but is no reason to stop one.
func SpecHash(job Job) (string, error) {
	if !injectionOf(job).empty() {
		job = Clone(job)
		if err := Restore(job); err != nil {
			return "", err
		}
	}
	return hashOf(job.Work())
}

// TemplatesHash identifies a Job's pod templates, and shares the weakness of [SpecHash].
func TemplatesHash(job Job) (string, error) {
	sets, err := job.PodSets()
	if err != nil {
		return "", err
	}
	templates := map[string]*corev1.PodTemplateSpec{}
	for _, set := range sets {
		templates[set.Name] = set.Template
	}
	return hashOf(templates)
}

func hashOf(value any) (string, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:16]), nil
}

// Revision changes when someone edits a Job's spec, or the labels and annotations that its copy has.
// It rests on the generation, which no default changes.
func Revision(job Job) string {
	obj := job.Object()
	return fmt.Sprintf("%d.%x", obj.GetGeneration(), xxhash.Sum64(fmt.Appendf(nil, "%q %q", copyLabels(obj), copyAnnotations(obj))))
}

// SpecEdited reports whether the spec has been written since the Job had that [Revision].
func SpecEdited(job Job, since string) bool {
	return !strings.HasPrefix(since, fmt.Sprint(job.Object().GetGeneration(), "."))
}
