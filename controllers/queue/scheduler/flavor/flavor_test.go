package flavor

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func cpu(n int64) corev1.ResourceList {
	return corev1.ResourceList{corev1.ResourceCPU: *resource.NewQuantity(n, resource.DecimalSI)}
}

func job(cpus ...int64) *v1alpha1.QueuedWorkload {
	w := &v1alpha1.QueuedWorkload{}
	for i, n := range cpus {
		w.Spec.PodSets = append(w.Spec.PodSets, v1alpha1.PodSet{Name: fmt.Sprint("set", i), Count: 1, Requests: cpu(n)})
	}
	return w
}

func TestSearch(t *testing.T) {
	devices := cpu(5)
	devices["example.com/gpu"] = resource.MustParse("1")
	catalog := NewCatalog([]v1alpha1.Flavor{{Name: "gpu", Quota: devices}, {Name: "a", Quota: cpu(4)}, {Name: "b", Quota: cpu(2)}})
	quota := In("gpu", devices)
	quota.Add(In("a", cpu(4)))
	quota.Add(In("b", cpu(2)))
	notA := func(c Choice) bool {
		return !slices.ContainsFunc(c, func(o Option) bool { return o.Flavor.Name == "a" })
	}
	for name, c := range map[string]struct {
		job    *v1alpha1.QueuedWorkload
		viable func(Choice) bool
		want   string
	}{
		"the first without idle devices": {job(1), Any, "a"},
		"devices as a last resort":       {job(5), Any, "gpu"},
		"pod sets add up":                {job(3, 2), Any, "a b"},
		"an early choice is taken back":  {job(2, 4, 5), Any, "b a gpu"},
		"the caller rules one out":       {job(1), notA, "b"},
		"one pod set is too large":       {job(1, 6), Any, `pod set "set1" needs cpu 6 in flavor "a", whose quota is 4; or cpu 6 in flavor "b", whose quota is 2; or cpu 6 in flavor "gpu", whose quota is 5`},
		"all together are":               {job(5, 5), Any, "its pod sets together need more than the quota of their flavors"},
	} {
		t.Run(name, func(t *testing.T) {
			options, err := catalog.Options(c.job)
			if err != nil {
				t.Fatal(err)
			}
			got := options.WhyTooLarge(quota)
			if chosen, found := options.Search(c.viable, quota); found {
				var names []string
				for _, set := range chosen.PodSets() {
					names = append(names, set.Flavor)
				}
				got = strings.Join(names, " ")
				if need, takes := chosen.Need(), catalog.Takes(c.job, chosen.PodSets()); !need.Within(takes) || !takes.Within(need) || !need.Within(quota) {
					t.Errorf("it needs %v, and takes %v", need, takes)
				}
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
