package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
	"github.com/shardfleet/shardfleet/internal/jobkind"
	"github.com/shardfleet/shardfleet/internal/jobkind/catalog"
)

// Kind is a kind of object that a user can name on the command line.
type Kind struct {
	schema.GroupVersionKind
	// Word is the name that help and completion offer.
	Word       string
	Namespaced bool

	job *jobkind.Kind
}

// The kinds other than jobs.
var (
	KindPod        = Kind{corev1.SchemeGroupVersion.WithKind("Pod"), "pod", true, nil}
	KindNamespace  = Kind{corev1.SchemeGroupVersion.WithKind("Namespace"), "namespace", false, nil}
	KindCluster    = Kind{v1alpha1.GroupVersion.WithKind("RemoteCluster"), "cluster", false, nil}
	KindQuota      = Kind{v1alpha1.GroupVersion.WithKind("ClusterQuota"), "quota", false, nil}
	KindQueue      = Kind{v1alpha1.GroupVersion.WithKind("ClusterQueue"), "queue", false, nil}
	KindLocalQueue = Kind{v1alpha1.GroupVersion.WithKind("LocalQueue"), "localqueue", true, nil}
)

// JobKinds returns the built-in kinds of job.
func JobKinds() (kinds []Kind) {
	for _, kind := range catalog.BuiltIn {
		kinds = append(kinds, Kind{kind.GroupVersionKind, strings.ToLower(kind.Kind), true, kind})
	}
	return kinds
}

// JobKind is nil unless k is a kind of job.
func (k Kind) JobKind() *jobkind.Kind { return k.job }

var shortNames = map[string]Kind{"po": KindPod, "ns": KindNamespace, "worker": KindCluster, "cquota": KindQuota, "cqueue": KindQueue, "lqueue": KindLocalQueue}

// FindKind takes a kind as kubectl does: in any case, singular, plural or short, and with or without
// its group.
func FindKind(text string, among []Kind) (Kind, error) {
	name, group, _ := strings.Cut(strings.ToLower(text), ".")
	for _, kind := range among {
		named := slices.ContainsFunc([]string{name, strings.TrimSuffix(name, "s")}, func(name string) bool {
			return name == kind.Word || name == strings.ToLower(kind.Kind) || shortNames[name] == kind
		})
		if named && slices.Contains([]string{"", kind.Group, kind.Version + "." + kind.Group}, group) {
			return kind, nil
		}
	}
	return Kind{}, UnknownKindError{text, among}
}

// Words lists kinds for a user to choose from.
func Words(kinds []Kind) string {
	var words []string
	for _, kind := range kinds {
		words = append(words, kind.Word)
	}
	return strings.Join(words, ", ")
}

// Target is one object.
type Target struct {
	Kind Kind
	// Namespace is empty unless the kind has one.
	Namespace, Name string
}

// ParseTarget reads KIND/NAME or KIND NAME, and leaves the namespace to the caller. With an
// [UnknownKindError] it still returns the name.
func ParseTarget(args []string, among []Kind) (Target, error) {
	parts := strings.Split(strings.Join(args, "/"), "/")
	if len(parts) != 2 || parts[1] == "" {
		return Target{}, errors.New("name one object as KIND/NAME or KIND NAME, such as job/train")
	}
	kind, err := FindKind(parts[0], among)
	if len(validation.IsDNS1123Subdomain(parts[1])) > 0 {
		return Target{}, fmt.Errorf("%.80q is not the name of a %s: names are up to 253 lower-case letters, digits, dashes and dots", parts[1], cmp.Or(kind.Kind, parts[0]))
	}
	return Target{Kind: kind, Name: parts[1]}, err
}

// String returns, for example, `Job "train" in namespace "team-a"`.
func (t Target) String() string {
	if t.Namespace == "" {
		return fmt.Sprintf("%s %q", t.Kind.Kind, t.Name)
	}
	return fmt.Sprintf("%s %q in namespace %q", t.Kind.Kind, t.Name, t.Namespace)
}
