package convert

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/shardfleet/shardfleet/internal/cli/convert/manifest"
)

var update = flag.Bool("update", false, "Write the golden files.")

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func render(t *testing.T, objects []Object) string {
	var documents []string
	for _, obj := range objects {
		documents = append(documents, string(must(yaml.Marshal(obj))(t)))
	}
	return strings.Join(documents, "---\n")
}

func TestGolden(t *testing.T) {
	t.Chdir("testdata/input")
	for _, entry := range must(os.ReadDir("."))(t) {
		t.Run(entry.Name(), func(t *testing.T) {
			result := must(Convert(must(manifest.Read(manifest.Input{Paths: []string{entry.Name()}}))(t), ""))(t)
			var findings strings.Builder
			for _, f := range result.Findings {
				findings.WriteString(f.String() + "\n")
			}
			base := filepath.Join("..", "golden", strings.TrimSuffix(entry.Name(), filepath.Ext(entry.Name())))
			for path, got := range map[string]string{base + ".yaml": render(t, result.Objects), base + ".txt": findings.String()} {
				if *update {
					if err := os.WriteFile(path, []byte(got), 0o644); err != nil {
						t.Fatal(err)
					}
				}
				if diff := cmp.Diff(string(must(os.ReadFile(path))(t)), got); diff != "" {
					t.Errorf("%s (-want +got), which -update rewrites:\n%s", path, diff)
				}
			}
		})
	}
}

func TestOrderAndRepetitionChangeNothing(t *testing.T) {
	read := func(paths ...string) []*manifest.Object { return must(manifest.Read(manifest.Input{Paths: paths}))(t) }
	want := must(Convert(read("testdata/input"), ""))(t)
	objects := read("testdata/input", "testdata/input")
	slices.Reverse(objects)
	if diff := cmp.Diff(render(t, want.Objects), render(t, must(Convert(objects, ""))(t).Objects)); diff != "" {
		t.Error(diff)
	}
}

// A field is planted in each mapping of each fixture in turn. It must reach the output, be named, or lie
// within something that is named.
func TestNoFieldIsDroppedInSilence(t *testing.T) {
	const planted = "plantedField"
	tried := 0
	for _, name := range []string{"kueue-v1beta1.yaml", "kueue-v1beta2.yaml", "kueue-cohort.yaml", "aaq.yaml", "openshift.yaml", "admiralty.yaml", "native.json"} {
		var documents, items []any
		for text := range strings.SplitSeq(string(must(os.ReadFile("testdata/input/"+name))(t)), "\n---\n") {
			var document map[string]any
			if err := yaml.Unmarshal([]byte(text), &document); err != nil {
				t.Fatal(err)
			}
			documents = append(documents, document)
			if listed, ok := document["items"].([]any); ok {
				items = append(items, listed...)
			} else {
				items = append(items, document)
			}
		}
		plant := func(path string, mapping map[string]any) {
			mapping[planted] = "1"
			defer delete(mapping, planted)
			text := string(must(yaml.Marshal(documents))(t))
			objects := must(manifest.Read(manifest.Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)}))(t)
			holder := objects[slices.IndexFunc(items, func(item any) bool { return strings.Contains(fmt.Sprint(item), planted) })]
			at := manifest.Location{Object: holder.Location().Object, Field: strings.TrimPrefix(path+"."+planted, ".")}
			tried++

			result, err := Convert(objects, "")
			if err != nil {
				if !strings.Contains(err.Error(), planted) {
					t.Errorf("%s: planting %v gave: %v", name, at, err)
				}
				return
			}
			named := slices.ContainsFunc(result.Findings, func(f Finding) bool {
				whole := f.Field == "" && strings.HasPrefix(f.Text, "not converted")
				return f.Object == at.Object && (whole || f.Field == at.Field || f.Field != "" && f.Severity == Lost && strings.HasPrefix(at.Field, f.Field))
			})
			if !named && !strings.Contains(render(t, result.Objects), planted) {
				t.Errorf("%s: %s of %s was dropped in silence", name, at.Field, at.Object)
			}
		}
		for _, item := range items {
			eachMapping("", item, plant)
		}
	}
	if tried < 100 {
		t.Errorf("only %d mappings were tried", tried)
	}
}

func eachMapping(path string, value any, visit func(string, map[string]any)) {
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			eachMapping(fmt.Sprintf("%s[%d]", path, i), item, visit)
		}
	case map[string]any:
		visit(path, value)
		for key, field := range value {
			if key != "status" {
				eachMapping(path+"."+key, field, visit)
			}
		}
	}
}
