package convert

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

const (
	multiKueueController = "kueue.x-k8s.io/multikueue"
	// workerSetPrefix and a MultiKueueConfig's name make a label, which is "true" on its RemoteClusters.
	workerSetPrefix = "worker-set.shardfleet.dev/"
	// maxKubeConfigPath is the bound of a RemoteCluster's schema.
	maxKubeConfigPath = 1024
)

type admissionCheck struct {
	// config names the MultiKueueConfig. It is nil for the check of any other controller.
	config *manifest.Value
	used   bool
}

func (c *converter) admissionCheck(obj *manifest.Object) {
	spec := obj.Field("spec")
	if controller := readRequired(spec.Field("controllerName")); controller != multiKueueController {
		// Each queue that names it reports the loss.
		c.checks[obj.Name] = &admissionCheck{used: true}
		c.skip(obj, Note, "Shardfleet has no admission checks, so no Job waits for %.100s", controller)
		return
	}
	parameters := spec.Field("parameters")
	readEnum(parameters.Field("apiGroup"), kueueGroup)
	readEnum(parameters.Field("kind"), "MultiKueueConfig")
	check(parameters.Field("name"), readRequired(parameters.Field("name")), validation.IsDNS1123Label)
	if isV1beta1(obj) {
		spec.Field("retryDelayMinutes").Ignore() // Kueue fills it in and never reads it.
	}
	c.checks[obj.Name] = &admissionCheck{config: parameters.Field("name")}
}

func (c *converter) multiKueueConfig(obj *manifest.Object) {
	if len(obj.Name) > validation.DNS1123LabelMaxLength {
		c.skip(obj, Lost, "no AdmissionCheck can refer to a name of more than %d characters", validation.DNS1123LabelMaxLength)
		return
	}
	c.loseUnless(obj.Field("spec", "quotaManagement"), "a queue's quota is not summed from its workers: write it in the queue", "Manual")
	c.workerSets[obj.Name] = obj.Field("spec", "clusters").Items()
	for _, member := range c.workerSets[obj.Name] {
		if name := readName(member); !c.has("MultiKueueCluster", "", name) {
			c.lose(member, "MultiKueueCluster %s is not in the input: add it, or label its RemoteCluster %s=true", name, workerSetPrefix+obj.Name)
		}
	}
}

func (c *converter) multiKueueCluster(obj *manifest.Object) {
	cluster := &v1alpha1.RemoteCluster{ObjectMeta: c.metadata(obj, c.clusterName(obj, "RemoteCluster", validation.LabelValueMaxLength))}
	for set, members := range c.workerSets {
		if slices.ContainsFunc(members, func(member *manifest.Value) bool { return member.Text() == obj.Name }) {
			metav1.SetMetaDataLabel(&cluster.ObjectMeta, workerSetPrefix+set, "true")
		}
	}

	from := obj.Field("spec")
	if !isV1beta1(obj) {
		from = from.Field("clusterSource")
	}
	location, profile := from.Field("kubeConfig", "location"), from.Field("clusterProfileRef")
	locationType := readEnum(from.Field("kubeConfig", "locationType"), "Secret", "Path")
	if profile.Present() {
		c.lose(profile, "a ClusterProfile cannot supply credentials: give the RemoteCluster a kubeconfig, as shardfleet join does")
	}
	switch {
	case profile.Present() && location.Text() == "":
	case locationType == "Path":
		cluster.Spec.KubeConfig = &v1alpha1.KubeConfigSource{Path: readRequired(location)}
		if len(cluster.Spec.KubeConfig.Path) > maxKubeConfigPath {
			location.Fail("may have at most %d characters", maxKubeConfigPath)
		}
		c.note(location, "mount this file in every replica, inside its --kubeconfig-dir")
	default:
		name := readName(location)
		cluster.Spec.KubeConfig = &v1alpha1.KubeConfigSource{SecretName: name}
		c.names[claimedName{"Secret", name}] = true
		c.note(location, "copy the Secret %s from Kueue's namespace to the fleet's, with its key %s", name, v1alpha1.KubeConfigSecretKey)
	}
	c.hasWorkers = true
	c.emit("RemoteCluster", cluster)
}

