package argocd_test

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"text/template"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	. "github.com/countersign/countersign/test/standins/gitops"
)

const (
	rules   = "/spec/ignoreDifferences"
	options = "/spec/syncPolicy/syncOptions"
	respect = "[RespectIgnoreDifferences=true]"
	foreign = "[{group: '', kind: Service, jsonPointers: [/spec/clusterIP]}]"
)

var (
	cpu  = v1.FieldChange{Path: CPU, Before: `"100m"`, After: `"1"`}
	tier = v1.FieldChange{Path: Tier, Before: `"bronze"`, After: `"gold"`}
)

func apply(t *testing.T, edit *gitops.Edit) *unstructured.Unstructured {
	t.Helper()
	obj := edit.Object.DeepCopy()
	NewWithT(t).Expect(patch.Moved(edit.Fields, obj.Object)).To(BeEmpty())
	for _, field := range edit.Fields {
		NewWithT(t).Expect(fieldpath.Set(obj.Object, field.Path, field.After)).To(Succeed())
	}
	return obj
}

func ignore(t *testing.T, found *gitops.Found, live *unstructured.Unstructured, field v1.FieldChange, ours ...gitops.Rule) *gitops.Ignore {
	t.Helper()
	plan, err := found.Ignore(live, []v1.FieldChange{field}, ours)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return plan
}

func unignore(t *testing.T, found *gitops.Found, rule gitops.Rule, ours ...gitops.Rule) *unstructured.Unstructured {
	t.Helper()
	edit, err := found.Unignore(rule, ours)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return apply(t, edit)
}

func TestVerdicts(t *testing.T) {
	rule := func(body string) string { return "[{group: apps, kind: Deployment, " + body + "}]" }
	added := v1.FieldChange{Path: "/metadata/labels/new", After: `"x"`}
	const byName = `jqPathExpressions: ['.spec.template.spec.containers[] | select(.name == "app") | .resources']`
	for name, c := range map[string]struct {
		cluster objects
		field   v1.FieldChange
		reverts metav1.ConditionStatus
		says    string
	}{
		"changed":                   {objects{app()}, replicas, "True", "Self-heal"},
		"deleted":                   {objects{app()}, v1.FieldChange{Path: Tier, Before: `"bronze"`}, "True", "Self-heal"},
		"added":                     {objects{app()}, added, "False", "does not declare"},
		"added, under Replace":      {objects{app(options, "[Replace=true]")}, added, "True", "Replace=true"},
		"no self-heal":              {objects{app("/spec/syncPolicy/automated", "{}")}, replicas, "True", "next commit"},
		"automation off":            {objects{app("/spec/syncPolicy/automated/enabled", "false")}, replicas, "True", "manual sync"},
		"reconciling skipped":       {objects{app("/metadata/annotations/argocd.argoproj.io~1skip-reconcile", "'true'")}, replicas, "True", "skip-reconcile is taken off"},
		"rule without the option":   {objects{app(rules, rule("jsonPointers: [/spec/replicas]"))}, replicas, "True", "unrelated commit"},
		"complete rule":             {objects{app(rules, rule("jsonPointers: [/spec/replicas]"), options, respect)}, replicas, "False", "respect"},
		"rule without a group":      {objects{app(rules, "[{kind: Deployment, jsonPointers: [/spec/replicas]}]", options, respect)}, replicas, "True", "Self-heal"},
		"rule for another object":   {objects{app(rules, rule("name: api, jsonPointers: [/spec/replicas]"), options, respect)}, replicas, "True", "Self-heal"},
		"unescaped pointer":         {objects{app(rules, rule("jsonPointers: [/metadata/labels/example.com/tier]"), options, respect)}, tier, "True", "Self-heal"},
		"pointer by index":          {objects{app(rules, rule("jsonPointers: [/spec/template/spec/containers/0]"), options, respect)}, cpu, "False", "respect"},
		"pointer to another item":   {objects{app(rules, rule("jsonPointers: [/spec/template/spec/containers/1]"), options, respect)}, cpu, "True", "Self-heal"},
		"jq":                        {objects{app(rules, rule(byName), options, respect)}, cpu, "False", "respect"},
		"broken jq":                 {objects{app(rules, rule("jqPathExpressions: ['.spec[']"), options, respect)}, cpu, "True", "Self-heal"},
		"our manager":               {objects{app(rules, rule("managedFieldsManagers: [countersign]"), options, respect)}, cpu, "False", "respect"},
		"our manager, a deletion":   {objects{app(rules, rule("managedFieldsManagers: [countersign]"), options, respect)}, v1.FieldChange{Path: Tier, Before: `"bronze"`}, "True", "Self-heal"},
		"global rule":               {objects{app(options, respect), settings(`{resource.customizations.ignoreDifferences.apps_Deployment: "jsonPointers: [/spec/replicas]"}`)}, replicas, "False", "respect"},
		"global rule, in one key":   {objects{app(options, respect), settings(`{resource.customizations: "apps/*: {ignoreDifferences: 'jsonPointers: [/spec/replicas]'}"}`)}, replicas, "False", "respect"},
		"global rule for all kinds": {objects{app(options, respect), settings(`{resource.customizations.ignoreDifferences.all: "jsonPointers: [/spec]"}`)}, cpu, "False", "respect"},
	} {
		got := owner(t, c.cluster...).Assess(web(), []v1.FieldChange{c.field})
		if got.Conflict != c.reverts || !strings.Contains(got.Fields[0].Message, c.says) {
			t.Errorf("%s: got %s %q, want %s with %q", name, got.Conflict, got.Fields[0].Message, c.reverts, c.says)
		}
	}
}

