// Reference writes docs/reference from the CRDs, the commands, the chart and the metrics. Its one
// argument is the repository's root.
package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/shardfleet/shardfleet/internal/cli"
)

const outputDir = "docs/reference"

func main() {
	if len(os.Args) != 2 {
		fmt.Fprintln(os.Stderr, "usage: reference REPOSITORY")
		os.Exit(2)
	}
	// Some flags take their defaults from the environment.
	os.Clearenv()
	root := os.Args[1]
	err := errors.Join(
		write(root, "api.md", apiPage),
		write(root, "cli.md", func(fs.FS) (*page, error) { return commandsPage(cli.New()) }),
		write(root, "values.md", valuesPage),
		write(root, "metrics.md", metricsPage),
	)
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func write(root, name string, generate func(fs.FS) (*page, error)) error {
	p, err := generate(os.DirFS(root))
	if err == nil {
		err = os.WriteFile(filepath.Join(root, outputDir, name), p.Bytes(), 0o644)
	}
	if err != nil {
		return fmt.Errorf("generating %s/%s: %w", outputDir, name, err)
	}
	return nil
}
