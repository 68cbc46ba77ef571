package usage

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/shardfleet/shardfleet/api/v1alpha1"
)

func TestParsePeriod(t *testing.T) {
	// It is still the 31st in UTC.
	now := time.Date(2026, 4, 1, 1, 0, 0, 0, time.FixedZone("east", 2*3600))
	for _, test := range []struct{ since, until, want string }{
		{"1d", "", "2026-03-31 2026-03-31"},
		{"90d", "", "2026-01-01 2026-03-31"},
		{"2026-02-01", "2026-02-28", "2026-02-01 2026-02-28"},
		{"7d", "2026-02-28", "2026-02-22 2026-02-28"},
		{"91d", "", "cannot start before 2026-01-01"},
		{"0d", "", "there is no day"},
		{"2026-04-01", "", "there is no day"},
		{"-1d", "", "neither a number of days"},
		{"99999999999999999999d", "", "neither a number of days"},
		{"24h", "", "neither a number of days"},
		{"1d", "today", "is not a date"},
	} {
		p, err := ParsePeriod(test.since, test.until, now)
		got := p.Since + " " + p.Until
		if err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, test.want) {
			t.Errorf("--since %q --until %q gives %q, want %q", test.since, test.until, got, test.want)
		}
	}
}

func csvOf(t *testing.T, r *Report) string {
	t.Helper()
	var out strings.Builder
	if err := r.finish().WriteCSV(&out); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestSums(t *testing.T) {
	history := v1alpha1.UsageHistory{Series: []v1alpha1.UsageSeries{
		{Queue: "research", Flavor: "h100", Resource: "memory", Days: []v1alpha1.UsageDay{{Date: "2026-03-02", Own: 3 << 30}}},
		{Queue: "research", Flavor: "h100", Resource: "nvidia.com/gpu", Days: []v1alpha1.UsageDay{
			{Date: "2026-03-01", Own: 100}, {Date: "2026-03-02", Own: 1, Borrowed: 2, Lost: 0.5}, {Date: "2026-03-03", Own: 4}, {Date: "2026-03-04", Own: 100},
		}},
		{Resource: "nvidia.com/gpu", Days: []v1alpha1.UsageDay{{Date: "2026-03-03", Own: 8}}},
	}}
	for by, want := range map[string]string{
		"queue": `queue,resource,unit,total,own,borrowed,lost
(other),nvidia.com/gpu,hours,16.000000,16.000000,0.000000,0.000000
research,nvidia.com/gpu,hours,14.000000,10.000000,4.000000,1.000000
research,memory,GiB-hours,6.000000,6.000000,0.000000,0.000000
`,
		"day,namespace": `day,namespace,resource,unit,total,own,borrowed,lost
2026-03-02,a,nvidia.com/gpu,hours,3.000000,1.000000,2.000000,0.500000
2026-03-02,a,memory,GiB-hours,3.000000,3.000000,0.000000,0.000000
2026-03-02,b,nvidia.com/gpu,hours,3.000000,1.000000,2.000000,0.500000
2026-03-02,b,memory,GiB-hours,3.000000,3.000000,0.000000,0.000000
2026-03-03,a,nvidia.com/gpu,hours,12.000000,12.000000,0.000000,0.000000
2026-03-03,b,nvidia.com/gpu,hours,12.000000,12.000000,0.000000,0.000000
`,
	} {
		r := newReport(Period{"2026-03-02", "2026-03-03"}, strings.Split(by, ","))
		r.add("b", history)
		r.add("a", history)
		if diff := cmp.Diff(want, csvOf(t, r)); diff != "" {
			t.Errorf("by %s (-want +got):\n%s", by, diff)
		}
	}
}

func TestNamesStayText(t *testing.T) {
	r := newReport(Period{"2026-03-01", "2026-03-01"}, []string{"queue", "flavor"})
	r.add("a", v1alpha1.UsageHistory{Series: []v1alpha1.UsageSeries{
		{Queue: `=SUM(1,"2")`, Flavor: "\t@x", Resource: "\x1b[2J\ncpu", Days: []v1alpha1.UsageDay{{Date: "2026-03-01", Own: 1}}},
	}})
	if got, want := csvOf(t, r), "\n"+`"'=SUM(1,""2"")",' @x,[2J cpu,hours,`; !strings.Contains(got, want) {
		t.Errorf("the CSV lacks %q:\n%s", want, got)
	}
	if text := r.Text(); strings.Contains(text, "\x1b") || strings.Count(text, "\n") != 3 {
		t.Errorf("the table is %q", text)
	}
}

func TestCheckGroupings(t *testing.T) {
	for by, valid := range map[string]bool{"queue": true, "day,flavor,namespace": true, "team": false, "queue,queue": false} {
		if err := CheckGroupings(strings.Split(by, ",")); (err == nil) != valid {
			t.Errorf("--by %s gives the error %v", by, err)
		}
	}
}
