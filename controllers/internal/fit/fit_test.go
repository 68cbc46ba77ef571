package fit

import (
	"fmt"
	"maps"
	"math"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

const gpu = "a.io/gpu"

var now = time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)

// roomOf has nodes of 8 GPUs and 64 CPUs. Each is given as its free GPUs and then labels, such as "3 rack=a".
func roomOf(nodes ...string) (room Room) {
	for i, text := range nodes {
		var free int64
		var pairs string
		_, _ = fmt.Sscan(text, &free, &pairs)
		set, _ := labels.ConvertSelectorToLabelsMap(pairs)
		room.Nodes = append(room.Nodes, Node{
			Node: &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i), Labels: set}}, Count: 1,
			Allocatable: Amounts{gpu: 8, "cpu": 64000, "pods": 110}, Free: Amounts{gpu: free, "cpu": 64000, "pods": 110},
		})
	}
	return room
}

func gang(count int, gpus int64, edits ...func(*PodSet)) Job {
	set := PodSet{Name: "main", Count: count, Requests: Amounts{gpu: gpus, "pods": 1}}
	for _, edit := range edits {
		edit(&set)
	}
	return Job{PodSets: []PodSet{set}}
}

func inRack(required bool) func(*PodSet) {
	return func(s *PodSet) { s.Topology, s.Required = "rack", required }
}

func selecting(key, value string) func(*PodSet) {
	return func(s *PodSet) { s.Selector = map[string]string{key: value} }
}

func describe(plan Plan) string {
	var parts []string
	for _, part := range plan.Parts {
		parts = append(parts, fmt.Sprintf("n%d:%d", part.Node, part.Takes["pods"]))
	}
	return strings.Join(parts, " ")
}

