package manifest

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

const (
	yamlA = "apiVersion: v1\nkind: Thing\nmetadata:\n  name: a\nspec:\n  owner: Zoë\n"
	yamlB = "apiVersion: v1\nkind: Thing\nmetadata: {name: b}\nspec: {owner: 🙂}\n"
	jsonA = `{"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "a"}, "spec": {"owner": "Zo\u00eb"}}`
	jsonB = `{"apiVersion": "v1", "kind": "Thing", "metadata": {"name": "b"}, "spec": {"owner": "🙂"}}`
	both  = yamlA + "---\n" + yamlB
)

func readText(text string) ([]*Object, error) {
	return Read(Input{Paths: []string{"-"}, Stdin: strings.NewReader(text)})
}

func encoded(e encoding.Encoding, text string) string {
	text, err := e.NewEncoder().String(text)
	if err != nil {
		panic(err)
	}
	return text
}

var forms = map[string]string{
	"documents":            both,
	"comments and empties": "%YAML 1.1\n---\n# nothing\n---\n" + yamlA + "...\n--- # next\n" + yamlB + "---\n{}\n---\nnull\n",
	"CRLF":                 strings.ReplaceAll(both, "\n", "\r\n"),
	"joined files":         "\uFEFF" + yamlA + "\uFEFF---\n" + yamlB,
	"PowerShell":           encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), strings.ReplaceAll(both, "\n", "\r\n")),
	"UTF-16, big-endian":   encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM), "["+jsonA+","+jsonB+"]"),
	"JSON with tabs":       "\uFEFF[\r\n\t" + jsonA + ",\r\n\t" + strings.ReplaceAll(jsonB, " ", "\t") + "\r\n]\r\n",
	"JSON from jq":         strings.ReplaceAll(jsonA, ", ", ",\n  ") + "\r\n" + jsonB + "\r\n",
	"concatenated JSON":    "\uFEFF" + jsonA + "\n\t" + strings.ReplaceAll(jsonB, "🙂", `\ud83d\ude42`) + "\n",
	"JSON on one line":     strings.Replace(jsonA, `"kind"`, `"a\/b": null, "kind"`, 1) + jsonB,
	"JSON, then YAML":      jsonA + " # first\n---\n" + yamlB,
	"quoted keys":          strings.ReplaceAll(both, "apiVersion", `"apiVersion"`),
	"JSON array":           "[" + jsonA + "," + jsonB + "]",
	"JSON as documents":    jsonA + "\n---\n" + jsonB,
	"flow style":           "{apiVersion: v1, kind: List, items: [" + jsonA + ", " + jsonB + ",],}",
	"nested lists":         `{"kind": "List", "items": [` + jsonA + `, {"kind": "List", "items": [` + jsonB + `]}, {"kind": "List", "items": null}]}`,
	"typed list":           "apiVersion: v1\nkind: ThingList\nitems:\n- {metadata: {name: a}, spec: {owner: Zoë}}\n- {metadata: {name: b}, spec: {owner: 🙂}}\n",
	"anchors and merges":   "- &a {apiVersion: v1, kind: Thing, metadata: {name: a}, spec: {owner: Zoë}}\n- metadata: {name: b}\n  <<: [{spec: {owner: 🙂}}, *a]\n",
}

func TestFormsReadAlike(t *testing.T) {
	for name, text := range forms {
		objects, err := readText(text)
		var got []string
		for _, obj := range objects {
			got = append(got, fmt.Sprint(obj.APIVersion, " ", obj.Kind, " ", obj.Name, " ", obj.Field("spec", "owner").Text()))
		}
		if want := []string{"v1 Thing a Zoë", "v1 Thing b 🙂"}; err != nil || !slices.Equal(got, want) {
			t.Errorf("%s gave %q, %v", name, got, err)
		}
	}
}

