package patch_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
)

func spec(g Gomega, text string) *v1alpha1.PatchSpec {
	parsed := &v1alpha1.PatchSpec{TargetRef: v1alpha1.TargetRef{APIVersion: "v1", Kind: "Thing", Name: "it"}}
	g.Expect(yaml.UnmarshalStrict([]byte("{"+text+"}"), parsed)).To(Succeed())
	return parsed
}

func object(g Gomega, text string) (parsed map[string]any) {
	g.Expect(utilyaml.Unmarshal([]byte("{"+text+"}"), &parsed)).To(Succeed())
	return parsed
}

func op(kind, path, selector, rest string) string {
	return fmt.Sprintf("jsonPatch: [{op: %s, path: %q, selector: %q, %s}]", kind, path, selector, rest)
}

const items = "items: [{name: a, size: 1}, {name: b, size: 2}], other: {k: v}"

func TestApply(t *testing.T) {
	for name, c := range map[string]struct{ spec, after, paths string }{
		"null deletes":             {"patch: {other: {k: null}}", "items: [{name: a, size: 1}, {name: b, size: 2}], other: {}", "/other/k"},
		"a list replaces":          {"patch: {items: [{name: c}]}", "items: [{name: c}], other: {k: v}", "/items"},
		"keys are escaped":         {"patch: {other: {a/b~: 1}}", "items: [{name: a, size: 1}, {name: b, size: 2}], other: {k: v, a/b~: 1}", "/other/a~1b~0"},
		"replace below an item":    {op("replace", "/items/@/size", `item.name == "b"`, "value: 9"), "items: [{name: a, size: 1}, {name: b, size: 9}], other: {k: v}", "/items/[name=b]/size"},
		"replace an item":          {op("replace", "/items/@", `item.name == "a"`, "value: {name: a}"), "items: [{name: a}, {name: b, size: 2}], other: {k: v}", "/items/[name=a]"},
		"remove from every item":   {op("remove", "/items/@/size", "true", "matchPolicy: All"), "items: [{name: a}, {name: b}], other: {k: v}", "/items/[name=a]/size /items/[name=b]/size"},
		"an item by its name":      {op("replace", "/items/[name=b]/size", "", "value: 9"), "items: [{name: a, size: 1}, {name: b, size: 9}], other: {k: v}", "/items/[name=b]/size"},
		"add makes parents":        {op("add", "/items/@/x/z", `item.name == "a"`, "value: 9"), "items: [{name: a, size: 1, x: {z: 9}}, {name: b, size: 2}], other: {k: v}", "/items/[name=a]/x/z"},
		"add a named item":         {op("add", "/items/[name=a]/env/[name=E]", "", "value: {name: E}"), "items: [{name: a, size: 1, env: [{name: E}]}, {name: b, size: 2}], other: {k: v}", "/items/[name=a]/env/[name=E]"},
		"remove a named item":      {op("remove", "/items/[name=a]", "", ""), "items: [{name: b, size: 2}], other: {k: v}", "/items/[name=a]"},
		"append an item":           {op("add", "/items/-", "", "value: {key: c}"), "items: [{name: a, size: 1}, {name: b, size: 2}, {key: c}], other: {k: v}", "/items/[key=c]"},
		"append one that is there": {op("add", "/items/-", "", "value: {name: a, size: 1}"), items, ""},
		"append a word":            {op("add", "/words/-", "", "value: -v"), items + ", words: [-v]", "/words"},
		"a field in no list":       {op("remove", "/other/k", "", ""), "items: [{name: a, size: 1}, {name: b, size: 2}], other: {}", "/other/k"},
		"operations follow patch": {"patch: {items: [{name: c}]}, " + op("add", "/items/@/size", `item.name == "c"`, "value: 3"),
			"items: [{name: c, size: 3}], other: {k: v}", "/items"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			live := object(g, items)
			change, err := patch.Apply(spec(g, c.spec), live)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(change.After).To(Equal(object(g, c.after)))
			g.Expect(patch.Changed(change.Fields)).To(HaveExactElements(strings.Fields(c.paths)))
			g.Expect(live).To(Equal(object(g, items)))
		})
	}
}

func TestApplyRefuses(t *testing.T) {
	g, hundred := NewWithT(t), "["+strings.Repeat("1,", 99)+"1]"
	for text, cause := range map[string]string{
		op("replace", "/items/@/size", `item.name == "z"`, "value: 1"):  "matches no item",
		op("replace", "/items/@/size", "item.size > 0", "value: 1"):     "matches 2 items",
		op("replace", "/items/@/size", "item.size == 1", "value: 5"):    "not idempotent",
		op("replace", "/items/@/other", `item.name == "a"`, "value: 1"): "no /items/[name=a]/other to replace",
		op("replace", "/other/@/size", "true", "value: 1"):              "no list at /other",
		op("add", "/items/[name=z]/size", "", "value: 1"):               "has no item [name=z], but has [name=a], [name=b]",
		op("add", "/items/0/size", "", "value: 1"):                      "whose items may move",
		op("remove", "/items/0", "", ""):                                "name an item",
		"patch: {items: {size: 1}}":                                     "is a list",
		op("add", "/items/@/size", fmt.Sprintf("%[1]s.all(a, %[1]s.all(b, %[1]s.all(c, item.size > 0)))", hundred), "value: 1"): "cost",
	} {
		g.Expect(patch.Apply(spec(g, text), object(g, items))).Error().To(And(MatchError(patch.ErrInvalid), MatchError(ContainSubstring(cause))), text)
	}
}