func TestPlace(t *testing.T) {
	tainted, held, lent := roomOf("8"), roomOf("8"), roomOf("8", "2")
	tainted.Nodes[0].Spec.Taints = []corev1.Taint{{Key: "spot", Effect: corev1.TaintEffectNoSchedule}}
	held.Nodes[0].Held = []Held{{For: "big", Amounts: Amounts{gpu: 8}, Until: now.Add(time.Hour)}}
	lent.Nodes[0].Held = held.Nodes[0].Held
	split := roomOf("8", "0")
	split.Nodes[0].Free["cpu"] = 0
	with := func(job Job, edit func(*Job)) Job {
		edit(&job)
		return job
	}
	picky := gang(1, 4, selecting("disk", "ssd")).PodSets[0]
	picky.Name = "picky"
	for name, c := range map[string]struct {
		room Room
		job  Job
		want string
	}{
		"the fullest node that will do":   {roomOf("8", "1", "3"), gang(1, 2), "n2:1"},
		"gaps before whole nodes":         {roomOf("8", "1", "3"), gang(5, 1), "n0:1 n1:1 n2:3"},
		"a gang that lacks a node":        {roomOf("8", "7"), gang(2, 8), "needs 2 nodes with 8 free a.io/gpu; w has 1"},
		"a sum of nodes is no node":       {roomOf("4", "4"), gang(1, 8), "needs a node with 8 free a.io/gpu; w has none"},
		"too many small pods":             {roomOf("2", "1"), gang(4, 1), "needs room for 4 pods of 1 a.io/gpu; w has room for 3"},
		"each resource on another node":   {split, gang(1, 1, func(s *PodSet) { s.Requests["cpu"] = 500 }), "needs a node with 1 free a.io/gpu and 500m free cpu; w has none"},
		"a selector":                      {roomOf("1 gpu=l4", "8 gpu=h100"), gang(1, 1, selecting("gpu", "h100")), "n1:1"},
		"a taint":                         {tainted, gang(1, 1), "needs a schedulable node that matches its selectors and tolerations; w has none"},
		"a toleration":                    {tainted, gang(1, 1, func(s *PodSet) { s.Tolerations = []corev1.Toleration{{Operator: corev1.TolerationOpExists}} }), "n0:1"},
		"the tightest rack":               {roomOf("8 rack=a", "8 rack=a", "8 rack=a", "8 rack=b", "8 rack=b"), gang(2, 8, inRack(true)), "n3:1 n4:1"},
		"no rack that is required":        {roomOf("8 rack=a", "8 rack=b", "8"), gang(2, 8, inRack(true)), "needs 2 nodes with 8 free a.io/gpu within one rack; w has 1"},
		"no rack that is preferred":       {roomOf("8 rack=a", "8 rack=b"), gang(2, 8, inRack(false)), "n0:1 n1:1"},
		"held room":                       {held, gang(1, 1), "needs a node with 1 free a.io/gpu; w has none"},
		"held room, for its holder":       {held, with(gang(1, 8), func(j *Job) { j.Holder = "big" }), "n0:1"},
		"held room, for one before it":    {held, with(gang(1, 8), func(j *Job) { j.Outranks = []types.UID{"big"} }), "n0:1"},
		"held room, for too long":         {held, with(gang(1, 1), func(j *Job) { j.RunTime = 2 * time.Hour }), "needs a node with 1 free a.io/gpu; w has none"},
		"held room before other room":     {lent, with(gang(1, 1), func(j *Job) { j.RunTime = time.Hour }), "n0:1"},
		"a set with one node comes first": {roomOf("8 disk=ssd", "8"), with(gang(1, 8), func(j *Job) { j.PodSets = append(j.PodSets, picky) }), "n0:1 n1:1"},
	} {
		t.Run(name, func(t *testing.T) {
			plan, short := c.room.Place(c.job, now)
			got := describe(plan)
			if short != nil {
				got = short.Explain("w")
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestAmountsAreBounded(t *testing.T) {
	huge := resource.MustParse("1e30")
	a := AmountsOf(corev1.ResourceList{"cpu": huge, "memory": huge, gpu: resource.MustParse("-1")})
	a.Add(a, math.MaxInt32)
	if want := (Amounts{"cpu": limit, "memory": limit}); !maps.Equal(a, want) {
		t.Errorf("got %v, want %v", a, want)
	}
}

// occupant takes GPUs on some nodes.
func occupant(uid string, tier int32, gpus int64, nodes ...int) Occupant {
	o := Occupant{Candidate: v1alpha1.Candidate{UID: types.UID(uid), Tier: tier}, Takes: map[int]Amounts{}}
	for _, node := range nodes {
		o.Takes[node] = Amounts{gpu: gpus}
	}
	return o
}

func TestClear(t *testing.T) {
	borrower := func(uid string, node int) Occupant {
		o := occupant(uid, 0, 4, node)
		o.Queue, o.Size = "b", 4
		return o
	}
	for name, c := range map[string]struct {
		room      Room
		job       Job
		occupants []Occupant
		borrowed  int64
		want      string
	}{
		"nobody, if it fits":       {room: roomOf("0", "8"), job: gang(1, 8), occupants: []Occupant{occupant("a", 0, 8, 0)}, want: "n1:1 []"},
		"nobody, if it never fits": {room: roomOf("0", "0"), job: gang(2, 8), occupants: []Occupant{occupant("a", 0, 8, 0)}, want: "none"},
		"the fewest":               {room: roomOf("0", "0"), job: gang(1, 8), occupants: []Occupant{occupant("a", 0, 4, 0), occupant("b", 0, 4, 0), occupant("c", 0, 8, 1)}, want: "n1:1 [c]"},
		"the lowest tier":          {room: roomOf("0", "0"), job: gang(1, 8), occupants: []Occupant{occupant("a", 0, 4, 0), occupant("b", 0, 4, 0), occupant("c", 1, 8, 1)}, want: "n0:1 [a b]"},
		"the smallest":             {room: roomOf("0", "0", "0"), job: gang(1, 8), occupants: []Occupant{occupant("a", 0, 8, 0, 1), occupant("b", 0, 8, 2)}, want: "n2:1 [b]"},
		"those that go anyway":     {room: roomOf("0", "0"), job: gang(1, 8), occupants: []Occupant{occupant("a", 0, 8, 0), occupant("b", Leaving, 8, 1)}, want: "n1:1 [b]"},
		"within one rack":          {room: roomOf("8 rack=a", "8 rack=b", "0 rack=b"), job: gang(2, 8, inRack(true)), occupants: []Occupant{occupant("a", 0, 8, 2)}, want: "n1:1 n2:1 [a]"},
		"all that is borrowed":     {room: roomOf("0"), job: gang(1, 8), occupants: []Occupant{borrower("a", 0), borrower("b", 0)}, borrowed: 5, want: "n0:1 [a b]"},
		"but no more":              {room: roomOf("0"), job: gang(1, 8), occupants: []Occupant{borrower("a", 0), borrower("b", 0)}, borrowed: 4, want: "none"},
	} {
		t.Run(name, func(t *testing.T) {
			got := "none"
			if plan, victims, ok := c.room.Clear(c.job, now, c.occupants, map[string]int64{"b": c.borrowed}); ok {
				var uids []types.UID
				for _, o := range victims {
					uids = append(uids, o.UID)
				}
				slices.Sort(uids)
				got = fmt.Sprint(describe(plan), " ", uids)
			}
			if got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

// randomCase returns a room, its occupants and a Job of up to three pod sets.
func randomCase(rng *rand.Rand) (Room, []Occupant, Job) {
	var nodes []string
	for range 1 + rng.IntN(6) {
		nodes = append(nodes, fmt.Sprintf("8 rack=r%d,disk=d%d", rng.IntN(3), rng.IntN(2)))
	}
	room := roomOf(nodes...)
	var occupants []Occupant
	for i := range rng.IntN(20) {
		o, takes := occupant(fmt.Sprint(i), rng.Int32N(3), 0), Amounts{gpu: 1 << rng.IntN(3), "cpu": 1000 << rng.IntN(5), "pods": 1}
		for range 1 + rng.IntN(2) {
			if node := rng.IntN(len(nodes)); o.Takes[node] == nil && room.Nodes[node].Free.Holds(takes) > 0 {
				o.Takes[node] = takes
				room.Nodes[node].Free.Add(takes, -1)
			}
		}
		occupants = append(occupants, o)
	}
	var job Job
	for i := range 1 + rng.IntN(3) {
		set := PodSet{Name: fmt.Sprint("set", i), Count: 1 + rng.IntN(3), Requests: Amounts{gpu: 1 << rng.IntN(4), "cpu": 1000 << rng.IntN(6), "pods": 1}}
		[]func(*PodSet){inRack(true), inRack(false), selecting("disk", "d0"), func(*PodSet) {}, func(*PodSet) {}}[rng.IntN(5)](&set)
		job.PodSets = append(job.PodSets, set)
	}
	return room, occupants, job
}

func without(room Room, gone []*Occupant) Room {
	room = room.with(func(n *Node) Amounts { return maps.Clone(n.Free) })
	for _, o := range gone {
		for node, takes := range o.Takes {
			room.Nodes[node].Free.Add(takes, 1)
		}
	}
	return room
}

// checkPlan judges a plan without the packer's help.
func checkPlan(t *testing.T, room Room, job Job, plan Plan) {
	t.Helper()
	room = without(room, nil)
	for _, set := range job.PodSets {
		placed := 0
		for _, part := range plan.Parts {
			n, pods := room.Nodes[part.Node], part.Pods[set.Name]
			n.Free.Add(set.Requests, -pods)
			if placed += pods; pods > 0 && (!labels.SelectorFromSet(set.Selector).Matches(labels.Set(n.Labels)) || set.Required && n.Labels["rack"] != plan.Domains[set.Name]) {
				t.Fatalf("%s may not run on %s", set.Name, n.Name)
			}
			if slices.Min(slices.Collect(maps.Values(n.Free))) < 0 {
				t.Fatalf("%s is left with %v", n.Name, n.Free)
			}
		}
		if placed != set.Count {
			t.Fatalf("%d of the %d pods of %s have a place", placed, set.Count, set.Name)
		}
	}
}

func TestPlansAreValidAndOneSetFitsWheneverItCan(t *testing.T) {
	placed := 0
	for seed := range uint64(3000) {
		room, _, job := randomCase(rand.New(rand.NewPCG(seed, 0)))
		plan, short := room.Place(job, now)
		if short == nil {
			placed++
			checkPlan(t, room, job, plan)
		} else if set := job.PodSets[0]; len(job.PodSets) == 1 {
			domains := map[string]int{}
			for _, n := range room.Nodes {
				if labels.SelectorFromSet(set.Selector).Matches(labels.Set(n.Labels)) {
					domain := map[bool]string{true: n.Labels["rack"]}[set.Required]
					if domains[domain] += n.Free.Holds(set.Requests); domains[domain] >= set.Count {
						t.Fatalf("seed %d: the Job fits, but %s", seed, short.Explain("w"))
					}
				}
			}
		}
	}
	if placed < 500 {
		t.Errorf("only %d Jobs were placed", placed)
	}
}

func TestClearingIsEnoughAndNoMore(t *testing.T) {
	evictions := 0
	for seed := range uint64(3000) {
		room, occupants, job := randomCase(rand.New(rand.NewPCG(seed, 1)))
		upTo := func(tier int32) (all []*Occupant) {
			for i := range occupants {
				if occupants[i].Tier <= tier {
					all = append(all, &occupants[i])
				}
			}
			return all
		}
		fits := func(gone []*Occupant) bool {
			_, short := without(room, gone).Place(job, now)
			return short == nil
		}
		plan, victims, ok := room.Clear(job, now, occupants, nil)
		if !ok {
			if fits(upTo(2)) {
				t.Fatalf("seed %d: no room was cleared, though the Job fits with everyone gone", seed)
			}
			continue
		}
		checkPlan(t, without(room, victims), job, plan)
		if !fits(victims) {
			t.Fatalf("seed %d: the Job is not placed once its victims have gone", seed)
		}
		for i, o := range victims {
			if evictions++; len(job.PodSets) == 1 && (fits(slices.Delete(slices.Clone(victims), i, i+1)) || fits(upTo(o.Tier-1))) {
				t.Fatalf("seed %d: %s could be spared", seed, o.UID)
			}
		}
	}
	if evictions < 1000 {
		t.Errorf("there were only %d evictions", evictions)
	}
}
