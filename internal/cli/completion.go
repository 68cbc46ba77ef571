package cli

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

// completionTimeout keeps an unreachable hub from hanging the user's shell.
const completionTimeout = 5 * time.Second

func (f *hubFlags) completeContext(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	config, err := loader(f.kubeconfig, "").RawConfig()
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	return slices.Sorted(maps.Keys(config.Contexts)), cobra.ShellCompDirectiveNoFileComp
}

// completeTarget completes both KIND/NAME and KIND NAME.
func (f *hubFlags) completeTarget(kinds []inspect.Kind) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
		word, start, joined := strings.Cut(typed, "/")
		prefix := word + "/"
		switch {
		case len(args) == 0 && !joined:
			var words []cobra.Completion
			for _, kind := range kinds {
				if strings.HasPrefix(kind.Word, typed) {
					words = append(words, kind.Word+"/")
				}
			}
			return words, cobra.ShellCompDirectiveNoFileComp | cobra.ShellCompDirectiveNoSpace
		case len(args) == 1 && !joined:
			word, start, prefix = args[0], typed, ""
		case len(args) > 0:
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		kind, err := inspect.FindKind(word, kinds)
		if err != nil {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return f.completeObjects(cmd.Context(), kind, prefix, start)
	}
}

func (f *hubFlags) completeNamespaces(cmd *cobra.Command, _ []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	return f.completeObjects(cmd.Context(), inspect.KindNamespace, "", typed)
}

// completeObjects offers, after prefix, the names that begin with start. A failure offers nothing.
func (f *hubFlags) completeObjects(ctx context.Context, kind inspect.Kind, prefix, start string) ([]cobra.Completion, cobra.ShellCompDirective) {
	f.requestTimeout = completionTimeout
	hub, err := f.client()
	var namespace string
	if err == nil && kind.Namespaced {
		namespace, err = f.objectNamespace()
	}
	var objects metav1.PartialObjectMetadataList
	if objects.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List")); err == nil {
		err = hub.List(ctx, &objects, client.InNamespace(namespace))
	}
	if err != nil {
		cobra.CompDebugln(err.Error(), false)
	}
	var names []cobra.Completion
	for _, obj := range objects.Items {
		if strings.HasPrefix(obj.Name, start) {
			names = append(names, prefix+obj.Name)
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}
