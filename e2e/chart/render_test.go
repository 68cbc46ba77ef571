package chart

import (
	"bytes"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shardfleet/shardfleet/internal/cli"
	"github.com/shardfleet/shardfleet/internal/jobkind/declared"
)

const (
	replicas = "StatefulSet/shardfleet"
	hook     = "Job/shardfleet-uninstall"
)

func TestRenderingIsDeterministic(t *testing.T) {
	first, err := template(t, builtInOptions, otherOptions)
	must(t, err)
	for _, flags := range [][]string{nil, {"--is-upgrade"}} {
		again, err := template(t, append(flags, builtInOptions, otherOptions)...)
		must(t, err)
		if diff := cmp.Diff(string(first), string(again)); diff != "" {
			t.Errorf("with flags %q (-first +again):\n%s", flags, diff)
		}
	}
	if bytes.Contains(first, []byte("shardfleet-system")) {
		t.Errorf("a release in namespace %s names shardfleet-system", namespace)
	}
}

func TestBadValuesAreRefused(t *testing.T) {
	for set, want := range map[string]string{
		"shard=4":                         "shard",
		"shards=0":                        "shards",
		"image.tags=1":                    "tags",
		"log.level=verbose":               "level",
		"resources.limit.memory=1Gi":      "limit",
		"kubeconfig.allow.plainHttp=true": "plainHttp",
		"credentialPlugins[0].name=a":     "image",
		"autoscaling.enabled=true,autoscaling.minShards=9": "autoscaling.minShards (9) exceeds autoscaling.maxShards (8)",
	} {
		_, err := template(t, "--set="+set)
		if err == nil {
			t.Errorf("%s was accepted", set)
		} else if _, said, _ := strings.Cut(err.Error(), "exit status"); !strings.Contains(said, want) {
			t.Errorf("%s: got %v, want it to name %q", set, err, want)
		}
	}
}

type schema struct {
	Description          string
	Properties           map[string]schema
	AdditionalProperties json.RawMessage
	Items                *schema
}

func TestTheSchemaIsClosedAndDescribed(t *testing.T) {
	text, err := os.ReadFile(filepath.Join(chartDir, "values.schema.json"))
	must(t, err)
	var root schema
	must(t, json.Unmarshal(text, &root))
	var check func(path string, s schema)
	check = func(path string, s schema) {
		if s.Properties != nil && string(s.AdditionalProperties) != "false" {
			t.Errorf("%s takes unknown keys", path)
		}
		for name, property := range s.Properties {
			if check(path+"."+name, property); property.Description == "" {
				t.Errorf("%s.%s has no description", path, name)
			}
		}
		if s.Items != nil {
			check(path+"[]", *s.Items)
		}
	}
	check("values", root)
}

func TestShardsChangesOnlyTheCount(t *testing.T) {
	one, four := render(t, "--set=shards=1"), render(t, "--set=shards=4")
	if got := *get[appsv1.StatefulSet](t, four, replicas).Spec.Replicas; got != 4 {
		t.Errorf("got %d replicas, want 4", got)
	}
	four[replicas].Object["spec"].(map[string]any)["replicas"] = float64(1)
	if diff := cmp.Diff(one, four); diff != "" {
		t.Errorf("more differs (-one +four):\n%s", diff)
	}
	if got := get[appsv1.StatefulSet](t, render(t, "--set=autoscaling.enabled=true"), replicas).Spec.Replicas; got != nil {
		t.Errorf("got %d replicas beside an autoscaler, which each upgrade would overrule", *got)
	}
}

func TestLogsCanBeTurnedOff(t *testing.T) {
	const api = "APIService/v1alpha1.logs.shardfleet.dev"
	if with, without := render(t)[api], render(t, "--set=logs.enabled=false")[api]; with == nil || without != nil {
		t.Errorf("got %v by default, and %v when turned off", with, without)
	}
	args := get[appsv1.StatefulSet](t, render(t, "--set=logs.maxStreams=9,logs.maxStreamsPerNamespace=3"), replicas).Spec.Template.Spec.Containers[0].Args
	expectFlags(t, parse(t, args), map[string]string{"max-log-streams": "9", "max-log-streams-per-namespace": "3"})
}

