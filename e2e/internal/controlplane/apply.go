package controlplane

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/e2e/internal/await"
)

const crdKind = "CustomResourceDefinition"

// ApplyDir applies every *.yaml file in dir, Namespaces and CRDs first, and waits until the CRDs'
// kinds are served. Unknown fields are errors.
func (c *Cluster) ApplyDir(ctx context.Context, dir string) error {
	objects, err := ReadManifests(dir)
	if err != nil {
		return err
	}
	return c.apply(ctx, objects)
}

// ApplyFile is the same for one file.
func (c *Cluster) ApplyFile(ctx context.Context, path string) error {
	objects, err := readManifest(path)
	if err != nil {
		return err
	}
	return c.apply(ctx, objects)
}

func (c *Cluster) apply(ctx context.Context, objects []*unstructured.Unstructured) error {
	rank := map[string]int{"Namespace": -2, crdKind: -1}
	slices.SortStableFunc(objects, func(a, b *unstructured.Unstructured) int {
		return cmp.Compare(rank[a.GetKind()], rank[b.GetKind()])
	})
	for _, obj := range objects {
		err := c.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(obj), client.FieldOwner("e2e"), client.ForceOwnership)
		if err == nil && obj.GetKind() == crdKind {
			err = c.awaitServed(ctx, obj)
		}
		if err != nil {
			return fmt.Errorf("applying %s %q to %s: %w", obj.GetKind(), obj.GetName(), c.Name, err)
		}
	}
	return nil
}

// awaitServed waits for discovery, which lists a kind a moment after its CRD is Established.
func (c *Cluster) awaitServed(ctx context.Context, crd *unstructured.Unstructured) error {
	var kind schema.GroupKind
	kind.Group, _, _ = unstructured.NestedString(crd.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	return await.Until(ctx, kind.String()+" to be served", func(context.Context) error {
		_, lists, err := c.Clientset.Discovery().ServerGroupsAndResources()
		for _, list := range lists {
			for _, resource := range list.APIResources {
				if schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind).GroupKind() == kind {
					return nil
				}
			}
		}
		return errors.Join(err, &meta.NoKindMatchError{GroupKind: kind})
	})
}

// ReadManifests returns the objects of every *.yaml file in dir.
func ReadManifests(dir string) ([]*unstructured.Unstructured, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for _, entry := range entries {
		if filepath.Ext(entry.Name()) != ".yaml" {
			continue
		}
		more, err := readManifest(filepath.Join(dir, entry.Name()))
		if err != nil {
			return nil, err
		}
		objects = append(objects, more...)
	}
	if len(objects) == 0 {
		return nil, fmt.Errorf("%s holds no manifests", dir)
	}
	return objects, nil
}

func readManifest(path string) ([]*unstructured.Unstructured, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(bytes.NewReader(content)); ; {
		obj := &unstructured.Unstructured{}
		if err := decoder.Decode(&obj.Object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
		if len(obj.Object) > 0 {
			objects = append(objects, obj)
		}
	}
}

// MergePatch formats a JSON merge patch.
func MergePatch(format string, args ...any) client.Patch {
	return client.RawPatch(types.MergePatchType, fmt.Appendf(nil, format, args...))
}
