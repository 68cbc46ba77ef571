package main

import (
	"github.com/grafana/grafana-foundation-sdk/go/cog"
	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

const (
	fleetUID   = "shardfleet-fleet"
	shardUID   = "shardfleet-shard"
	cohortsUID = "shardfleet-cohorts"

	fleetMatchers = jobMatcher + `, namespace="$namespace"`
	gridWidth     = 24
)

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// page is one dashboard.
type page struct {
	uid, title, description string
	// matchers take the place of scope in each query.
	matchers  string
	variables []cog.Builder[dashboard.VariableModel]
	links     []pageLink
	rows      []row
}

type pageLink struct{ title, uid string }

type row struct {
	title string
	lines []line
}

// line is panels that share the page's width equally.
type line []panel

// builder uses the classic model, which every Grafana can load from a file or a ConfigMap.
//
//nolint:staticcheck // The SDK marks that model as deprecated.
func (p page) builder() *dashboard.DashboardBuilder {
	b := dashboard.NewDashboardBuilder(p.title)
	b.Uid(p.uid).Description(p.description).Tags([]string{"shardfleet"})
	b.Time("now-1h", "now").Refresh("30s").Tooltip(dashboard.DashboardCursorSyncCrosshair)
	for _, to := range p.links {
		b.Link(link{Title: to.title, Url: new("/d/" + to.uid), Icon: "dashboard", IncludeVars: true, KeepTime: true})
	}
	b.WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))
	b.WithVariable(labelVariable("namespace", "Namespace", "The fleet's namespace.", "label_values(up{"+jobMatcher+"}, namespace)"))
	for _, variable := range p.variables {
		b.WithVariable(variable)
	}

	var id uint32
	for _, r := range p.rows {
		id++
		b.WithRow(dashboard.NewRowBuilder(r.title).Id(id))
		for _, panels := range r.lines {
			for _, each := range panels {
				id++
				b.WithPanel(each.builder(slot{id: id, width: gridWidth / uint32(len(panels)), matchers: p.matchers}))
			}
		}
	}
	return b
}

func labelVariable(name, label, description, query string) *dashboard.QueryVariableBuilder {
	return dashboard.NewQueryVariableBuilder(name).Label(label).Description(description).
		Datasource(datasource).Query(dashboard.StringOrMap{String: &query}).Definition(query).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortNumericalAsc)
}

// link stands in for the SDK's builder, which always hides a link in the controls menu.
type link dashboard.DashboardLink

func (l link) Build() (dashboard.DashboardLink, error) {
	l.Type, l.Tags = dashboard.DashboardLinkTypeLink, []string{}
	return dashboard.DashboardLink(l), nil
}

// shardLink leads to the page of the replica that pod, one of Grafana's link variables, names.
func shardLink(pod string) link {
	url := "/d/" + shardUID + "?${datasource:queryparam}&${namespace:queryparam}&var-shard=" + pod + "&${__url_time_range}"
	return link{Title: "Open this shard", Url: &url}
}