func TestSecretsAreReadOnlyWhereAllowed(t *testing.T) {
	const everywhere, inOne = "ClusterRoleBinding/shardfleet-export-secrets", "RoleBinding/shardfleet-export-secrets"
	for set, want := range map[string]string{
		"exportSecrets.namespaces={team-a}":                            "",
		"exportSecrets.enabled=true":                                   everywhere,
		"exportSecrets.enabled=true,exportSecrets.namespaces={team-a}": inOne,
	} {
		m := render(t, "--set="+set)
		for _, binding := range []string{everywhere, inOne} {
			if _, has := m[binding]; has != (binding == want) {
				t.Errorf("with %s, it is %t that there is a %s", set, has, binding)
			}
		}
	}
}

func TestCRDsAreAsGeneratedAndKept(t *testing.T) {
	paths, err := filepath.Glob(filepath.Join(chartDir, "manifests", "hub", "shardfleet.dev_*.yaml"))
	if must(t, err); len(paths) == 0 {
		t.Fatal("found no CRD")
	}
	with, without := render(t), render(t, "--set=crds.install=false")
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		want := decode(t, text)[0]
		name := want.GetKind() + "/" + want.GetName()
		if kept := get[metav1.PartialObjectMetadata](t, with, name).Annotations["helm.sh/resource-policy"]; kept != "keep" || without[name] != nil {
			t.Errorf("%s: resource policy %q; rendered when not wanted: %t", name, kept, without[name] != nil)
		}
		if diff := cmp.Diff(want.Object["spec"], with[name].Object["spec"]); diff != "" {
			t.Errorf("%s (-generated +rendered):\n%s", name, diff)
		}
	}
}

func parse(t *testing.T, args []string) *cobra.Command {
	t.Helper()
	cmd, flags, err := cli.New().Find(args)
	must(t, err)
	must(t, cmd.ParseFlags(flags))
	must(t, cmd.ValidateArgs(cmd.Flags().Args()))
	return cmd
}

func expectFlags(t *testing.T, cmd *cobra.Command, want map[string]string) {
	t.Helper()
	for name, value := range want {
		if got := cmd.Flags().Lookup(name).Value.String(); got != value {
			t.Errorf("%s --%s is %q, want %q", cmd.Name(), name, got, value)
		}
	}
}

func TestValuesBecomeFlags(t *testing.T) {
	m := render(t, builtInOptions, "--set=metrics.secure=false")
	container := get[appsv1.StatefulSet](t, m, replicas).Spec.Template.Spec.Containers[0]
	expectFlags(t, parse(t, container.Args), map[string]string{
		"log-level": "debug", "log-format": "text", "origin": "hub-1", "create-worker-namespaces": "false", "check-worker-secrets": "false",
		"kubeconfig-dir": "/kubeconfigs", "kubeconfig-allow-exec": "[/tools/login,cloud-auth,other_auth.v2]", "kubeconfig-allow-auth-provider": "[oidc]",
		"kubeconfig-allow-token-file": "true", "kubeconfig-allow-key-file": "true", "kubeconfig-allow-ca-file": "true",
		"kubeconfig-allow-plain-http": "true", "kubeconfig-allow-skip-tls-verify": "true",
		"enable-jobset": "true", "enable-rayjob": "false", "job-kinds-file": "/etc/shardfleet/job-kinds.yaml",
		"config-groups": "[example.com,other.example.com]", "config-namespace": "configs", "config-dry-run": "true",
		"webhook-cert-secret": "issued", "metrics-secure": "false", "shutdown-delay": "5s", "worker-qps": "50",
	})
	expectFlags(t, parse(t, get[batchv1.Job](t, m, hook).Spec.Template.Spec.Containers[0].Args), map[string]string{"yes": "true", "namespace": namespace})

	path := corev1.EnvVar{Name: "PATH", Value: "/plugins/cloud-auth:/plugins/other_auth.v2/bin:/usr/local/bin:/usr/bin:/bin"}
	if !slices.Contains(container.Env, path) {
		t.Errorf("got the environment %+v, want it to have %+v", container.Env, path)
	}
	_, err := declared.Parse([]byte(get[corev1.ConfigMap](t, m, "ConfigMap/shardfleet-job-kinds").Data["job-kinds.yaml"]))
	must(t, err)
}

