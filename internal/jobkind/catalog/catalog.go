// Package catalog lists the kinds of job that are built in. Their flags, their rights on workers, their
// webhooks, what `explain`, `logs` and `leave` know, and the tests' audit all follow from this list.
package catalog

import (
	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/batchjob"
	"github.com/shardfleet/shardfleet/internal/jobkind/jobset"
	"github.com/shardfleet/shardfleet/internal/jobkind/mpijob"
	"github.com/shardfleet/shardfleet/internal/jobkind/pytorchjob"
	"github.com/shardfleet/shardfleet/internal/jobkind/rayjob"
	"github.com/shardfleet/shardfleet/internal/jobkind/trainjob"
)

// BuiltIn is the list. A native kind is always queued, and any other unless --enable-KIND=false.
var BuiltIn = jobkind.Registry{batchjob.Kind, jobset.Kind, rayjob.Kind, trainjob.Kind, pytorchjob.Kind, mpijob.Kind}

// PodLabel is [jobkind.Kind.PodLabel] for a kind that may not be enabled.
func PodLabel(job v1alpha1.JobReference) string {
	if kind, ok := BuiltIn.Lookup(job.APIVersion, job.Kind); ok {
		return kind.PodLabel
	}
	return v1alpha1.JobUIDLabel
}