func TestValidateNamesTheField(t *testing.T) {
	g := NewWithT(t)
	for text, path := range map[string]string{
		"":                                                  "spec.patch",
		"patch: {}":                                         "spec.patch",
		"patch: {metadata: {name: other}}":                  "spec.patch.metadata.name",
		"patch: {spec: {$patch: replace}}":                  "spec.patch.spec.$patch",
		"patch: {a: 1}, revertAfter: 1d":                    "spec.revertAfter",
		"patch: {a: 1}, requeueInterval: 0s":                "spec.requeueInterval",
		"patch: {a: 1}, verify: {timeout: -1s}":             "spec.verify.timeout",
		"patch: {a: 1}, drift: {retryInterval: 25h}":        "spec.drift.retryInterval",
		"patch: {a: 1}, drift: {stabilizationWindow: soon}": "spec.drift.stabilizationWindow",
		op("replace", "/items/0/size", "true", "value: 1"):  "spec.jsonPatch[0].path",
		op("replace", "/a/@/b/@", "true", "value: 1"):       "spec.jsonPatch[0].path",
		op("add", "/items/@", "true", "value: 1"):           "spec.jsonPatch[0].path",
		op("add", "/items/[name=a]", "", "value: {}"):       "spec.jsonPatch[0].path",
		op("remove", "/items/@/a", "true", "value: 1"):      "spec.jsonPatch[0].value",
		op("add", "/items/@/a", "true", "value: null"):      "spec.jsonPatch[0].value",
		op("add", "/items/@/a", "item.name ==", "value: 1"): "spec.jsonPatch[0].selector",
		op("add", "/items/@/a", "1 + 1", "value: 1"):        "spec.jsonPatch[0].selector",
	} {
		g.Expect(patch.Validate(spec(g, text), field.NewPath("spec"))).To(ConsistOf(HaveField("Field", path)), text)
	}
}

func TestOverlap(t *testing.T) {
	g := NewWithT(t)
	item := func(selector string) string { return op("add", "/items/@/size", selector, "value: 1") }
	for _, c := range []struct {
		a, b    string
		overlap bool
	}{
		{"patch: {a: {b: 1}}", "patch: {a: {c: 1}}", false},
		{"patch: {a: {b: 1}}", "patch: {a: {bb: 1}}", false},
		{"patch: {a: {b: 1}}", "patch: {a: null}", true},
		{"patch: {a: {b: 1}}", "patch: {a: {}}", true},
		{item(`item.name == "a"`), item(`"b" == item.name`), false},
		{item(`item.name == "a"`), op("add", "/items/@/other", `"a" == item.name`, "value: 1"), false},
		{item(`item.name == "a"`), op("replace", "/items/@", `"a" == item.name`, "value: {name: a}"), true},
		{item(`item.name == "a"`), item(`item.id == "b"`), true},
		{item(`item.name == "a"`), item(`item.name != "a"`), true},
		{item(`item.name == "a"`), "patch: {items: []}", true},
	} {
		a, b := spec(g, c.a), spec(g, c.b)
		g.Expect([]bool{patch.Overlap(a, b), patch.Overlap(b, a)}).To(HaveEach(c.overlap), "%s and %s", c.a, c.b)
	}
}

func randomTree(random *rand.Rand, depth int, scalars []string) string {
	var members []string
	for _, key := range []string{"a", "b/c", "d"} {
		if choice := random.IntN(4); choice == 0 && depth > 0 {
			members = append(members, fmt.Sprintf("%s-object: {%s}", key, randomTree(random, depth-1, scalars)))
		} else if choice == 1 || len(members) == 0 {
			members = append(members, key+": "+scalars[random.IntN(len(scalars))])
		}
	}
	return strings.Join(members, ", ")
}

func TestRestoreUndoesApply(t *testing.T) {
	g, scalars := NewWithT(t), []string{"1", "9007199254740993", "text", "[1, 2]", "false"}
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		live := object(g, randomTree(random, 3, scalars))
		change, err := patch.Apply(spec(g, "patch: {"+randomTree(random, 3, append(scalars, "null"))+"}"), live)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(patch.Holds(change.Fields, change.After)).To(BeTrue(), "seed %d", seed)
		undo := patch.Record{Fields: change.Fields, Parents: patch.MissingParents(change.Fields, live)}.Restore(change.After)
		g.Expect(undo.After).To(Equal(live), "seed %d", seed)
	}
}