func TestRuleIsExactAndEndsTheConflict(t *testing.T) {
	const head = `{"group":"apps",`
	const tail = `,"kind":"Deployment","name":"web","namespace":"shop"}`
	const containers = `"jqPathExpressions":[".spec.template.spec.containers[] | select(.name == \"app\") | `
	for _, c := range []struct {
		field v1.FieldChange
		entry string
	}{
		{tier, `"jsonPointers":["/metadata/labels/example.com~1tier"]`},
		{v1.FieldChange{Path: Tier, Before: `"bronze"`}, `"jsonPointers":["/metadata/labels/example.com~1tier"]`},
		{cpu, containers + `.resources.requests.cpu"]`},
		{v1.FieldChange{Path: "/spec/template/spec/containers/[name=app]/args", Before: `["-a"]`, After: `["-b"]`}, containers + `.args"]`},
		{v1.FieldChange{Path: "/spec/template/spec/containers/[name=app]/resources/limits/example.com~1gpu", Before: `"1"`, After: `"2"`}, containers + `.resources.limits.\"example.com/gpu\""]`},
		{v1.FieldChange{Path: "/spec/template/spec/containers/[name=app]/ports/[containerPort=80]/protocol", Before: `"TCP"`, After: `"UDP"`}, containers + `.ports[] | select(.containerPort == 80) | .protocol"]`},
	} {
		g := NewWithT(t)
		undeclared := v1.FieldChange{Path: "/metadata/labels/new", After: `"x"`}
		plan, err := owner(t, app()).Ignore(web(), []v1.FieldChange{c.field, undeclared}, nil)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(plan.Rule.Entry).To(Equal(head + c.entry + tail))
		g.Expect(plan.Notes[0]).To(HavePrefix("Git no longer controls"))
		g.Expect(strings.Contains(plan.Notes[1], "live order of /spec/template/spec/containers,")).To(Equal(c.field.Path != Tier))
		g.Expect(plan.Through).To(BeNil())

		after := owner(t, apply(t, &plan.Edit))
		reordered := web()
		containers := gitops.Read[[]any](reordered, "/spec/template/spec/containers")
		slices.Reverse(containers)
		g.Expect(fieldpath.Set(reordered.Object, "/spec/template/spec/containers", gitops.Canonical(containers))).To(Succeed())
		for _, live := range []*unstructured.Unstructured{web(), reordered} {
			g.Expect(after.Assess(live, []v1.FieldChange{c.field}).Conflict).To(BeEquivalentTo("False"))
			other := v1.FieldChange{Path: strings.Replace(CPU, "app", "proxy", 1), Before: `"10m"`, After: `"1"`}
			g.Expect(after.Assess(live, []v1.FieldChange{other}).Conflict).To(BeEquivalentTo("True"))
		}
	}
}

