package worker

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"testing/iotest"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/randfill"
)

const largest = `"9223372036854775807"`

func filtered(t *testing.T, answer string) string {
	t.Helper()
	out, err := io.ReadAll(&amountFilter{ReadCloser: io.NopCloser(iotest.OneByteReader(strings.NewReader(answer)))})
	if err != nil {
		t.Fatal(err)
	}
	return string(out)
}

func TestAmountsAreBounded(t *testing.T) {
	const same, zero = "", `"0.000000000"`
	for amount, want := range map[string]string{
		`"500m"`: same, ` "7Ei" `: same, `4`: same, `"1e99"`: same, `"1E"`: same, `null`: same, `"nonsense,}"`: same, `{"a":"1e5000000"}`: same,
		`"1e5000000"`: largest, `1E+5000000`: largest, `" 1e5000000 "`: largest, `"1\u00655000000"`: largest, `"1e4294967297"`: largest,
		`"-1e5000000"`: `"-9223372036854775807"`, `"1e-5000000"`: zero, `"0e5000000"`: zero, `"e5000000"`: zero, `"25e-001"`: `"2.500000000"`,
		`"` + strings.Repeat("9", 1000) + `Ki"`:    largest,
		`"1.` + strings.Repeat("0", 1000) + `1Gi"`: `"1.000000000Gi"`,
	} {
		if want == same {
			want = amount
		}
		for _, form := range []string{`{"capacity":{"cpu":%s}}`, `{"a":[{"b":{}},{"l\u0069mits" :{"x\"":%s,"y":"1"}}]}`, `{}{"emptyDir":{"sizeLimit":%s}}`} {
			if got := filtered(t, fmt.Sprintf(form, amount)); got != fmt.Sprintf(form, want) {
				t.Errorf("%.40s: got %.200s, want %s in %s", amount, got, want, form)
			}
		}
	}
}

func TestTextThatLooksLikeAnAmountStays(t *testing.T) {
	const answer = `{"labels":{"limits":"1e5000000","sizeLimit":"1e5000000"},"env":[{"value":"1e5000000"}],"a":"\"limits\":{\"cpu\":1e5000000}"}`
	if got := filtered(t, answer); got != answer {
		t.Errorf("got %s", got)
	}
}

func TestNoAmountOfAnyKindIsMissed(t *testing.T) {
	const marker = "123456789"
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(
		func(q *resource.Quantity, _ randfill.Continue) { *q = resource.MustParse(marker) },
		func(s *string, _ randfill.Continue) { *s = "text" },
	).SkipFieldsWithPattern(regexp.MustCompile("^(ManagedFields|Items|Object)$"))
	amounts := 0
	for kind := range decodable().AllKnownTypes() {
		obj, err := decodable().New(kind)
		if err != nil {
			t.Fatal(err)
		}
		filler.Fill(obj)
		text, err := json.Marshal(obj)
		if err != nil {
			t.Fatal(kind, err)
		}
		amounts += strings.Count(string(text), `"`+marker+`"`)
		if got := filtered(t, strings.ReplaceAll(string(text), `"`+marker+`"`, `"1e5000000"`)); got != strings.ReplaceAll(string(text), `"`+marker+`"`, largest) {
			t.Errorf("an amount of %s is missed: %s", kind, got)
		}
	}
	if amounts == 0 {
		t.Error("no amount was tried")
	}
}

func TestAConnectionDecodesOnlyBoundedAmounts(t *testing.T) {
	conn := openMock(t, true, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"apiVersion":"v1","kind":"Node","status":{"capacity":{"cpu":"1e5000000","memory":"1e-5000000","pods":"110"}}}`)
	})
	var node corev1.Node
	if err := conn.Client.Get(t.Context(), client.ObjectKey{Name: "a"}, &node); err != nil {
		t.Fatal(err)
	}
	if got, _ := json.Marshal(node.Status.Capacity); string(got) != `{"cpu":`+largest+`,"memory":"0","pods":"110"}` {
		t.Errorf("got %s", got)
	}
}
