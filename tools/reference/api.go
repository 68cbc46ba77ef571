package main

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"
)

const crdFiles = "charts/shardfleet/manifests/hub/shardfleet.dev_*.yaml"

type crd struct {
	Spec struct {
		Group, Scope string
		Names        struct {
			Kind, Plural string
			ShortNames   []string
		}
		Versions []struct {
			Name   string
			Schema struct{ OpenAPIV3Schema *schema }
		}
	}
}

// apiPage reads the CRDs. crd-ref-docs reads the Go types, and leaves out every validation rule.
func apiPage(repository fs.FS) (*page, error) {
	paths, _ := fs.Glob(repository, crdFiles) // Only a bad pattern fails.
	if len(paths) == 0 {
		return nil, fmt.Errorf("nothing matches %s in the repository", crdFiles)
	}
	crds := make([]crd, len(paths))
	var index [][]string
	for i, path := range paths {
		if err := readYAML(repository, path, &crds[i]); err != nil {
			return nil, err
		}
		spec := crds[i].Spec
		index = append(index, []string{anchorLink(spec.Names.Kind), codeList(append([]string{spec.Names.Plural}, spec.Names.ShortNames...)), spec.Scope})
	}

	p := newPage("API reference", "the types in api/")
	p.block("`kubectl explain` shows the same text. A required field is required only if its parent is present.\n" +
		"Condition, LabelSelector, Quantity, Time and Toleration are Kubernetes' own types.")
	p.table([]string{"Kind", "Names for kubectl", "Scope"}, index)
	for _, c := range crds {
		p.block("## " + c.Spec.Names.Kind)
		for _, version := range c.Spec.Versions {
			root := version.Schema.OpenAPIV3Schema
			p.block(sentences(code(c.Spec.Group+"/"+version.Name)+".", prose(root.Description), root.limits()))
			p.table([]string{"Field", "Type", "Default", "Description"}, apiRows(root))
		}
	}
	return p, nil
}

func apiRows(root *schema) (rows [][]string) {
	for _, f := range root.fields("") {
		top, _, _ := strings.Cut(f.path, ".")
		if slices.Contains([]string{"apiVersion", "kind", "metadata"}, top) {
			continue
		}
		fallback := code(literal(f.Default))
		if f.required && fallback == "" {
			fallback = "Required"
		}
		rows = append(rows, []string{code(f.path), f.typeName(), fallback, sentences(prose(f.Description), f.limits())})
	}
	return rows
}

func readYAML[T any](repository fs.FS, path string, into *T) error {
	text, err := fs.ReadFile(repository, path)
	if err != nil {
		return err
	}
	if err := yaml.Unmarshal(text, into); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}