func TestValuesStayAsWritten(t *testing.T) {
	objects, err := readText(`{"apiVersion":"v1","kind":"Thing","spec":[1.10,no,y,9007199254740993,123456789012345678901234567890]}`)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{"1.10", "no", "y", "9007199254740993", "123456789012345678901234567890"}
	if got := objects[0].Field("spec").Texts(); !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

const secret = "hunter2"

var faults = map[string]string{
	"```yaml\n" + yamlA + "```\n":                                "remove the Markdown fence on line 1",
	"// saved today\n{\n\"a\": 1}":                               "remove the // comment on line 1",
	"a:\u00a0b\nc: d\n":                                          "replace the no-break space on line 1",
	"a:\n\tb: c":                                                 "indent line 2 with spaces",
	yamlA + "  owner: " + secret:                                 `<stdin>:7: the key "owner" repeats that of line 6`,
	yamlA + yamlB:                                                "<stdin>:7: the key apiVersion repeats that of line 1: put a line of ---",
	"{\"kind\": \"A\",\n\"kind\": \"" + secret + "\"}":           `<stdin>:2: the key "kind" repeats that of line 1`,
	jsonA + "\n{\"kind\":\n\"" + secret:                          "the JSON ends too early",
	jsonA + "\n" + jsonB + "\n---\nreplicas: 3":                  "<stdin>:4: this is not a Kubernetes object",
	`{"kind": }`:                                                 "<stdin>:1: this is not a Kubernetes object",
	`{"kind"}`:                                                   "<stdin>:1: this is not a Kubernetes object",
	"{\"a\": 1,\n\n\"b\": @" + secret + "}":                      "<stdin>:3: this is not valid YAML or JSON",
	"a:\n\tb: " + secret:                                         "<stdin>:2: this is not valid YAML",
	"password: *" + secret:                                       "an alias names no anchor",
	"a: &a [*a]":                                                 "nested more than 200 deep",
	strings.Repeat(`{"a":`, 1000):                                "nested more than 200 deep",
	"a: {<<: " + secret + "}":                                    "<< can merge only mappings",
	"name: {{ .Values.name }}":                                   "render it first",
	"NAME   AGE\n" + secret + "   3d\n":                          "<stdin>:1: this is plain text",
	"replicas: 3":                                                "it has no kind",
	"apiVersion: v1\nkind: List\nitems:\n- kind: Thing":          "<stdin>:4: this is not a Kubernetes object: it has no apiVersion",
	"kind: List\nmetadata: {continue: more}\nitems: []":          "one page of a longer one",
	"kind: Thing\n# Zo\xeb\n":                                    "<stdin>:2: this is neither UTF-8 nor UTF-16",
	"a: &a [x, x, x, x, x, x, x, x, x]\n" + laughs("abcdefghij"): "aliases expand past the limit of 64 MiB",
}

func laughs(names string) string {
	var text strings.Builder
	for i := 1; i < len(names); i++ {
		fmt.Fprintf(&text, "%c: &%[1]c [%s]\n", names[i], strings.Repeat("*"+names[i-1:i]+", ", 9))
	}
	return text.String()
}

func TestFaultsAreNamedAndNotQuoted(t *testing.T) {
	for text, want := range faults {
		objects, err := readText(text)
		if err == nil || objects != nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("%.80q gave %v, want %q", text, err, want)
		}
	}
}

func TestOtherEncodingsAreRefused(t *testing.T) {
	for name, text := range map[string]string{
		"UTF-16BE with no mark":      encoded(unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM), jsonA+jsonB),
		"UTF-16LE with no mark":      encoded(unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), both),
		"UTF-32BE":                   encoded(utf32.UTF32(utf32.BigEndian, utf32.UseBOM), both),
		"UTF-32LE":                   encoded(utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), both),
		"Latin-1 after a UTF-8 mark": "\uFEFF" + strings.Replace(jsonA, `\u00eb`, "\xeb", 1),
	} {
		const want = "<stdin>:1: this is neither UTF-8 nor UTF-16 with a byte-order mark: save the file as UTF-8"
		if objects, err := readText(text); objects != nil || err == nil || err.Error() != want {
			t.Errorf("%s gave %v, %v", name, objects, err)
		}
	}
}

