package main

import "io/fs"

func metricsPage(repository fs.FS) (*page, error) {
	metrics, err := findMetrics(repository)
	if err != nil {
		return nil, err
	}
	var rows [][]string
	for _, m := range metrics {
		rows = append(rows, []string{code(m.name), m.kind, codeList(m.labels), prose(m.help)})
	}
	p := newPage("Metrics", "their definitions in the code")
	p.block("Each replica serves these beside the metrics of controller-runtime (`controller_runtime_*`, `workqueue_*`), client-go\n" +
		"(`rest_client_*`) and Go (`go_*`, `process_*`). [Monitoring](../admin/monitoring.md) covers scraping them and adding them up.")
	p.table([]string{"Metric", "Type", "Labels", "Meaning"}, rows)
	return p, nil
}
