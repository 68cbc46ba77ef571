package fleettest

import (
	"flag"
	"testing"
)

// Wide asks for tests of size at their full size, which takes too long for every run.
var Wide = flag.Bool("wide", false, "run tests of size at their full size")

// Size returns full under [Wide], and otherwise small.
func Size(small, full int) int {
	if *Wide {
		return full
	}
	return small
}

// OnlyWide is for a test that shows little at a size that every run can afford.
func OnlyWide(t testing.TB) {
	t.Helper()
	if !*Wide {
		t.Skip("make test-wide runs this")
	}
}
