package dashboard

import (
	"context"
	"errors"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
	"github.com/shardfleet/shardfleet/internal/cli/inspect/explain"
	"github.com/shardfleet/shardfleet/internal/cli/inspect/logs"
)

// logLines is how many of each container's last lines are shown.
const logLines = 200

// Source is where all that the page shows comes from.
type Source struct {
	// Hub names the hub on the page.
	Hub string
	// Namespaces is set if Read looks only there.
	Namespaces []string
	Read       func(context.Context) (inspect.Facts, error)
	Explain    func(context.Context, inspect.Job) (explain.Explanation, error)
	Logs       func(context.Context, inspect.Job, io.Writer) error
}

// JobReader has a [Source]'s Explain and Logs for a real hub.
type JobReader struct {
	Hub *inspect.Hub
	// Relay is the hub too. Workers are read only through it.
	Relay *logs.Cluster
	// Fleet and Program are those of an [explain.Question].
	Fleet   client.ObjectKey
	Program string
}

// Explain says what the command explain does.
func (r JobReader) Explain(ctx context.Context, job inspect.Job) (explain.Explanation, error) {
	target, err := r.target(ctx, job)
	if err != nil {
		return explain.Explanation{}, err
	}
	return explain.Explain(ctx, r.Hub, explain.Question{Target: target, Fleet: r.Fleet, Program: r.Program})
}

// Logs writes the end of each container's log, and a line for each that cannot be read.
func (r JobReader) Logs(ctx context.Context, job inspect.Job, out io.Writer) error {
	target, err := r.target(ctx, job)
	if err != nil {
		return err
	}
	source, err := logs.Locate(ctx, r.Relay, target, func(string) (*logs.Cluster, error) { return nil, nil })
	if err != nil {
		return err
	}
	return source.Print(ctx, logs.Options{Selector: labels.Everything(), Tail: logLines}, out, out)
}

func (r JobReader) target(ctx context.Context, job inspect.Job) (inspect.Target, error) {
	name := schema.FromAPIVersionAndKind(job.APIVersion, strings.ToLower(job.Kind)).GroupKind().String()
	kind, err := inspect.FindKind(name, inspect.JobKinds())
	if unknown, ok := errors.AsType[inspect.UnknownKindError](err); ok {
		kind, err = r.Hub.ConfiguredKind(ctx, unknown, client.ObjectKey{Namespace: job.Namespace, Name: job.Name})
	}
	return inspect.Target{Kind: kind, Namespace: job.Namespace, Name: job.Name}, err
}
