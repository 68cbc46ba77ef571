// Package patch writes the JSON patches of mutating webhooks. Comparing a decoded object with the
// request would also remove the fields that this release does not know.
package patch

import (
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var pointerEscaper = strings.NewReplacer("~", "~0", "/", "~1")

// Label returns what sets a label on obj, which is nothing if it is set already.
func Label(obj metav1.Object, key, value string) []jsonpatch.Operation {
	labels := obj.GetLabels()
	if current, ok := labels[key]; ok && current == value {
		return nil
	}
	if len(labels) == 0 {
		return []jsonpatch.Operation{jsonpatch.NewOperation("add", "/metadata/labels", map[string]string{key: value})}
	}
	return []jsonpatch.Operation{jsonpatch.NewOperation("add", "/metadata/labels/"+pointerEscaper.Replace(key), value)}
}
