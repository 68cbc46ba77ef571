package usage

import (
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/shardfleet/shardfleet/internal/cli/inspect"
)

// Text is the report as a table.
func (r *Report) Text() string {
	scope := "all namespaces"
	if r.Namespace != "" {
		scope = "namespace " + r.Namespace
	}
	scope = fmt.Sprintf("in %s from %s to %s (UTC)", scope, r.Since, r.Until)
	if len(r.Rows) == 0 {
		return inspect.Plain("No use has been counted "+scope+".") + "\n"
	}
	header := r.header()
	for i := range header {
		header[i] = strings.ToUpper(header[i])
	}
	var page inspect.Page
	page.Section("Use "+scope+":", inspect.Rows(header, r.Rows, func(row Row) []string { return r.cells(row, 2) }))
	return page.String()
}

// WriteCSV writes a header and the rows. No cell can be taken for a spreadsheet's formula.
func (r *Report) WriteCSV(out io.Writer) error {
	records := [][]string{r.header()}
	for _, row := range r.Rows {
		cells := r.cells(row, 6)
		for i, cell := range cells {
			if cells[i] = inspect.Plain(cell); strings.IndexAny(strings.TrimSpace(cells[i]), "=+-@") == 0 {
				cells[i] = "'" + cells[i]
			}
		}
		records = append(records, cells)
	}
	return csv.NewWriter(out).WriteAll(records)
}

func (r *Report) header() []string {
	return slices.Concat(r.by, []string{"resource", "unit", "total", "own", "borrowed", "lost"})
}

func (r *Report) cells(row Row, decimals int) []string {
	cells := append(r.names(row), row.Resource, row.Unit)
	for _, hours := range []float64{row.Total, row.Own, row.Borrowed, row.Lost} {
		cells = append(cells, strconv.FormatFloat(hours, 'f', decimals, 64))
	}
	return cells
}
