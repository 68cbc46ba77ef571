package convert

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

// group writes a resource group of one resource, from flavors such as "spot=8".
func group(name string, flavors ...string) string {
	var items []string
	for _, flavor := range flavors {
		flavor, amount, _ := strings.Cut(flavor, "=")
		items = append(items, fmt.Sprintf("{name: %s, resources: [{name: %s, nominalQuota: %s}]}", flavor, name, amount))
	}
	return fmt.Sprintf("{coveredResources: [%s], flavors: [%s]}", name, strings.Join(items, ", "))
}

func flattenGroups(t *testing.T, nodeLabels map[string]string, groups ...string) ([]v1alpha1.Flavor, []string) {
	t.Helper()
	input := kueue("ClusterQueue", "q", "resourceGroups: ["+strings.Join(groups, ", ")+"]")
	for name, labels := range nodeLabels {
		input += kueue("ResourceFlavor", name, "nodeLabels: {"+labels+"}")
	}
	result := must(convertText(t, input, ""))(t)
	var lost []string
	for _, f := range result.Findings {
		if f.Severity == Lost && !strings.Contains(f.Text, "not in the input") {
			lost = append(lost, strings.TrimPrefix(f.Field, "spec.resourceGroups"))
		}
	}
	return result.Objects[0].(*v1alpha1.ClusterQueue).Spec.Flavors, lost
}

func TestFlatten(t *testing.T) {
	for name, tc := range map[string]struct {
		nodeLabels    map[string]string
		groups        []string
		flavors, lost []string
	}{
		"groups of one plain flavor join with no loss": {
			groups:  []string{group("cpu", "a=8"), group("x.io/licence", "b=2")},
			flavors: []string{"a-b cpu=8 x.io/licence=2"},
		},
		"pods without devices are kept off the devices' nodes": {
			nodeLabels: map[string]string{"gpu": "k: v"},
			groups:     []string{group("x.io/gpu", "gpu=2"), group("cpu", "a=9")},
			flavors:    []string{"a cpu=4500m", "gpu-a k:v cpu=4500m x.io/gpu=2"}, lost: []string{"[1].flavors[0]"},
		},
		"flavors that no node could share are not joined": {
			nodeLabels: map[string]string{"east": "zone: e", "west": "zone: w", "mem-e": "zone: e", "mem-n": "zone: n"},
			groups:     []string{group("cpu", "east=8", "west=4"), group("memory", "mem-e=1Gi", "mem-n=2Gi")},
			flavors:    []string{"east-mem-e zone:e cpu=8 memory=1Gi"}, lost: []string{"[0].flavors[1]", "[1].flavors[1]"},
		},
		"a resource that no container requests is left out": {
			groups:  []string{group("cpu", "a=8"), group("gpu", "b=2")},
			flavors: []string{"a-b cpu=8"}, lost: []string{"[1].coveredResources[0]"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			flavors, lost := flattenGroups(t, tc.nodeLabels, tc.groups...)
			var got []string
			for _, f := range flavors {
				text := f.Name
				for key, value := range f.NodeLabels {
					text += " " + key + ":" + value
				}
				for _, name := range resources.Names(f.Quota) {
					text += fmt.Sprintf(" %s=%s", name, new(f.Quota[name]))
				}
				got = append(got, text)
			}
			if diff := cmp.Diff(tc.flavors, got) + cmp.Diff(tc.lost, lost); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestFlattenKeepsToTheSchema(t *testing.T) {
	flavors, lost := flattenGroups(t, nil, group("cpu", strings.Split(repeat(66, "f%d=1"), ", ")...))
	if want := []string{"[0].flavors[64]", "[0].flavors[65]"}; len(flavors) != maxFlavors || !slices.Equal(lost, want) {
		t.Errorf("66 flavors gave %d, and lost %v", len(flavors), lost)
	}

	var groups []string
	for i := range maxFlavorResources + 1 {
		groups = append(groups, group(fmt.Sprint("x.io/r", i), strings.Split(repeat(64, fmt.Sprintf("group-%d.%%d=160", i)), ", ")...))
	}
	flavors, lost = flattenGroups(t, nil, groups...)
	names, total := map[string]bool{}, resources.List{}
	for _, f := range flavors {
		if names[f.Name] = true; len(f.Name) > 63 || strings.Contains(f.Name, ".") || len(f.Quota) > maxFlavorResources {
			t.Errorf("flavor %s has %d resources", f.Name, len(f.Quota))
		}
		resources.Add(total, f.Quota)
	}
	if first := total["x.io/r0"]; len(names) != maxFlavors || first.Value() != 160 || !slices.Contains(lost, "") || !slices.Contains(lost, "[64].coveredResources[0]") {
		t.Errorf("the largest queue gave %d names and a total of %s", len(names), &first)
	}
}

func TestDivide(t *testing.T) {
	for _, tc := range []struct {
		name         corev1.ResourceName
		total        string
		n            int
		first, other string
	}{
		{"cpu", "100", 3, "34", "33"},
		{"cpu", "1", 3, "334m", "333m"},
		{"cpu", "1E", 2, "500P", "500P"},
		{"memory", "512Gi", 3, "172Gi", "170Gi"},
		{"memory", "1Gi", 3, "342Mi", "341Mi"},
		{"memory", "100G", 3, "34G", "33G"},
		{"x.io/gpu", "1", 2, "1", "0"},
		{"pods", "0", 4, "0", "0"},
	} {
		if first, other := divide(tc.name, resource.MustParse(tc.total), tc.n); first.String() != tc.first || other.String() != tc.other {
			t.Errorf("%s %s in %d parts is %s and %s, want %s and %s", tc.name, tc.total, tc.n, &first, &other, tc.first, tc.other)
		}
	}
}
