package shard

import (
	_ "embed"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

var (
	//go:embed zz_generated.shardmaps.yaml
	shardMapCRD string
	//go:embed rights.yaml
	rights string
)

// Manifests returns, as YAML, the ShardMap CRD and the rights that [NewManager] adds to an operator's own.
// The service account is in the fleet's namespace.
func Manifests(namespace, serviceAccount string) (string, error) {
	if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
		return "", fmt.Errorf("namespace %q is not valid: %s", namespace, strings.Join(problems, "; "))
	}
	if problems := validation.IsDNS1123Subdomain(serviceAccount); len(problems) > 0 {
		return "", fmt.Errorf("service account %q is not valid: %s", serviceAccount, strings.Join(problems, "; "))
	}
	return shardMapCRD + strings.NewReplacer("$NAMESPACE", namespace, "$ACCOUNT", serviceAccount).Replace(rights), nil
}