type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return len(p), nil
}

func TestSizeLimit(t *testing.T) {
	stdin := &endless{}
	if _, err := Read(Input{Paths: []string{"-"}, Stdin: stdin}); err == nil || !strings.Contains(err.Error(), "limit of 64 MiB") || stdin.read != MaxBytes+1 {
		t.Errorf("an endless input gave %v after %d bytes", err, stdin.read)
	}

	large := filepath.Join(t.TempDir(), "large.yaml")
	write(t, large, "")
	if err := os.Truncate(large, MaxBytes); err != nil {
		t.Fatal(err)
	}
	if _, err := Read(Input{Paths: []string{"-", large}, Stdin: strings.NewReader(yamlA)}); err == nil || !strings.Contains(err.Error(), "large.yaml takes the input past") {
		t.Errorf("two inputs that pass the limit together gave %v", err)
	}
}

func write(t *testing.T, path, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

func TestFolders(t *testing.T) {
	t.Chdir(t.TempDir())
	for path, text := range map[string]string{
		"top/in/a.YML": yamlA, "top/in/b.json": jsonB, "top/in/deeper/c.yaml": yamlA, "top/in/notes.txt": yamlA,
		"top/in/._a.yaml": "\x00", "top/in/.git/x.yaml": "not an object",
	} {
		write(t, path, text)
	}
	for _, tc := range []struct {
		in   Input
		want string
	}{
		{Input{Paths: []string{"top/in"}}, "top/in/a.YML top/in/b.json"},
		{Input{Paths: []string{"top", "top/in/notes.txt"}, Recursive: true}, "top/in/a.YML top/in/b.json top/in/deeper/c.yaml top/in/notes.txt"},
		{Input{Paths: []string{"top"}}, "top has no .yaml, .yml or .json file: add -R to read the folders within it"},
		{Input{Paths: []string{"top/in", "gone\n"}}, `stat gone\n: no such file or directory`},
		{Input{Paths: []string{"https://example.com/a.yaml"}}, "a URL cannot be read: download the file, or pipe it to -f -"},
	} {
		objects, err := Read(tc.in)
		var got []string
		for _, obj := range objects {
			got = append(got, obj.File)
		}
		if err != nil {
			got = append(got, err.Error())
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%v gave %q, want %q", tc.in.Paths, got, tc.want)
		}
	}
}

func TestUnreadNamesWhatIsLeft(t *testing.T) {
	objects, err := readText("apiVersion: v1\nkind: Thing\nspec:\n  read: 1\n  none: null\n  empty: {}\n  list:\n  - {a: 1, x.io/b: 2}\n  whole:\n    c: 3\n")
	if err != nil {
		t.Fatal(err)
	}
	spec := objects[0].Field("spec")
	spec.Field("read").Int()
	spec.Field("list").Items()[0].Field("a").Text()
	var got []string
	for _, v := range objects[0].Unread() {
		got = append(got, fmt.Sprint(v.Location().Line, " ", v.Location().Field))
	}
	if want := []string{"6 spec.empty", "8 spec.list[0][x.io/b]", "9 spec.whole"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzRead(f *testing.F) {
	for _, text := range forms {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		objects, err := readText(text)
		if err != nil && printable(err.Error()) != err.Error() {
			t.Errorf("the error %q is not printable", err)
		}
		for _, obj := range objects {
			if obj.Kind == "" || obj.APIVersion == "" || !obj.Same(obj.Value) {
				t.Errorf("%+v is not a whole object", obj)
			}
			for _, v := range obj.Unread() {
				v.Quantity()
			}
			if left := obj.Unread(); len(left) > 0 {
				t.Errorf("%v is unread after it was read", left[0].Location())
			}
		}
	})
}