// placement reads from a ClusterQueue's admission checks where its Jobs run, and on which workers.
func (c *converter) placement(queue *manifest.Object) (runOn v1alpha1.RunOn, workers *metav1.LabelSelector) {
	runOn = v1alpha1.RunOnHub
	var multiKueue *admissionCheck
	var absent []*manifest.Value
	for _, rule := range checkRules(queue) {
		name := readName(rule.name)
		found := c.checks[name]
		switch {
		case found == nil:
			rule.Ignore()
			absent = append(absent, rule.Value)
			if c.hasWorkers || strings.Contains(name, "multikueue") {
				runOn = v1alpha1.RunOnWorkers
			}
		case found.config == nil:
			c.lose(rule.Value, "Jobs start without waiting for the check %s", name)
		case multiKueue != nil:
			rule.Fail("Kueue allows a queue only one MultiKueue check")
		default:
			multiKueue, found.used, runOn = found, true, v1alpha1.RunOnWorkers
			c.onAllFlavors(queue, rule)
			workers = c.workerSelector(rule, found.config.Text())
		}
	}

	for _, rule := range absent {
		if multiKueue != nil {
			c.lose(rule, "this AdmissionCheck is not in the input, and Jobs start without waiting for it")
		} else {
			c.lose(rule, "this AdmissionCheck is not in the input, so runOn: %s is a guess, and cannot be changed once applied: add it, with any MultiKueueConfig", runOn)
		}
	}
	if runOn == v1alpha1.RunOnHub && c.hasWorkers {
		c.note(queue.Value, "it has no MultiKueue check, so its Jobs run on the hub: for workers, change runOn before you apply it")
	}
	return runOn, workers
}

// A checkRule is one entry of either list of a ClusterQueue's admission checks.
type checkRule struct {
	*manifest.Value
	name, onFlavors *manifest.Value
}

func checkRules(queue *manifest.Object) []checkRule {
	var rules []checkRule
	if isV1beta1(queue) {
		for _, item := range queue.Field("spec", "admissionChecks").Items() {
			rules = append(rules, checkRule{Value: item, name: item})
		}
	}
	for _, item := range queue.Field("spec", "admissionChecksStrategy", "admissionChecks").Items() {
		rules = append(rules, checkRule{item, item.Field("name"), item.Field("onFlavors")})
	}
	return rules
}

// onAllFlavors reports a MultiKueue check that leaves out a flavor.
func (c *converter) onAllFlavors(queue *manifest.Object, rule checkRule) {
	if rule.onFlavors == nil {
		return
	}
	listed := rule.onFlavors.Texts()
	for _, group := range queue.Field("spec", "resourceGroups").Items() {
		for _, flavor := range group.Field("flavors").Items() {
			if len(listed) > 0 && !slices.Contains(listed, flavor.Field("name").Text()) {
				c.lose(rule.onFlavors, "all of a queue's flavors run on workers, or none: move the others to a queue with runOn: Hub")
				return
			}
		}
	}
}

func (c *converter) workerSelector(rule checkRule, set string) *metav1.LabelSelector {
	if _, known := c.workerSets[set]; !known {
		c.report(rule.Value, Lost, "MultiKueueConfig %s is not in the input, so the queue uses every worker: add it", set)
		return nil
	}
	return &metav1.LabelSelector{MatchLabels: map[string]string{workerSetPrefix + set: "true"}}
}

// reportUnused names the objects that would have become part of a ClusterQueue.
func (c *converter) reportUnused() {
	const why = "it exists only as part of a ClusterQueue, and none in the input uses it"
	for _, name := range slices.Sorted(maps.Keys(c.flavors)) {
		if !c.flavors[name].used {
			c.skip(c.sources[identity{kind: "ResourceFlavor", name: name}], Note, why)
		}
	}
	if len(c.queues) == 0 {
		for _, priority := range c.priorities {
			c.skip(c.sources[identity{kind: "WorkloadPriorityClass", name: priority.Name}], Lost, "it exists only as part of a ClusterQueue: import it with them")
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.checks)) {
		if !c.checks[name].used {
			c.skip(c.sources[identity{kind: "AdmissionCheck", name: name}], Note, why)
		}
	}
}
