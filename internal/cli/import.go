package cli

import (
	"bytes"
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shardfleet/shardfleet/internal/cli/convert"
	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

type importFlags struct {
	input     manifest.Input
	namespace string
	strict    bool
	output    outputFormat
}

func newImportCommand() *cobra.Command {
	var f importFlags
	cmd := &cobra.Command{
		Use:   "import -f FILE|DIR|-",
		Short: "Convert the objects of Kueue, AAQ, OpenShift, Admiralty and native quotas",
		Long: fmt.Sprintf(`Convert the objects of other systems into Shardfleet's, and print them. No cluster is contacted.

  Kueue       ClusterQueue, LocalQueue, Cohort, ResourceFlavor, WorkloadPriorityClass,
              MultiKueueCluster, MultiKueueConfig and AdmissionCheck, in v1beta1 or v1beta2
  AAQ         ApplicationAwareResourceQuota, ApplicationAwareClusterResourceQuota
  OpenShift   ClusterResourceQuota
  Kubernetes  ResourceQuota
  Admiralty   Target, ClusterTarget

The input is YAML or JSON, up to %d MiB in all. Give objects that refer to each other in one run.
Standard error names every field and object that is lost, and notes what is left for you to do.`, manifest.MaxBytes>>20),
		Example: `  # Convert a folder of manifests, and read the result before applying it
  shardfleet import -R -f kueue/ > shardfleet.yaml

  # Convert a cluster's quotas, unless anything would be lost
  kubectl get resourcequotas -A -o yaml | shardfleet import --strict -f - | kubectl apply -f -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q: put -f before each file or folder", args[0])
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              func(cmd *cobra.Command, _ []string) error { return f.run(cmd) },
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&f.input.Paths, "filename", "f", nil, "File or folder to convert, or - for standard input. May be repeated.")
	flags.BoolVarP(&f.input.Recursive, "recursive", "R", false, "Also read the folders within a folder.")
	flags.StringVarP(&f.namespace, "namespace", "n", "", "Namespace of the objects that name none.")
	flags.BoolVar(&f.strict, "strict", false, "Fail, and print no objects, if anything is lost.")
	f.output.bind(cmd)
	ignoreKubectl(flags)
	cobra.CheckErr(cmd.MarkFlagFilename("filename", "yaml", "yml", "json"))
	return cmd
}

func (f *importFlags) run(cmd *cobra.Command) error {
	if len(f.input.Paths) == 0 {
		return errors.New("name a file or folder with -f, or use -f - for standard input")
	}
	f.input.Stdin = cmd.InOrStdin()
	objects, err := readManifests(cmd.Context(), f.input)
	if err != nil {
		return err
	}
	result, err := convert.Convert(objects, f.namespace)
	if err != nil {
		return err
	}
	for _, finding := range result.Findings {
		fmt.Fprintln(cmd.ErrOrStderr(), finding)
	}
	switch losses := result.Losses(); {
	case len(result.Objects) == 0:
		return errors.New("the input has nothing to convert: see --help for the kinds")
	case f.strict && losses > 0:
		return fmt.Errorf("--strict allows no loss: %d reported above", losses)
	}
	text, err := encodeManifests(f.output, result.Objects)
	if err != nil {
		return err
	}
	_, err = cmd.OutOrStdout().Write(text)
	return err
}

// readManifests returns on Ctrl-C, even while a read of standard input is blocked.
func readManifests(ctx context.Context, input manifest.Input) ([]*manifest.Object, error) {
	var objects []*manifest.Object
	done := make(chan error, 1)
	go func() {
		var err error
		objects, err = manifest.Read(input)
		done <- err
	}()
	select {
	case err := <-done:
		return objects, err
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// encodeManifests returns a List in JSON, and otherwise a stream of YAML documents.
func encodeManifests(format outputFormat, objects []convert.Object) ([]byte, error) {
	var out bytes.Buffer
	if format == outputJSON {
		err := encode(&out, format, struct {
			metav1.TypeMeta
			Items []convert.Object `json:"items"`
		}{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, objects})
		return out.Bytes(), err
	}
	for i, obj := range objects {
		if i > 0 {
			out.WriteString("---\n")
		}
		if err := encode(&out, format, obj); err != nil {
			return nil, err
		}
	}
	return out.Bytes(), nil
}
