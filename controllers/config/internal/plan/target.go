// Package plan decides, in pure functions, which config each worker gets.
package plan

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/client-go/tools/cache"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/events"
)

const (
	// maxConfigBytes bounds one spec.config, as JSON.
	maxConfigBytes = 64 << 10
	// maxRulesBytes bounds a plan without the names of its canaries. etcd takes 1.5 MiB.
	maxRulesBytes = 768 << 10
	// MaxListed bounds the names in a status or a message.
	MaxListed = 16

	maxOverrideClusters = 256
	maxRequirements     = 32
	maxValues           = 1000
	maxMessageRunes     = 1024
)

// Target is an object of a config type.
type Target struct {
	Name            cache.ObjectName
	UID             types.UID
	ResourceVersion string
	Generation      int64
	Created         time.Time
	Deleting        bool

	Spec     v1alpha1.ConfigTargetSpec
	Revision v1alpha1.ConfigRevision
	Status   v1alpha1.ConfigTargetStatus
	// Problem is what is wrong with the object in itself, if anything.
	Problem *Problem
}

// Source is the name by which plans and statuses know the target.
func (t *Target) Source() string { return t.Name.String() }

// Problem is the reason and message of a false condition.
type Problem struct {
	Reason, Message string
}

// Problemf keeps the message short, whatever users' text it quotes.
func Problemf(reason, format string, args ...any) *Problem {
	return &Problem{reason, fmt.Sprintf("%.*s", maxMessageRunes, fmt.Sprintf(format, args...))}
}

// Hash identifies a config.
func Hash(config string) string {
	sum := sha256.Sum256([]byte(config))
	return hex.EncodeToString(sum[:8])
}

// Parse reads a target. It trusts the CRD's schema for nothing.
func Parse(obj *unstructured.Unstructured) *Target {
	t := &Target{
		Name: cache.MetaObjectToName(obj), UID: obj.GetUID(), ResourceVersion: obj.GetResourceVersion(),
		Generation: obj.GetGeneration(), Created: obj.GetCreationTimestamp().Time, Deleting: obj.GetDeletionTimestamp() != nil,
	}
	if convert(obj.Object["status"], &t.Status) != nil {
		t.Status = v1alpha1.ConfigTargetStatus{} // It will be written afresh.
	}
	t.Problem = t.parseSpec(obj.Object)
	return t
}

func (t *Target) parseSpec(obj map[string]any) *Problem {
	value, _, _ := unstructured.NestedFieldNoCopy(obj, "spec", "config")
	if _, ok := value.(map[string]any); !ok {
		return Problemf(v1alpha1.ReasonInvalidSpec, "spec.config must be an object")
	}
	var spec v1alpha1.ConfigTargetSpec
	if err := convert(obj["spec"], &spec); err != nil {
		return Problemf(v1alpha1.ReasonInvalidSpec, "cannot read the spec: %v", err)
	}
	if errs := validateSpec(&spec); len(errs) > 0 {
		return Problemf(v1alpha1.ReasonInvalidSpec, "%v", errs.ToAggregate())
	}

	var encoded bytes.Buffer
	encoder := json.NewEncoder(&encoded)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return Problemf(v1alpha1.ReasonInvalidSpec, "cannot encode spec.config: %v", err)
	}
	config := strings.TrimSuffix(encoded.String(), "\n")
	if len(config) > maxConfigBytes {
		return Problemf(v1alpha1.ReasonTooLarge, "spec.config is %d bytes of JSON, and the limit is %d", len(config), maxConfigBytes)
	}
	t.Spec, t.Revision = spec, v1alpha1.ConfigRevision{Hash: Hash(config), Config: config}
	return nil
}

func convert(from, to any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, to)
}

func validateSpec(spec *v1alpha1.ConfigTargetSpec) (errs field.ErrorList) {
	path := field.NewPath("spec")
	if override := spec.Override; override != nil {
		switch n := len(override.Clusters); {
		case n == 0:
			errs = append(errs, field.Required(path.Child("override", "clusters"), "name at least one RemoteCluster"))
		case n > maxOverrideClusters:
			errs = append(errs, field.TooMany(path.Child("override", "clusters"), n, maxOverrideClusters))
		}
		if override.Duration.Duration <= 0 {
			errs = append(errs, field.Invalid(path.Child("override", "duration"), override.Duration.Duration.String(), "must be positive"))
		}
		if spec.ClusterSelector != nil {
			errs = append(errs, field.Forbidden(path.Child("clusterSelector"), "set at most one of override and clusterSelector"))
		}
	}
	switch selector := spec.ClusterSelector; {
	case selector == nil && spec.Priority != 0:
		errs = append(errs, field.Forbidden(path.Child("priority"), "needs a clusterSelector"))
	case selector != nil && len(requirements(selector)) == 0:
		errs = append(errs, field.Required(path.Child("clusterSelector"), "must not be empty; leave it out to apply to all workers"))
	case selector != nil && len(requirements(selector)) > maxRequirements:
		errs = append(errs, field.TooMany(path.Child("clusterSelector"), len(requirements(selector)), maxRequirements))
	case selector != nil:
		// As expressions, the labels are checked in order, and so the message does not vary.
		for _, requirement := range requirements(selector) {
			if n := len(requirement.Values); n > maxValues {
				errs = append(errs, field.TooMany(path.Child("clusterSelector", "values"), n, maxValues))
				continue
			}
			errs = append(errs, metav1validation.ValidateLabelSelectorRequirement(requirement, metav1validation.LabelSelectorValidationOptions{}, path.Child("clusterSelector"))...)
		}
	}
	if canary := spec.Rollout.Canary; canary != nil && !validCanary(*canary) {
		errs = append(errs, field.Invalid(path.Child("rollout", "canary"), canary.String(), "must be a count, or a percentage from 0% to 100%"))
	}
	return errs
}

func validCanary(canary intstr.IntOrString) bool {
	if canary.Type == intstr.Int {
		return canary.IntVal >= 0
	}
	digits, ok := strings.CutSuffix(canary.StrVal, "%")
	percent, err := strconv.Atoi(digits)
	return ok && err == nil && percent >= 0 && percent <= 100 && strconv.Itoa(percent) == digits
}

// rule returns the workers that the spec is for, as a rule with no revision.
func (t *Target) rule() v1alpha1.ConfigRule {
	rule := v1alpha1.ConfigRule{Source: t.Source(), UID: t.UID, ClusterSelector: t.Spec.ClusterSelector, Priority: t.Spec.Priority}
	if override := t.Spec.Override; override != nil {
		rule.Clusters = override.Clusters
		// The API keeps whole seconds.
		rule.ExpiresAt = new(metav1.NewTime(t.Created.Add(override.Duration.Duration).Add(time.Second - 1).Truncate(time.Second)))
	}
	return rule
}

// Names quotes the first few of names.
func Names(names []string) string {
	quoted := make([]string, len(names))
	for i, name := range names {
		quoted[i] = strconv.Quote(name)
	}
	return events.Few(quoted, MaxListed)
}
