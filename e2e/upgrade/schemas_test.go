package upgrade

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"testing"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/controlplane"
)

// schemas has the schema of each served version of each kind.
type schemas map[schema.GroupVersionKind]apiextensionsv1.JSONSchemaProps

func readCRDs(t *testing.T, manifests string) schemas {
	t.Helper()
	objects, err := controlplane.ReadManifests(filepath.Join(manifests, "hub"))
	must(t, err)
	found := schemas{}
	for _, obj := range objects {
		if obj.GetKind() != "CustomResourceDefinition" {
			continue
		}
		var crd apiextensionsv1.CustomResourceDefinition
		must(t, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, &crd))
		for _, version := range crd.Spec.Versions {
			if version.Served {
				found[schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}] = *version.Schema.OpenAPIV3Schema
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("%s has no CRD", manifests)
	}
	return found
}

func kindsOf(s schemas) (kinds []client.Object) {
	for gvk := range s {
		kind := &unstructured.Unstructured{}
		kind.SetGroupVersionKind(gvk)
		kinds = append(kinds, kind)
	}
	return kinds
}

func judgeCRDs(old, now schemas) (err error) {
	for gvk, was := range old {
		if is, served := now[gvk]; served {
			err = errors.Join(err, judgeSchema(gvk.Kind, was, is))
		} else {
			err = errors.Join(err, fmt.Errorf("%s is no longer served", gvk))
		}
	}
	return err
}

// judgeSchema finds what the API server would now prune from a stored object, or refuse from an old replica.
func judgeSchema(path string, was, is apiextensionsv1.JSONSchemaProps) (err error) {
	fail := func(format string, args ...any) {
		err = errors.Join(err, fmt.Errorf("%s %s", path, fmt.Sprintf(format, args...)))
	}
	if was.Type != is.Type || was.XIntOrString != is.XIntOrString {
		fail("has changed its type")
	}
	if ptr.Deref(was.XPreserveUnknownFields, false) && !ptr.Deref(is.XPreserveUnknownFields, false) {
		fail("no longer keeps unknown fields")
	}
	for _, value := range was.Enum {
		if len(is.Enum) > 0 && !slices.ContainsFunc(is.Enum, func(v apiextensionsv1.JSON) bool { return slices.Equal(v.Raw, value.Raw) }) {
			fail("no longer allows %s", value.Raw)
		}
	}
	for _, name := range is.Required {
		if !slices.Contains(was.Required, name) && is.Properties[name].Default == nil {
			fail("now requires %s", name)
		}
	}
	parts := partsOf(is)
	for name, part := range partsOf(was) {
		if now, kept := parts[name]; kept {
			err = errors.Join(err, judgeSchema(path+name, part, now))
		} else {
			fail("has lost %s", name)
		}
	}
	return err
}

func partsOf(s apiextensionsv1.JSONSchemaProps) map[string]apiextensionsv1.JSONSchemaProps {
	parts := map[string]apiextensionsv1.JSONSchemaProps{}
	for name, property := range s.Properties {
		parts["."+name] = property
	}
	if s.Items != nil {
		parts["[]"] = *s.Items.Schema
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		parts[".*"] = *s.AdditionalProperties.Schema
	}
	return parts
}
