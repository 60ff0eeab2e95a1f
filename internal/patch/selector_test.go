package patch_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/patch"
)

// marking sets a member on every item of a list that the selector picks.
func marking(g Gomega, list, selector string) *v1alpha1.PatchSpec {
	marks := spec(g, op("add", "/"+list+"/@/marked", "true", "value: 1, matchPolicy: All"))
	marks.JSONPatch[0].Selector = selector
	return marks
}

// crowdedPod has 20 containers of 300 variables each, 1,000 more variables and 300 tolerations.
func crowdedPod() map[string]any {
	list := func(n int, item func(i int) any) (items []any) {
		for i := range n {
			items = append(items, item(i))
		}
		return items
	}
	variable := func(i int) any {
		if i%100 == 99 {
			return map[string]any{"name": fmt.Sprint("SECRET_", i), "valueFrom": map[string]any{"secretKeyRef": map[string]any{"name": "db", "key": fmt.Sprint("k", i)}}}
		}
		return map[string]any{"name": fmt.Sprint("VAR_", i), "value": fmt.Sprintf("https://service-%d.shop.svc:8080/path", i)}
	}
	return map[string]any{
		"env": append(list(1000, variable), map[string]any{"name": "BUNDLE", "value": strings.Repeat("-----BEGIN CERTIFICATE-----\n", 5000)}),
		"containers": list(20, func(i int) any {
			return map[string]any{
				"name": fmt.Sprint("app-", i), "image": fmt.Sprintf("registry.example.com/shop/app-%d:1.%d.0", i, i%4),
				"args": []any{"--verbose", fmt.Sprint("--shard=", i)}, "env": list(290+i, variable),
				"ports":     []any{map[string]any{"containerPort": int64(8000 + i), "protocol": "TCP"}},
				"resources": map[string]any{"limits": map[string]any{"memory": fmt.Sprint(1+i%2, "Gi")}},
			}
		}),
		"tolerations": list(300, func(i int) any {
			if i == 0 {
				return map[string]any{"operator": "Exists"}
			}
			return map[string]any{"key": fmt.Sprint("example.com/pool-", i), "effect": []string{"NoSchedule", "NoExecute"}[i%2], "tolerationSeconds": int64(i)}
		}),
	}
}

var everydaySelectors = []struct {
	list, selector string
	matches        int
}{
	{"containers", `item.name == "app-3"`, 1},
	{"containers", `item.name in ["app-1", "app-2", "istio-proxy"]`, 2},
	{"containers", `!item.name.startsWith("app-1") && item.name != "app-0"`, 8},
	{"containers", `item.image.matches("^registry\\.example\\.com/[a-z0-9/-]{1,128}:1\\.2\\.\\d+$")`, 5},
	{"containers", `item.image.split(":")[1] == "1.0.0"`, 5},
	{"containers", `item.image.substring(21, item.image.lastIndexOf(":")) == "shop/app-7"`, 1},
	{"containers", `item.image.substring(26).startsWith(item.name + ":")`, 20},
	{"containers", `item.name.replace("-", "_").replace(".", "_").replace("/", "_").upperAscii() == "APP_4"`, 1},
	{"containers", `"%s:%d".format([item.name, item.ports[0].containerPort]) == "app-5:8005"`, 1},
	{"containers", `item.args.join(" ").contains("--shard=19")`, 1},
	{"containers", `"--shard=2" in item.args`, 1},
	{"containers", `item.args == ["--verbose", "--shard=6"]`, 1},
	{"containers", `item.resources == {"limits": {"memory": "2Gi"}}`, 10},
	{"containers", `item.?resources.?limits.?memory.orValue("") == "1Gi"`, 10},
	{"containers", `"memory" in item.resources.limits && !has(item.securityContext)`, 20},
	{"containers", `item.ports.exists(p, p.containerPort >= 8018 && p.protocol == "TCP")`, 2},
	{"containers", `item.env.exists(e, e.name == "VAR_305")`, 4},
	{"containers", `item.env.exists_one(e, has(e.valueFrom) && e.valueFrom.secretKeyRef.key == "k299")`, 10},
	{"containers", `item.env.filter(e, e.name.startsWith("SECRET_")).map(e, e.name).size() == 2`, 10},
	{"containers", `["VAR_1", "VAR_308"].all(n, item.env.exists(e, e.name == n))`, 1},
	{"containers", `item.env.all(e, e.name.matches("^[A-Z_][A-Z0-9_]*$")) && size(item.env) > 308`, 1},
	{"env", `item.name.matches("(?i)^secret_[0-9]+$")`, 10},
	{"env", `item.value.contains("BEGIN CERTIFICATE")`, 1},
	{"env", `item.value.matches("^https://service-4[0-9]\\.")`, 10},
	{"env", `item.name.lowerAscii().trim().endsWith("_500")`, 1},
	{"env", `has(item.value) ? size(item.value) > 1000 : item["valueFrom"]["secretKeyRef"].key == "k99"`, 2},
	{"env", `type(item.value) == string`, 991},
	{"tolerations", `item.key == "example.com/pool-7" && item.effect == "NoExecute"`, 1},
	{"tolerations", `!has(item.key) && item.operator == "Exists"`, 1},
	{"tolerations", `item.tolerationSeconds > 289.5 || int(item.key.split("-")[1]) < 3`, 12},
	{"tolerations", `{"NoExecute": true, "NoSchedule": false}[item.effect]`, 150},
	{"tolerations", strings.Repeat(`item.key == "other" || `, 40) + `item.key == "example.com/pool-1"`, 1},
}

