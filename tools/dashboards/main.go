// Dashboards writes the chart's Grafana dashboards. Its argument is the chart's folder.
package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "dashboards:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 1 {
		return errors.New("give one argument: the chart's folder")
	}
	load, err := recorded(filepath.Join(args[0], "alerts", "rules.yaml"), loadRule)
	if err != nil {
		return err
	}
	dir := filepath.Join(args[0], "dashboards")
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	return errors.Join(
		write(filepath.Join(dir, "fleet.json"), fleetPage(load)),
		write(filepath.Join(dir, "shard.json"), shardPage(load)),
		write(filepath.Join(dir, "cohorts.json"), cohortsPage()),
	)
}

func write(path string, p page) error {
	built, err := p.builder().Build()
	if err != nil {
		return fmt.Errorf("building %s: %w", path, err)
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(built); err != nil {
		return fmt.Errorf("encoding %s: %w", path, err)
	}
	return os.WriteFile(path, out.Bytes(), 0o644)
}