func TestARuleForAStrategicMergeCoversLeavesAndNoItems(t *testing.T) {
	g := NewWithT(t)
	rule := func(containers string) (*gitops.Ignore, error) {
		fields, err := patch.Predict(&v1.PatchSpec{
			TargetRef:      v1.TargetRef{APIVersion: "apps/v1", Kind: "Deployment"},
			StrategicMerge: &runtime.RawExtension{Raw: []byte(`{"spec":{"template":{"spec":{"containers":[` + containers + `]}}}}`)},
		}, web().Object)
		g.Expect(err).NotTo(HaveOccurred())
		return owner(t, app()).Ignore(web(), fields, nil)
	}
	// Argo CD leaves a variable alone that Git does not declare.
	plan, err := rule(`{"name":"app","resources":{"requests":{"cpu":"1"}},"env":[{"name":"A","value":"a"}]}`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(plan.Rule.Paths).To(Equal([]string{CPU}))
	g.Expect(rule(`{"name":"proxy","$patch":"delete"}`)).Error().To(MatchError(ContainSubstring("would give away more than the patched fields")))
}

func TestNoRuleWhereItWouldMisbehave(t *testing.T) {
	pool := Object("{apiVersion: example.com/v1, kind: Pool, metadata: {name: batch}, spec: {sizes: [{name: a, max: 1}]}}")
	for says, c := range map[string]struct {
		live         *unstructured.Unstructured
		path, before string
	}{
		"list of a custom resource":              {pool, "/spec/sizes/[name=a]/max", "1"},
		"written as a whole":                     {web(), "/spec/template/spec/tolerations/[key=spot]/operator", `"Exists"`},
		"by position":                            {web(), "/spec/template/spec/containers/0/image", `"app:1"`},
		"has no item":                            {web(), "/spec/template/spec/containers/[name=gone]/image", `"app:1"`},
		"more than the patched":                  {pool, "/spec", "{}"},
		`containers/[name=app]" would give away`: {web(), "/spec/template/spec/containers/[name=app]", "{}"},
		`labels" would give away`:                {web(), "/metadata/labels", "{}"},
		`template/spec" would give away`:         {web(), "/spec/template/spec", "{}"},
		`resources" would give away`:             {web(), "/spec/template/spec/containers/[name=app]/resources", `{"requests":{"cpu":"100m"}}`},
		`env" would give away`:                   {web(), "/spec/template/spec/containers/[name=app]/env", `[{"name":"A"}]`},
		`volumes" would give away`:               {web(), "/spec/template/spec/volumes", `[{"name":"cache"}]`},
		`limits" would give away`:                {pool, "/spec/limits", `{"cpu":"1"}`},
		"nothing to ignore":                      {web(), "/metadata/labels/new", ""},
	} {
		_, err := owner(t, app()).Ignore(c.live, []v1.FieldChange{{Path: c.path, Before: c.before, After: "2"}}, nil)
		NewWithT(t).Expect(err).To(And(BeAssignableToTypeOf(&gitops.Refusal{}), MatchError(ContainSubstring(says))))
	}
}

func TestNoRuleOverASectionThatIsAlreadyGone(t *testing.T) {
	live := web()
	annotations := live.GetAnnotations()
	annotations["kubectl.kubernetes.io/last-applied-configuration"] = `{"metadata":{"labels":{"tier":"bronze"}}}`
	live.SetAnnotations(annotations)
	live.SetLabels(nil)
	_, err := owner(t, app()).Ignore(live, []v1.FieldChange{{Path: "/metadata/labels"}}, nil)
	NewWithT(t).Expect(err).To(MatchError(ContainSubstring("would give away")))
}

func TestWakesAndPickUp(t *testing.T) {
	g := NewWithT(t)
	global := settings(`{resource.customizations.ignoreDifferences.all: "managedFieldsManagers: [hpa]", resource.customizations.ignoreDifferences.batch_Job: "jsonPointers: [/spec]"}`)
	plan := ignore(t, owner(t, app(rules, foreign), global), web(), tier)
	g.Expect(plan.Wakes).To(Equal([]string{"Service: /spec/clusterIP", "*/*: the fields of hpa (in argocd-cm)"}))
	g.Expect(ignore(t, owner(t, app(rules, foreign, options, respect), global), web(), tier).Wakes).To(BeEmpty())

	edited := apply(t, &plan.Edit)
	g.Expect(owner(t, edited).PickedUp(plan.Rule)).To(BeFalse())
	g.Expect(fieldpath.Set(edited.Object, "/status/sync/comparedTo/ignoreDifferences", fieldpath.Lookup(edited.Object, rules))).To(Succeed())
	g.Expect(owner(t, edited).PickedUp(plan.Rule)).To(BeTrue())

	g.Expect(fieldpath.Set(edited.Object, "/operation/sync/revision", `"main"`)).To(Succeed())
	g.Expect(owner(t, edited).PickedUp(plan.Rule)).To(BeFalse(), "a sync is still running")
	g.Expect(fieldpath.Set(edited.Object, "/operation", "")).To(Succeed())
	g.Expect(owner(t, edited).PickedUp(plan.Rule)).To(BeTrue())
}

func TestValueKeptByARuleIsNotTakenForGits(t *testing.T) {
	plan := ignore(t, owner(t, app()), web(), replicas)
	synced := web("/spec/replicas", "5", "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration", `'{"spec":{"replicas":5}}'`)
	NewWithT(t).Expect(owner(t, apply(t, &plan.Edit)).Assess(synced, []v1.FieldChange{replicas}).Message).To(ContainSubstring("rule covers this field"))
}

func TestRulesComeAndGoInAnyOrder(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	starts := [][]string{
		{}, {"/spec/syncPolicy", ""}, {rules, foreign}, {options, respect}, {options, "[CreateNamespace=true]"},
		{rules, "[{group: apps, kind: Deployment, name: web, namespace: shop, jsonPointers: [/spec/replicas]}]"},
	}
	for round := range 60 {
		g, start := NewWithT(t), app(starts[round%len(starts)]...)
		current, fields := start, []v1.FieldChange{replicas, cpu, tier}
		random.Shuffle(len(fields), func(i, j int) { fields[i], fields[j] = fields[j], fields[i] })
		var ours []gitops.Rule
		var covered []v1.FieldChange
		for len(fields)+len(ours) > 0 {
			if found := owner(t, current); len(ours) == 0 || (len(fields) > 0 && random.IntN(3) > 0) {
				if found.Assess(web(), fields[:1]).Conflict == "True" {
					plan := ignore(t, found, web(), fields[0], ours...)
					current, ours, covered = apply(t, &plan.Edit), append(ours, plan.Rule), append(covered, fields[0])
				}
				fields = fields[1:]
			} else {
				i := random.IntN(len(ours))
				gone := ours[i]
				ours, covered = slices.Delete(ours, i, i+1), slices.Delete(covered, i, i+1)
				current = unignore(t, found, gone, ours...)
				g.Expect(unignore(t, owner(t, current), gone, ours...)).To(Equal(current), "a second removal changes nothing")
			}
			g.Expect(owner(t, current).Assess(web(), covered).Conflict).To(BeEquivalentTo("False"), "round %d", round)
		}
		g.Expect(current).To(Equal(start), "round %d", round)
	}
}

func TestOptionStaysForALaterRule(t *testing.T) {
	plan := ignore(t, owner(t, app()), web(), tier)
	edited := app(rules, "["+plan.Rule.Entry+", "+foreign[1:], options, respect)
	NewWithT(t).Expect(unignore(t, owner(t, edited), plan.Rule)).To(Equal(app(rules, foreign, options, respect)))
}

func TestRuleGoesWhereItLasts(t *testing.T) {
	g := NewWithT(t)
	parent := app("/metadata/name", "root", "/status/resources", "[{group: argoproj.io, kind: Application, namespace: argocd, name: shop, status: Synced}]")
	g.Expect(ignore(t, owner(t, app(), parent), web(), tier).Through.Owner.Name).To(Equal("root"))
	labelled := app(instance, "shop-prod", "/metadata/managedFields", "[{manager: argocd-application-controller, operation: Update}]")
	g.Expect(ignore(t, owner(t, labelled), web(), tier).Through).To(BeNil(), "writing its status does not make Argo CD its manager")
	for _, doubtful := range []*unstructured.Unstructured{
		app(TrackingID, "root:argoproj.io/Application:argocd/shop"),
		app("/metadata/ownerReferences", "[{kind: Tenant, name: shop, controller: true}]"),
		generated(),
	} {
		_, err := owner(t, doubtful).Ignore(web(), []v1.FieldChange{tier}, nil)
		g.Expect(err).To(MatchError(ContainSubstring("might not last")))
	}
}

func generated(pairs ...string) *unstructured.Unstructured {
	return app(append([]string{"/metadata/ownerReferences", "[{kind: ApplicationSet, name: fleet, controller: true}]"}, pairs...)...)
}

func applicationSet(pairs ...string) *unstructured.Unstructured {
	return Object(`{apiVersion: argoproj.io/v1alpha1, kind: ApplicationSet, metadata: {name: fleet, namespace: argocd},
spec: {goTemplate: true, generators: [{list: {template: {metadata: {}}}}], template: {metadata: {name: '{{ .app | lower }}op'}}}}`, pairs...)
}

// renderPatch expands a templatePatch for the child whose parameter is app.
func renderPatch(t *testing.T, set *unstructured.Unstructured, app string) *unstructured.Unstructured {
	t.Helper()
	var text strings.Builder
	parsed := template.Must(template.New("").Funcs(template.FuncMap{"lower": strings.ToLower}).Parse(gitops.Read[string](set, "/spec/templatePatch")))
	NewWithT(t).Expect(parsed.Execute(&text, map[string]string{"app": app})).To(Succeed())
	return Object(text.String())
}

func TestApplicationSetChangesOneChild(t *testing.T) {
	g := NewWithT(t)
	shop, stop := generated(rules, foreign), generated("/metadata/name", "stop")
	first := ignore(t, owner(t, shop, applicationSet()), web(), cpu)
	g.Expect(first.Object.GetKind()).To(Equal("ApplicationSet"))
	set := apply(t, &first.Edit)
	g.Expect(renderPatch(t, set, "SH")).To(Equal(Object("{}", rules, strings.TrimSuffix(foreign, "]")+", "+first.Rule.Entry+"]", options, respect)))
	g.Expect(renderPatch(t, set, "ST").Object).To(BeEmpty())

	second := ignore(t, owner(t, stop, set), web(), tier)
	third := ignore(t, owner(t, shop, apply(t, &second.Edit)), web(), replicas, first.Rule)
	set = apply(t, &third.Edit)
	g.Expect(gitops.Items(renderPatch(t, set, "SH"), rules)).To(HaveLen(3))
	g.Expect(gitops.Items(renderPatch(t, set, "ST"), rules)).To(ConsistOf(second.Rule.Entry))
	g.Expect(renderPatch(t, set, "CO").Object).To(BeEmpty())

	edited := applicationSet("/spec/templatePatch", strconv.Quote(gitops.Read[string](set, "/spec/templatePatch")+"# mine"))
	_, err := owner(t, generated(rules, "["+first.Rule.Entry+"]"), edited).Unignore(first.Rule, nil)
	g.Expect(err).To(MatchError(ContainSubstring("by hand")))

	set = unignore(t, owner(t, shop, set), first.Rule, third.Rule)
	g.Expect(gitops.Items(renderPatch(t, set, "SH"), rules)).To(And(HaveLen(2), ContainElement(third.Rule.Entry)))
	set = unignore(t, owner(t, stop, set), second.Rule)
	g.Expect(unignore(t, owner(t, shop, set), third.Rule)).To(Equal(applicationSet()))
}

func TestRulesLeaveAnApplicationSetTogether(t *testing.T) {
	g := NewWithT(t)
	first := ignore(t, owner(t, generated(), applicationSet()), web(), cpu)
	second := ignore(t, owner(t, generated(), apply(t, &first.Edit)), web(), tier, first.Rule)
	found := owner(t, generated(), apply(t, &second.Edit))
	g.Expect(found.Behaviour.Lacks()).To(BeEmpty(), "the set has the option, and its child is yet to follow")
	edit, err := found.Unignore(second.Rule, nil, first.Rule)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(apply(t, edit)).To(Equal(applicationSet()))
}

func TestTheRulesOfTwoChildrenLeaveAnApplicationSetTogether(t *testing.T) {
	g, shop, stop := NewWithT(t), generated(), generated("/metadata/name", "stop")
	first := ignore(t, owner(t, stop, applicationSet()), web(), cpu)
	second := ignore(t, owner(t, stop, apply(t, &first.Edit)), web(), tier, first.Rule)
	third := ignore(t, owner(t, shop, apply(t, &second.Edit)), web(), replicas)
	found := owner(t, shop, apply(t, &third.Edit))

	first.Rule.Sibling = &gitops.Sibling{Name: "stop", Staying: []gitops.Rule{second.Rule}}
	edit, err := found.Unignore(third.Rule, nil, first.Rule)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(renderPatch(t, apply(t, edit), "SH").Object).To(BeEmpty())
	g.Expect(gitops.Items(renderPatch(t, apply(t, edit), "ST"), rules)).To(ConsistOf(second.Rule.Entry))

	first.Rule.Sibling, second.Rule.Sibling = &gitops.Sibling{Name: "stop"}, &gitops.Sibling{Name: "stop"}
	edit, err = found.Unignore(third.Rule, nil, first.Rule, second.Rule)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(apply(t, edit)).To(Equal(applicationSet()))
}

func TestRuleLeavesAnApplicationSetWhoseChildIsGone(t *testing.T) {
	g := NewWithT(t)
	child := owner(t, generated(), applicationSet())
	plan := ignore(t, child, web(), tier)
	set := apply(t, &plan.Edit)
	holder := func(cluster ...*unstructured.Unstructured) *gitops.Found {
		found, err := finder(cluster...).LoadHolder(t.Context(), child.Owner, plan.Rule)
		g.Expect(err).NotTo(HaveOccurred())
		return found
	}
	g.Expect(holder()).To(BeNil())
	g.Expect(unignore(t, holder(set), plan.Rule)).To(Equal(applicationSet()))

	parent := app("/metadata/name", "root", "/status/resources", "[{group: argoproj.io, kind: ApplicationSet, namespace: argocd, name: fleet, status: Synced}]")
	g.Expect(holder(set, parent).Unignore(plan.Rule, nil)).To(HaveField("Through.Owner.Name", "root"))

	edited := applicationSet("/spec/templatePatch", strconv.Quote(gitops.Read[string](set, "/spec/templatePatch")+"# mine"))
	g.Expect(holder(edited).Unignore(plan.Rule, nil)).Error().To(MatchError(ContainSubstring("by hand")))
}

func TestApplicationSetStatesTheFanOut(t *testing.T) {
	for says, pairs := range map[string][]string{
		"does not use goTemplate":                 {"/spec/goTemplate", ""},
		"already has a templatePatch":             {"/spec/templatePatch", "'spec: {}'"},
		"create-only":                             {"/spec/syncPolicy/applicationsSync", "create-only"},
		"changes to /spec/syncPolicy/syncOptions": {"/spec/ignoreApplicationDifferences", "[{jsonPointers: [/spec/syncPolicy]}]"},
		"changes to /spec/ignoreDifferences":      {"/spec/ignoreApplicationDifferences", "[{name: stop, jsonPointers: [/spec]}, {name: shop, jqPathExpressions: [.spec.ignoreDifferences]}]"},
		"its own template":                        {"/spec/generators/0/list/template/metadata/name", "x"},
		"more than text":                          {"/spec/template/metadata/name", "'{{ if .a }}b{{ end }}'"},
	} {
		_, err := owner(t, generated(), generated("/metadata/name", "stop"), applicationSet(pairs...)).Ignore(web(), []v1.FieldChange{tier}, nil)
		NewWithT(t).Expect(err).To(MatchError(And(ContainSubstring(says), ContainSubstring("all 2 Applications"))))
	}
}
