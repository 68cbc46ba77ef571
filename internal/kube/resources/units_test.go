package resources

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
)

func TestInOneUnit(t *testing.T) {
	for given, want := range map[string]string{
		"6500m 6":        "6.5 6",
		"100m 0 2k":      "0.1 0 2000",
		"1536Mi 2Gi":     "1.5Gi 2Gi",
		"0 16Gi":         "0 16Gi",
		"1100Mi 2Gi":     "1100Mi 2048Mi",
		"1 1Gi":          "1 1073741824",
		"1500M 2G":       "1.5G 2G",
		"0 0":            "0 0",
		"1073741824 4Gi": "1Gi 4Gi",
	} {
		var amounts []resource.Quantity
		for text := range strings.FieldsSeq(given) {
			amounts = append(amounts, resource.MustParse(text))
		}
		if got := strings.Join(InOneUnit(amounts...), " "); got != want {
			t.Errorf("%s became %s, want %s", given, got, want)
		}
	}
}