func TestWhatPeopleWriteIsAdmittedAndRuns(t *testing.T) {
	g, pod := NewWithT(t), crowdedPod()
	for _, c := range everydaySelectors {
		marks := marking(g, c.list, c.selector)
		g.Expect(patch.Validate(marks, field.NewPath("spec"))).To(BeEmpty())
		change, err := patch.Apply(marks, map[string]any{c.list: pod[c.list]})
		g.Expect(err).NotTo(HaveOccurred(), c.selector)
		g.Expect(change.Fields).To(HaveLen(c.matches), c.selector)
	}
}

var ruinousSelectors = map[string]string{
	"[1]" + strings.Repeat(".map(x,[x,x])", 40) + ".exists(x, x == x)":                     "nested more than 32 levels",
	`"aaaaaaaaaa"` + strings.Repeat(`.replace("a","aaaaaaaaaa")`, 7) + `.size() > 0`:       "costs too much",
	"[1]" + strings.Repeat(".map(x,{x:x})", 14) + ".size() > 0":                            "too many lists and maps",
	`item.name != "" && "a"` + strings.Repeat(`.replace("","aaaaaaaaaa")`, 25) + ` == "a"`: "costs too much",
}

// An older release may have stored what admission now refuses.
func TestARuinousSelectorIsRefusedAtAdmissionAndAfterIt(t *testing.T) {
	g := NewWithT(t)
	for selector, cause := range ruinousSelectors {
		marks := marking(g, "items", selector)
		g.Expect(patch.Validate(marks, field.NewPath("spec"))).To(ConsistOf(And(HaveField("Field", "spec.jsonPatch[0].selector"), HaveField("Detail", ContainSubstring(cause)))))
		g.Expect(patch.Apply(marks, object(g, items))).Error().To(And(MatchError(patch.ErrInvalid), MatchError(ContainSubstring(cause))))
	}
}

func TestTheOperationsOfAPatchShareOneBudget(t *testing.T) {
	g, pod := NewWithT(t), crowdedPod()
	marks := marking(g, "containers", `item.env.exists(e, e.name == "VAR_305")`)
	for range 99 {
		marks.JSONPatch = append(marks.JSONPatch, marks.JSONPatch[0])
	}
	g.Expect(patch.Apply(marks, pod)).Error().To(MatchError(ContainSubstring("costs too much to evaluate; simplify it, or split the patch")))

	marks = marking(g, "env", "true")
	marks.JSONPatch[0].Value.Raw = []byte(`"` + strings.Repeat("x", 200<<10) + `"`)
	g.Expect(patch.Apply(marks, pod)).Error().To(MatchError(ContainSubstring("matches 1001 items, and changing them all costs too much")))
}

func TestACancelledRunDoesNotBlameThePatch(t *testing.T) {
	g := NewWithT(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	g.Expect(patch.ApplyContext(ctx, marking(g, "items", "true"), object(g, items))).Error().To(And(MatchError(context.Canceled), Not(MatchError(patch.ErrInvalid))))
}
