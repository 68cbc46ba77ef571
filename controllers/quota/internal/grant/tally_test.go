package grant

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/controllers/quota/quotaspec"
	"github.com/shardfleet/shardfleet/controllers/webhook/notices"
	"github.com/shardfleet/shardfleet/internal/kube/resources"
)

func list(text string) resources.List {
	l := resources.List{}
	for field := range strings.FieldsSeq(text) {
		name, amount, _ := strings.Cut(field, "=")
		l[corev1.ResourceName(name)] = resource.MustParse(amount)
	}
	return l
}

type shareFixture struct{ *v1alpha1.QuotaShare }

func using(used string) shareFixture {
	return shareFixture{&v1alpha1.QuotaShare{Status: v1alpha1.QuotaShareStatus{Used: list(used), State: v1alpha1.ShareGated}}}
}

func (f shareFixture) granted(text string) shareFixture { f.Spec.Granted = list(text); return f }
func (f shareFixture) nativeHard(text string) shareFixture {
	f.Status.NativeHard = list(text)
	return f
}
func (f shareFixture) unreported() shareFixture { f.Status.State = ""; return f }

func (f shareFixture) wants(cost string, created int64) shareFixture {
	f.Status.Wanted = append(f.Status.Wanted, v1alpha1.Want{Cost: list(cost), Created: metav1.Unix(created, 0)})
	return f
}

func (f shareFixture) asRest() shareFixture {
	f.Status.Wanted[len(f.Status.Wanted)-1].Rest = true
	return f
}

// settle plans and writes until nothing changes, and returns each share's grant.
func settle(t *testing.T, hard string, demands []notices.Demand, fixtures ...shareFixture) (grants []string) {
	v := View{Quota: quotaspec.Compile(&v1alpha1.ClusterQuota{Spec: v1alpha1.ClusterQuotaSpec{Hard: list(hard)}}, ""), Namespaces: map[string]bool{}}
	for i, f := range fixtures {
		f.Namespace, f.ResourceVersion = fmt.Sprint("ns-", i), "1"
		v.Shares, v.Namespaces[f.Namespace] = append(v.Shares, f.QuotaShare), false
	}
	for round := 0; ; round++ {
		b := newTally(v, nil)
		lower, _ := b.plan(demands)
		writes := slices.Concat(lower, b.raises())
		if len(writes) == 0 {
			break
		} else if round == 10 {
			t.Fatal("the grants never settle")
		}
		for _, s := range writes {
			find(b.holders, s.Namespace).Spec = s.Spec
		}
	}
	for _, f := range fixtures {
		grants = append(grants, resources.String(f.Spec.Granted))
	}
	return grants
}

func TestGrants(t *testing.T) {
	demand := func(namespace, need string, since int64) notices.Demand {
		return notices.Demand{Namespace: namespace, Resource: "services", Need: resource.MustParse(need), Since: time.Unix(since, 0)}
	}
	for what, tc := range map[string]struct {
		hard    string
		shares  []shareFixture
		demands []notices.Demand
		want    []string
	}{
		"with room, a grant runs ahead of demand, and an idle share gets none": {
			hard: "pods=21", shares: []shareFixture{using("").wants("pods=1", 1), using("")}, want: []string{"pods 11", ""},
		},
		"an idle grant comes back for the oldest want": {
			hard:   "pods=3",
			shares: []shareFixture{using("pods=2").granted("pods=3"), using("").wants("pods=1", 2), using("").wants("pods=1", 1)},
			want:   []string{"pods 2", "", "pods 1"},
		},
		"a large want holds the room that a later, small one would take": {
			hard: "cpu=4", shares: []shareFixture{using("cpu=2"), using("").wants("cpu=4", 1), using("").wants("cpu=1", 2)}, want: []string{"", "", ""},
		},
		"a backlog for one resource holds only its first pod's part of another": {
			hard:   "cpu=3 requests.x/gpu=1",
			shares: []shareFixture{using("requests.x/gpu=1").wants("cpu=2 requests.x/gpu=1", 1).wants("cpu=2 requests.x/gpu=1", 2), using("").wants("cpu=1", 3)},
			want:   []string{"", "cpu 1"},
		},
		"when room is short, a sum of pods only keeps its place": {
			hard: "pods=3", shares: []shareFixture{using("").wants("pods=1", 1).wants("pods=2", 2).asRest(), using("").wants("pods=1", 3)}, want: []string{"pods 1", ""},
		},
		"nothing is raised until every namespace has reported": {
			hard: "pods=9", shares: []shareFixture{using("").wants("pods=1", 1), using("").unreported()}, want: []string{"", ""},
		},
		"native headroom is spread evenly": {
			hard: "services=7", shares: []shareFixture{using("services=1"), using(""), using("")}, want: []string{"services 3", "services 2", "services 2"},
		},
		"too little of it goes to the busiest": {
			hard: "services=3", shares: []shareFixture{using(""), using("services=2"), using("")}, want: []string{"", "services 3", ""},
		},
		"a demand comes first": {
			hard: "services=4", demands: []notices.Demand{demand("ns-1", "4", 1)},
			shares: []shareFixture{using("").granted("services=2"), using("").granted("services=2")}, want: []string{"", "services 4"},
		},
		"but waits until the other ResourceQuota has come down": {
			hard: "services=4", demands: []notices.Demand{demand("ns-1", "4", 1)},
			shares: []shareFixture{using("").granted("services=2").nativeHard("services=2"), using("").granted("services=2")}, want: []string{"", "services 2"},
		},
	} {
		t.Run(what, func(t *testing.T) {
			if diff := cmp.Diff(tc.want, settle(t, tc.hard, tc.demands, tc.shares...)); diff != "" {
				t.Errorf("grants (-want +got):\n%s", diff)
			}
		})
	}
}

func TestNativeGrantsSettleWithinTheLimit(t *testing.T) {
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		var shares []shareFixture
		used := 0
		for range 1 + random.IntN(9) {
			n := random.IntN(4)
			used, shares = used+n, append(shares, using(fmt.Sprint("services=", n)).granted(fmt.Sprint("services=", 1+random.IntN(8))))
		}
		limit := random.IntN(40)
		settle(t, fmt.Sprint("services=", limit), nil, shares...)
		claimed := 0
		for _, s := range shares {
			claimed += int(max(new(s.Spec.Granted["services"]).Value(), new(s.Status.Used["services"]).Value()))
		}
		if claimed > max(limit, used) || used < limit && claimed == used {
			t.Fatalf("seed %d: %d are used and %d claimed, under a limit of %d", seed, used, claimed, limit)
		}
	}
}
