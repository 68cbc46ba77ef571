package handover

import (
	"testing"

	"github.com/shardfleet/shardfleet/internal/sharding/partition"
)

func TestTheStoredFormOfAReport(t *testing.T) {
	const stored = `{"map":"uid","epoch":7,"warm":"1-2","released":"9","leaving":true}`
	report := Report{Map: "uid", Epoch: 7, Warm: partition.Of(1, 2), Released: partition.Of(9), Leaving: true}
	if report.String() != stored || ParseReport(stored) != report {
		t.Errorf("%+v is stored as %s, and %s is read as %+v", report, report, stored, ParseReport(stored))
	}
	if got := ParseReport(`{"epoch":7,"later":1}`); got.Epoch != 7 {
		t.Errorf("a field from a later release spoils the report: %+v", got)
	}
	if got := ParseReport(`{"epoch":7,"released":"2000"}`); got != (Report{}) {
		t.Errorf("a damaged report acknowledges %+v", got)
	}
}

func TestTheStoredFormOfWeights(t *testing.T) {
	const stored = `{"weighed":"2-3,1023","weights":"3:120,1023:5"}`
	report := Report{Weighed: partition.Of(2, 3, 1023), Weights: Weights{3: 120, 1023: 5}}
	if report.String() != stored || ParseReport(stored) != report {
		t.Errorf("weights are stored as %s, and %s is read as %s", report, stored, ParseReport(stored))
	}
	for _, damaged := range []string{"1024:1", "3", "3:-1", "3:2147483648", "x:1"} {
		if new(Weights).UnmarshalText([]byte(damaged)) == nil {
			t.Errorf("%q is accepted", damaged)
		}
	}
}
