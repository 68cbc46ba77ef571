package convert

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metav1validation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

// check fails v if one of Kubernetes' validators rejects text.
func check(v *manifest.Value, text string, validate func(string) []string) {
	if problems := validate(text); len(problems) > 0 {
		v.Fail("%.100q is invalid: %s", text, problems[0])
	}
}

func readRequired(v *manifest.Value) string {
	text := v.Text()
	if text == "" {
		v.Fail("is required")
	}
	return text
}

// readName reads the name of an object.
func readName(v *manifest.Value) string {
	name := readRequired(v)
	if name != "" {
		check(v, name, validation.IsDNS1123Subdomain)
	}
	return name
}

func readOptionalName(v *manifest.Value) string {
	if v.Text() == "" {
		return ""
	}
	return readName(v)
}

// readEnum returns "" for an absent value.
func readEnum[T ~string](v *manifest.Value, allowed ...T) T {
	value := T(v.Text())
	if value != "" && !slices.Contains(allowed, value) {
		v.Fail("%.100q is not one of %q", value, allowed)
	}
	return value
}

// omitDefault leaves a field for the API server to fill in.
func omitDefault[T ~string](value, fallback T) T {
	if value == fallback {
		return ""
	}
	return value
}

func readLabels(v *manifest.Value) map[string]string {
	for _, label := range v.Fields() {
		check(label, label.Key(), validation.IsQualifiedName)
		check(label, label.Peek(), validation.IsValidLabelValue)
	}
	return v.TextMap()
}

// readSelector keeps an omitted selector, which is nil, apart from an empty one.
func readSelector(v *manifest.Value) *metav1.LabelSelector {
	if !v.Present() {
		return nil
	}
	selector := &metav1.LabelSelector{MatchLabels: readLabels(v.Field("matchLabels"))}
	for _, item := range v.Field("matchExpressions").Items() {
		requirement := metav1.LabelSelectorRequirement{
			Key: item.Field("key").Text(), Operator: metav1.LabelSelectorOperator(item.Field("operator").Text()), Values: item.Field("values").Texts(),
		}
		for _, err := range metav1validation.ValidateLabelSelectorRequirement(requirement, metav1validation.LabelSelectorValidationOptions{}, nil) {
			item.Fail("%.400s", err.Error())
		}
		selector.MatchExpressions = append(selector.MatchExpressions, requirement)
	}
	if unread := v.Unread(); selectsAll(selector) && len(unread) > 0 {
		unread[0].Fail("a selector has only matchLabels and matchExpressions, and without this field it would select every namespace")
	}
	return selector
}

func selectsAll(selector *metav1.LabelSelector) bool {
	return len(selector.MatchLabels)+len(selector.MatchExpressions) == 0
}

func readEffect(v *manifest.Value) corev1.TaintEffect {
	return readEnum(v, corev1.TaintEffectNoSchedule, corev1.TaintEffectPreferNoSchedule, corev1.TaintEffectNoExecute)
}

func readTaint(v *manifest.Value) corev1.Taint {
	t := corev1.Taint{Key: v.Field("key").Text(), Value: v.Field("value").Text(), Effect: readEffect(v.Field("effect"))}
	v.Field("timeAdded").Ignore()
	check(v.Field("key"), t.Key, validation.IsQualifiedName)
	check(v.Field("value"), t.Value, validation.IsValidLabelValue)
	readRequired(v.Field("effect"))
	return t
}

func readToleration(v *manifest.Value) corev1.Toleration {
	t := corev1.Toleration{
		Key: v.Field("key").Text(), Value: v.Field("value").Text(), Effect: readEffect(v.Field("effect")),
		Operator: readEnum(v.Field("operator"), corev1.TolerationOpEqual, corev1.TolerationOpExists),
	}
	if seconds := v.Field("tolerationSeconds"); seconds.Present() {
		t.TolerationSeconds = new(seconds.Int())
	}
	switch exists := t.Operator == corev1.TolerationOpExists; {
	case t.Key == "" && !exists:
		v.Fail("it needs a key, or the operator Exists")
	case t.Value != "" && exists:
		v.Fail("the operator Exists takes no value")
	case t.TolerationSeconds != nil && t.Effect != corev1.TaintEffectNoExecute:
		v.Fail("tolerationSeconds needs the effect NoExecute")
	case t.Key != "":
		check(v.Field("key"), t.Key, validation.IsQualifiedName)
	}
	return t
}