func TestTheDefaultsAgreeWithTheProgram(t *testing.T) {
	m := render(t)
	pod := get[appsv1.StatefulSet](t, m, replicas).Spec.Template
	run := parse(t, pod.Spec.Containers[0].Args)
	expectFlags(t, run, map[string]string{
		"metrics-secure": "true", "metrics-bind-address": ":8443", "webhook-bind-address": ":9443", "health-probe-bind-address": ":8081",
	})
	delay, err := run.Flags().GetDuration("shutdown-delay")
	must(t, err)
	handover, err := run.Flags().GetDuration("shutdown-timeout")
	must(t, err)
	if grace := *pod.Spec.TerminationGracePeriodSeconds; float64(grace) <= (delay + handover).Seconds() {
		t.Errorf("a grace period of %d s cuts short a delay of %s and a handover of %s", grace, delay, handover)
	}
	hookLabels := get[batchv1.Job](t, m, hook).Spec.Template.Labels
	for _, name := range []string{"Service/shardfleet", "Service/shardfleet-webhook"} {
		selector := labels.SelectorFromSet(get[corev1.Service](t, m, name).Spec.Selector)
		if !selector.Matches(labels.Set(pod.Labels)) || selector.Matches(labels.Set(hookLabels)) {
			t.Errorf("%s selects %s, want the replicas and not the hook", name, selector)
		}
	}
}

func TestObjectsForOtherProjects(t *testing.T) {
	m := render(t, otherOptions, "--set=dashboards.enabled=true")

	type reference struct{ Kind, Name string }
	certificate := get[struct {
		Spec struct {
			SecretName string    `json:"secretName"`
			DNSNames   []string  `json:"dnsNames"`
			IssuerRef  reference `json:"issuerRef"`
		}
	}](t, m, "Certificate/shardfleet-webhook").Spec
	get[metav1.PartialObjectMetadata](t, m, certificate.IssuerRef.Kind+"/"+certificate.IssuerRef.Name)
	run := parse(t, get[appsv1.StatefulSet](t, m, replicas).Spec.Template.Spec.Containers[0].Args)
	expectFlags(t, run, map[string]string{"webhook-cert-secret": certificate.SecretName})
	if host := run.Flags().Lookup("webhook-service").Value.String() + "." + namespace + ".svc"; !slices.Contains(certificate.DNSNames, host) {
		t.Errorf("the certificate is for %q, want %s", certificate.DNSNames, host)
	}

	monitor := get[struct {
		Spec struct {
			JobLabel  string `json:"jobLabel"`
			Selector  metav1.LabelSelector
			Endpoints []struct {
				Port          string
				Authorization struct{ Credentials reference }
			}
		}
	}](t, m, "ServiceMonitor/shardfleet").Spec
	service := get[corev1.Service](t, m, "Service/shardfleet")
	if !labels.SelectorFromSet(monitor.Selector.MatchLabels).Matches(labels.Set(service.Labels)) ||
		monitor.Endpoints[0].Port != service.Spec.Ports[0].Name || service.Labels[monitor.JobLabel] != "shardfleet" {
		t.Errorf("the ServiceMonitor %+v does not scrape %+v as the job shardfleet", monitor, service)
	}
	token := get[corev1.Secret](t, m, "Secret/"+monitor.Endpoints[0].Authorization.Credentials.Name)
	account := rbacv1.Subject{Kind: rbacv1.ServiceAccountKind, Namespace: namespace, Name: token.Annotations[corev1.ServiceAccountNameKey]}
	get[corev1.ServiceAccount](t, m, account.Kind+"/"+account.Name)
	if readers := get[rbacv1.ClusterRoleBinding](t, m, "ClusterRoleBinding/shardfleet-metrics-reader").Subjects; !slices.Contains(readers, account) {
		t.Errorf("the readers of metrics are %+v, want %+v", readers, account)
	}

	rules, err := os.ReadFile(filepath.Join(chartDir, "alerts", "rules.yaml"))
	must(t, err)
	got := get[struct{ Spec map[string]any }](t, m, "PrometheusRule/shardfleet").Spec
	if diff := cmp.Diff(decode(t, rules)[0].Object, got); diff != "" {
		t.Errorf("the alerts (-file +rendered):\n%s", diff)
	}

	var dashboards []string
	for name, obj := range m {
		if obj.GetLabels()["grafana_dashboard"] != "" {
			dashboards = slices.AppendSeq(dashboards, maps.Values(get[corev1.ConfigMap](t, m, name).Data))
		}
	}
	paths, err := filepath.Glob(filepath.Join(chartDir, "dashboards", "*.json"))
	if must(t, err); len(paths) == 0 || len(paths) != len(dashboards) {
		t.Errorf("got %d dashboards from the files %q", len(dashboards), paths)
	}
	for _, path := range paths {
		text, err := os.ReadFile(path)
		must(t, err)
		if !slices.ContainsFunc(dashboards, func(d string) bool { return strings.TrimSpace(d) == strings.TrimSpace(string(text)) }) {
			t.Errorf("no ConfigMap holds %s as it is", path)
		}
	}
}
