package cli

import (
	"context"
	"fmt"
	"io"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/controllers/cluster/worker"
)

// The values of join's --only.
const (
	forHub    = "hub"
	forWorker = "worker"
)

// printManifests prints YAML documents that say where they belong, or a JSON List.
func (c *joinCommand) printManifests(ctx context.Context, out io.Writer) error {
	parts := map[string][]client.Object{}
	if c.only != forHub {
		hubID, err := worker.ClusterID(ctx, c.opts.Hub)
		if err != nil {
			return fmt.Errorf("the account is named after the hub, whose namespace kube-system cannot be read: %w", err)
		}
		if parts[forWorker], err = c.opts.WorkerManifests(hubID); err != nil {
			return err
		}
	}
	if c.only != forWorker {
		parts[forHub] = []client.Object{c.opts.HubManifest()}
	}

	list := &unstructured.UnstructuredList{Object: map[string]any{"apiVersion": "v1", "kind": "List"}}
	for _, part := range []string{forWorker, forHub} {
		for _, obj := range parts[part] {
			manifest, err := withoutStatus(obj)
			if err != nil {
				return err
			}
			if list.Items = append(list.Items, *manifest); c.output == outputYAML {
				fmt.Fprintf(out, "---\n# Apply to the %s.\n", part)
				if err := encode(out, c.output, manifest); err != nil {
					return err
				}
			}
		}
	}
	if c.output == outputJSON {
		return encode(out, c.output, list)
	}
	return nil
}

func withoutStatus(obj client.Object) (*unstructured.Unstructured, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(obj)
	delete(fields, "status")
	if spec, ok := fields["spec"].(map[string]any); ok && len(spec) == 0 {
		delete(fields, "spec")
	}
	return &unstructured.Unstructured{Object: fields}, err
}
