package resources

import (
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
)

func TestClampChangesOnlyWhatIsOutOfBounds(t *testing.T) {
	for given, want := range map[string]string{
		"0": "0", "0m": "0", "1n": "1n", "1500m": "1500m", "7Ei": "7Ei", "-4": "-4", "9e18": "9e18",
		"1e19": "9223372036854775807", "1e5000000": "9223372036854775807", "-1e5000000": "-9223372036854775807",
		"123456789012345678901234567890": "9223372036854775807", "0e5000000": "0", "0e-5000000": "0",
	} {
		list := List{"cpu": resource.MustParse(given), "pods": resource.MustParse("2")}
		got := Clamp(list)
		if cpu := got["cpu"]; cpu.String() != want || !Bounded(cpu) || got.Pods().Value() != 2 {
			t.Errorf("%s is clamped to %s, want %s", given, String(got), want)
		}
		if inBounds := given == want || given == "0m"; Bounded(list["cpu"]) != inBounds {
			t.Errorf("Bounded(%s) is %t, or Clamp has changed its argument", given, !inBounds)
		}
	}
}
