package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

const (
	valuesFile = "charts/shardfleet/values.yaml"
	schemaFile = "charts/shardfleet/values.schema.json"
)

func valuesPage(repository fs.FS) (*page, error) {
	text, err := fs.ReadFile(repository, schemaFile)
	if err != nil {
		return nil, err
	}
	var root schema
	if err := json.Unmarshal(text, &root); err != nil {
		return nil, fmt.Errorf("%s: %w", schemaFile, err)
	}
	var defaults json.RawMessage
	if err := readYAML(repository, valuesFile, &defaults); err != nil {
		return nil, err
	}

	var rows [][]string
	var errs []error
	for _, f := range root.fields("") {
		if f.Description == "" {
			errs = append(errs, fmt.Errorf("%s has no description of %s", schemaFile, f.path))
		}
		var fallback string
		switch value := lookUp(defaults, f.path); {
		case f.Properties != nil && f.wellKnown() == "": // Its fields have rows of their own.
		case value != nil:
			fallback = code(literal(value))
		case f.required:
			fallback = "Required"
		}
		rows = append(rows, []string{code(f.path), f.typeName(), fallback, sentences(prose(f.Description), f.limits())})
	}

	p := newPage("Chart values", "the chart's values.schema.json and values.yaml")
	p.block("The chart refuses any value that is not here. [Install](../admin/install.md) shows how to use them.")
	p.table([]string{"Value", "Type", "Default", "Description"}, rows)
	return p, errors.Join(errs...)
}

// lookUp returns nil if there is nothing at path.
func lookUp(value json.RawMessage, path string) json.RawMessage {
	for name := range strings.SplitSeq(path, ".") {
		var object map[string]json.RawMessage
		if json.Unmarshal(value, &object) != nil {
			return nil
		}
		value = object[name]
	}
	return value
}
