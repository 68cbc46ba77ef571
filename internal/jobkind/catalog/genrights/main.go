// Genrights rewrites the rules for the built-in kinds in the worker's account, whose file is its argument.
package main

import (
	"fmt"
	"log"
	"os"
	"regexp"

	"github.com/shardfleet/shardfleet/internal/jobkind/catalog"
)

// generated is the comment that announces the rules, and all up to the next comment.
var generated = regexp.MustCompile(`(# make generate writes these rules[^\n]*\n)[^#]*`)

func main() {
	text, err := os.ReadFile(os.Args[1])
	if err != nil || !generated.Match(text) {
		log.Fatalf("%s has no generated rules: %v", os.Args[1], err)
	}
	rules := []byte("${1}")
	for _, kind := range catalog.BuiltIn {
		rules = fmt.Appendf(rules, "- apiGroups: [%s]\n  resources: [%s]\n  verbs: [get, list, watch, create, patch, delete]\n", kind.Group, kind.Resource)
		for _, source := range kind.Sources {
			rules = fmt.Appendf(rules, "- apiGroups: [%s]\n  resources: [%s]\n  verbs: [get]\n", kind.Group, source.Resource)
		}
	}
	if err := os.WriteFile(os.Args[1], generated.ReplaceAll(text, rules), 0o600); err != nil {
		log.Fatal(err)
	}
}
