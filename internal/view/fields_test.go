package view

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
)

func compact(before, after string) string {
	var lines []string
	for _, diff := range Diffs([]v1.FieldChange{{Path: "/c", Before: before, After: after}}) {
		lines = append(lines, diff.Path)
		for _, line := range diff.Compact() {
			lines = append(lines, line.Marked())
		}
	}
	return strings.Join(lines, "|")
}

func TestAWarningNamesTheFormThatKeepsAList(t *testing.T) {
	g, text := NewWithT(t), &runtime.RawExtension{}
	const app, proxy = `{"image":"a","name":"app"}`, `{"name":"proxy"}`
	for _, c := range []struct {
		spec                      v1.PatchSpec
		path, before, after, says string
	}{
		{v1.PatchSpec{Patch: text}, "/containers", "[" + app + "," + proxy + "]", "[" + app + "]", "removes [name=proxy]. Unlike kubectl patch"},
		{v1.PatchSpec{StrategicMerge: text}, "/tolerations", `[{"operator":"Exists"}]`, `[{"key":"b"}]`, `removes {"operator":"Exists"}. To keep the rest, use jsonPatch: name one item as in [name=app], or add at /tolerations/-.`},
		{v1.PatchSpec{StrategicMerge: text}, "/tolerations", `[{"key":"a","value":"1"},{"key":"a"}]`, `[{"key":"a"}]`, `removes {"key":"a","value":"1"}.`},
		{v1.PatchSpec{StrategicMerge: text}, "/args", `["-a","-b"]`, `["-b","-c"]`, `removes "-a".`},
		{v1.PatchSpec{StrategicMerge: text}, "/containers/[name=app]", "", app, "This adds a container"},
		{v1.PatchSpec{StrategicMerge: text}, "/containers/[name=prox]", "", "", "no /containers/[name=prox], so nothing is removed"},
		{v1.PatchSpec{StrategicMerge: text}, "/tolerations", `[{"key":"a","value":"1"}]`, `[{"key":"a","value":"2"},{"key":"b"}]`, ""},
		{v1.PatchSpec{StrategicMerge: text}, "/containers/[name=app]", app, "", ""},
	} {
		got := listWarnings(&c.spec, []v1.FieldChange{{Path: c.path, Before: c.before, After: c.after}})
		if c.says == "" {
			g.Expect(got).To(BeEmpty())
		} else {
			g.Expect(got).To(HaveExactElements(ContainSubstring(c.says)))
		}
	}
}

func TestDiffsAreByItemAndField(t *testing.T) {
	for name, test := range map[string]struct{ before, after, want, removes string }{
		"a list written as for kubectl": {
			`[{"env":[{"name":"A"}],"image":"a:1","name":"app","tty":true},{"name":"proxy"}]`, `[{"image":"a:2","name":"app","tty":true}]`,
			`/c/[name=app]/env|- [{"name":"A"}]|/c/[name=app]/image|- "a:1"|+ "a:2"|/c/[name=proxy]|- {"name":"proxy"}`,
			"This replaces all of /c, and so removes [name=app]/env, [name=proxy].",
		},
		"an item at the end": {`[{"name":"a"}]`, `[{"name":"a"},{"name":"b"}]`, `/c/[name=b]|+ {"name":"b"}`, ""},
		"an item in front":   {`[{"name":"a"}]`, `[{"name":"b"},{"name":"a"}]`, `/c|- [{"name":"a"}]|+ [{"name":"b"},{"name":"a"}]`, ""},
		"another order": {
			`[{"name":"a"},{"name":"b"},{"name":"c"}]`, `[{"name":"b"},{"name":"a"}]`, `/c|- [{"name":"a"},{"name":"b"},{"name":"c"}]|+ [{"name":"b"},{"name":"a"}]`,
			"This replaces all of /c, and so removes [name=c].",
		},
		"namesakes":          {`[{"name":"a"}]`, `[{"name":"a"},{"name":"a"}]`, `/c|- [{"name":"a"}]|+ [{"name":"a"},{"name":"a"}]`, ""},
		"a key with a slash": {`{"a/b":9007199254740993}`, `{"a/b":1}`, `/c/a~1b|- 9007199254740993|+ 1`, ""},
		"a null":             {`{"a":1}`, `{"a":2,"b":null}`, `/c|- {"a":1}|+ {"a":2,"b":null}`, ""},
		"a removed field":    {`{"a":1}`, ``, `/c|- {"a":1}`, ""},
		"a carriage return":  {`"a\nb\n"`, `"a\nb\r- c\n"`, `/c|- "a\nb\n"|+ "a\nb\r- c\n"`, ""},
	} {
		g := NewWithT(t)
		g.Expect(compact(test.before, test.after)).To(Equal(test.want), name)
		g.Expect(strings.Join(removals([]v1.FieldChange{{Path: "/c", Before: test.before, After: test.after}}), "")).To(Equal(test.removes), name)
	}
}

func TestOneChangedLineOfALongValue(t *testing.T) {
	var text strings.Builder
	for i := range 400 {
		fmt.Fprintf(&text, "line %d\n", i)
	}
	g, before, after := NewWithT(t), fieldpath.Encode(text.String()), fieldpath.Encode(strings.Replace(text.String(), "line 300\n", "changed\n", 1))
	g.Expect(compact(before, after)).To(Equal("/c|… 298 unchanged lines|  line 297|  line 298|  line 299|- line 300|+ changed|  line 301|  line 302|  line 303|… 97 unchanged lines"))

	whole := Diff(v1.FieldChange{Before: before, After: after})
	var unfolded []Line
	for _, line := range Fold(whole) {
		if unfolded = append(unfolded, line.Hidden...); line.Kind != Folded {
			unfolded = append(unfolded, line)
		}
	}
	g.Expect(unfolded).To(Equal(whole))
}
