package gitops_test

import (
	"context"
	"slices"

	"github.com/fluxcd/pkg/ssa"
	"github.com/fluxcd/pkg/ssa/jsondiff"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/envtest"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
	standin "github.com/countersign/countersign/test/standins/gitops"
)

const (
	pod        = "/spec/template/spec"
	newLabel   = "/metadata/labels/new"
	containers = pod + "/containers"
)

// reconcile applies a manifest with Flux's own engine, under the rules of the Kustomization on the cluster.
func reconcile(ctx context.Context, manifest *unstructured.Unstructured) *unstructured.Unstructured {
	GinkgoHelper()
	options := ssa.DefaultApplyOptions()
	for _, rule := range gitops.Read[[]struct {
		Paths  []string
		Target *jsondiff.Selector
	}](read(ctx, kustomization()), "/spec/ignore") {
		options.DriftIgnoreRules = append(options.DriftIgnoreRules, jsondiff.IgnoreRule{Paths: rule.Paths, Selector: rule.Target})
	}
	engine := ssa.NewResourceManager(home.Client, nil, ssa.Owner{Field: "kustomize-controller", Group: "kustomize.toolkit.fluxcd.io"})
	_, err := engine.ApplyAll(ctx, []*unstructured.Unstructured{manifest.DeepCopy()}, options)
	Expect(err).NotTo(HaveOccurred())
	return read(ctx, manifest)
}

func assess(ctx context.Context, live *unstructured.Unstructured, fields []v1.FieldChange) v1.Ownership {
	GinkgoHelper()
	ownership, err := finderOn(direct(home.Config)).Assess(ctx, live, fields)
	Expect(err).NotTo(HaveOccurred())
	return ownership
}

func planRule(ctx context.Context, live *unstructured.Unstructured, fields []v1.FieldChange) (*gitops.Ignore, error) {
	GinkgoHelper()
	found, err := finderOn(direct(home.Config)).Find(ctx, live)
	Expect(err).NotTo(HaveOccurred())
	return found.Ignore(live, fields, nil)
}

// predicts checks the verdict, before and after our write, against what the engine then does.
func predicts(ctx context.Context, manifest *unstructured.Unstructured, path, value string, reverted bool) {
	GinkgoHelper()
	live := reconcile(ctx, manifest)
	fields := change(live, path, value)
	verdict := map[bool]string{true: "True", false: "False"}[reverted]
	Expect(assess(ctx, live, fields)).To(HaveField("Conflict", BeEquivalentTo(verdict)))
	after := assess(ctx, write(ctx, live, fields), fields)
	Expect(after.Conflict).To(BeEquivalentTo(verdict), after.Message)
	left := map[bool]string{true: fields[0].Before, false: value}[reverted]
	Expect(fieldpath.Lookup(reconcile(ctx, manifest).Object, path)).To(Equal(left))
}

var _ = Describe("Under Flux's apply engine", func() {
	BeforeEach(func(ctx context.Context) {
		create(ctx, home, kustomization("/status/inventory/entries", "[{id: "+namespace+"_web_apps_Deployment}, {id: "+namespace+"_batch_example.com_Pool}]"))
	})

	DescribeTable("the verdict is what happens to",
		func(ctx context.Context, path, value string, reverted bool) {
			predicts(ctx, fluxWeb(), path, value, reverted)
		},
		Entry("a declared field", "/spec/replicas", "5", true),
		Entry("a deleted field", standin.Tier, "", true),
		Entry("a container's field", standin.CPU, `"1"`, true),
		Entry("a new field in an atomic list", pod+"/tolerations/[key=spot]/effect", `"NoSchedule"`, true),
		Entry("a new label", newLabel, `"x"`, false),
		Entry("a new field of a container", containers+"/[name=app]/resources/limits/cpu", `"1"`, false),
		Entry("a default", "/spec/revisionHistoryLimit", "3", false),
		Entry("a default under a parent that Git declares empty", "/spec/strategy/rollingUpdate/maxSurge", "2", false),
	)

	It("knows that a new key in an atomic map goes", func(ctx context.Context) {
		live := reconcile(ctx, fluxWeb())
		fields := change(live, pod+"/nodeSelector/zone", `"a"`)
		Expect(assess(ctx, live, fields).Conflict).To(BeEquivalentTo("True"))
		Expect(assess(ctx, write(ctx, live, fields), fields).Conflict).To(BeEquivalentTo("Unknown"))
		Expect(fieldpath.Lookup(reconcile(ctx, fluxWeb()).Object, fields[0].Path)).To(BeEmpty())
	})

	Context("for a custom resource", Ordered, func() {
		pool := func() *unstructured.Unstructured {
			return local("{apiVersion: example.com/v1, kind: Pool, metadata: {name: batch}, spec: {limits: {cpu: 1}, sizes: [{name: a, max: 1}]}}", standin.FluxName, "shop", standin.FluxNamespace, namespace)
		}
		BeforeAll(func() {
			crd := &apiextensionsv1.CustomResourceDefinition{}
			Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(standin.Object(`{metadata: {name: pools.example.com}, spec: {group: example.com, scope: Namespaced,
names: {kind: Pool, plural: pools}, versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`).Object, crd)).To(Succeed())
			Expect(envtest.InstallCRDs(home.Config, envtest.CRDInstallOptions{CRDs: []*apiextensionsv1.CustomResourceDefinition{crd}, MaxTime: home.CRDInstallOptions.MaxTime})).To(HaveLen(1))
		})
		DescribeTable("the verdict is what happens to",
			func(ctx context.Context, path string, reverted bool) { predicts(ctx, pool(), path, "7", reverted) },
			Entry("a declared field", "/spec/limits/cpu", true),
			Entry("a new field", "/spec/limits/memory", false),
			Entry("a field in a list", "/spec/sizes/[name=a]/max", true),
			Entry("a new field in a list", "/spec/sizes/[name=a]/min", true),
		)

		It("lets Git change one item while a rule covers another, unlike Argo CD", func(ctx context.Context) {
			const first, second = "/spec/sizes/0/max", "/spec/sizes/1/max"
			manifest := pool()
			Expect(fieldpath.Set(manifest.Object, "/spec/sizes", `[{"name":"a","max":1},{"name":"b","max":2}]`)).To(Succeed())
			write(ctx, kustomization(), []v1.FieldChange{{Path: "/spec/ignore", After: `[{"paths":["` + first + `"]}]`}})
			write(ctx, reconcile(ctx, manifest), []v1.FieldChange{{Path: first, After: "7"}})
			Expect(fieldpath.Set(manifest.Object, second, "3")).To(Succeed())
			live := reconcile(ctx, manifest).Object
			Expect([]string{fieldpath.Lookup(live, first), fieldpath.Lookup(live, second)}).To(Equal([]string{"7", "3"}))
		})
	})

	It("keeps the patch under our rule while an unrelated commit lands, and loses it with the rule", func(ctx context.Context) {
		live := reconcile(ctx, fluxWeb())
		fields := change(live, standin.Tier, `"gold"`)
		plan, err := planRule(ctx, live, fields)
		Expect(err).NotTo(HaveOccurred())
		write(ctx, plan.Object, plan.Fields)
		write(ctx, live, fields)

		live = reconcile(ctx, fluxWeb("/spec/replicas", "3"))
		Expect(fieldpath.Lookup(live.Object, standin.Tier)).To(Equal(`"gold"`))
		Expect(fieldpath.Lookup(live.Object, "/spec/replicas")).To(Equal("3"))
		Expect(assess(ctx, live, fields)).To(And(HaveField("Conflict", BeEquivalentTo("False")), HaveField("Message", ContainSubstring("rule covers"))))

		found, err := finderOn(direct(home.Config)).Load(ctx, *assess(ctx, live, nil).Owner)
		Expect(err).NotTo(HaveOccurred())
		removal, err := found.Unignore(plan.Rule, nil)
		Expect(err).NotTo(HaveOccurred())
		Expect(write(ctx, removal.Object, removal.Fields).Object["spec"]).To(Equal(kustomization().Object["spec"]))
		Expect(fieldpath.Lookup(reconcile(ctx, fluxWeb()).Object, standin.Tier)).To(Equal(`"bronze"`))
	})

	It("knows after a repair that Git has come to declare an added field, and offers a rule for it", func(ctx context.Context) {
		live := reconcile(ctx, fluxWeb())
		undo := change(live, newLabel, `"gold"`)
		write(ctx, live, undo)
		repair := func(live *unstructured.Unstructured) *unstructured.Unstructured {
			fields := change(live, newLabel, `"gold"`)
			undo = patch.Remember(undo, fields, live.Object)
			return write(ctx, live, fields)
		}
		Expect(home.Client.Patch(ctx, live, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":{"new":"tin"}}}`)), client.FieldOwner("kubectl-edit"))).To(Succeed())
		Expect(assess(ctx, repair(live), undo).Conflict).To(BeEquivalentTo("False"))

		live = reconcile(ctx, fluxWeb(newLabel, "silver"))
		Expect(planRule(ctx, live, undo)).To(HaveField("Rule.Paths", ConsistOf(newLabel)))
		live = repair(repair(live))
		Expect(undo).To(ConsistOf(And(HaveField("Before", ""), HaveField("Rivals", []string{"kubectl-edit", "kustomize-controller"}))))
		Expect(assess(ctx, live, undo).Conflict).To(BeEquivalentTo("True"))
		Expect(planRule(ctx, live, undo)).To(HaveField("Rule.Paths", ConsistOf(newLabel)))
	})

	It("offers no rule for a new key in an atomic map, which the manifest lacks", func(ctx context.Context) {
		live := reconcile(ctx, fluxWeb())
		fields := change(live, pod+"/nodeSelector/zone", `"a"`)
		Expect(planRule(ctx, live, fields)).Error().To(MatchError(ContainSubstring("The patch adds")))
		Expect(planRule(ctx, write(ctx, live, fields), fields)).Error().To(MatchError(ContainSubstring("The patch adds")))
	})

	It("does not guess about a field that kubectl took over", func(ctx context.Context) {
		live := reconcile(ctx, fluxWeb())
		Expect(home.Client.Patch(ctx, live, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"replicas":3}}`)), client.FieldOwner("kubectl-edit"))).To(Succeed())
		Expect(assess(ctx, live, change(live, "/spec/replicas", "5")).Conflict).To(BeEquivalentTo("Unknown"))
	})

	It("offers no rule by index, which moves the value when Git reorders the list", func(ctx context.Context) {
		live := reconcile(ctx, fluxWeb())
		fields := change(live, standin.CPU, `"1"`)
		Expect(planRule(ctx, live, fields)).Error().To(MatchError(ContainSubstring("by index")))

		write(ctx, kustomization(), []v1.FieldChange{{Path: "/spec/ignore", After: `[{"paths":["` + containers + `/0/resources/requests/cpu"]}]`}})
		write(ctx, live, fields)
		reordered := gitops.Read[[]any](fluxWeb(), containers)
		slices.Reverse(reordered)
		live = reconcile(ctx, fluxWeb(containers, gitops.Canonical(reordered)))
		Expect(fieldpath.Lookup(live.Object, containers+"/[name=proxy]/resources/requests/cpu")).To(Equal(`"1"`))
	})

	It("offers no rule for a deleted label, which comes back empty", func(ctx context.Context) {
		live := reconcile(ctx, fluxWeb())
		fields := change(live, standin.Tier, "")
		Expect(planRule(ctx, live, fields)).Error().To(MatchError(ContainSubstring("empty value")))

		write(ctx, kustomization(), []v1.FieldChange{{Path: "/spec/ignore", After: `[{"paths":["` + standin.Tier + `"]}]`}})
		Expect(assess(ctx, write(ctx, live, fields), fields).Conflict).To(BeEquivalentTo("True"))
		Expect(fieldpath.Lookup(reconcile(ctx, fluxWeb("/spec/replicas", "3")).Object, standin.Tier)).To(Equal(`""`))
	})

	DescribeTable("a label that Git adopts and later deletes",
		func(ctx context.Context, release bool, left string) {
			live := reconcile(ctx, fluxWeb())
			fields := change(live, newLabel, `"x"`)
			write(ctx, live, fields)
			live = reconcile(ctx, fluxWeb(newLabel, "x", "/spec/replicas", "3"))
			Expect(assess(ctx, live, fields).Message).To(ContainSubstring("already declares this value"))
			if release {
				released, err := target.Release(live, []string{newLabel})
				Expect(err).NotTo(HaveOccurred())
				Expect(home.Client.Patch(ctx, released, client.MergeFrom(live))).To(Succeed())
			}
			Expect(fieldpath.Lookup(reconcile(ctx, fluxWeb()).Object, newLabel)).To(Equal(left))
		},
		Entry("stays while we co-own it", false, `"x"`),
		Entry("goes once we release it", true, ""),
	)
})

var _ = Describe("Under Argo CD", func() {
	BeforeEach(func(ctx context.Context) { create(ctx, home, application()) })

	appliers := map[string]func(context.Context) *unstructured.Unstructured{
		"client-side": func(ctx context.Context) *unstructured.Unstructured {
			obj := argoWeb()
			Expect(fieldpath.Set(obj.Object, fieldpath.Join("metadata", "annotations", corev1.LastAppliedConfigAnnotation), gitops.Canonical(gitops.Canonical(obj.Object)))).To(Succeed())
			return create(ctx, home, obj, client.FieldOwner("argocd-controller"))
		},
		"server-side": func(ctx context.Context) *unstructured.Unstructured {
			Expect(home.Client.Apply(ctx, client.ApplyConfigurationFromUnstructured(argoWeb()), client.FieldOwner("argocd-controller"))).To(Succeed())
			return read(ctx, argoWeb())
		},
		"traceless": func(ctx context.Context) *unstructured.Unstructured { return create(ctx, home, argoWeb()) },
	}

	DescribeTable("the verdict holds before and after our write",
		func(ctx context.Context, applier, path, value, verdict string) {
			live := appliers[applier](ctx)
			fields := change(live, path, value)
			Expect(assess(ctx, live, fields).Conflict).To(BeEquivalentTo(verdict))
			Expect(assess(ctx, write(ctx, live, fields), fields).Conflict).To(BeEquivalentTo(verdict))
		},
		Entry(nil, "client-side", standin.CPU, `"1"`, "True"),
		Entry(nil, "client-side", standin.Tier, "", "True"),
		Entry(nil, "client-side", pod+"/tolerations/[key=spot]/effect", `"NoSchedule"`, "True"),
		Entry(nil, "client-side", newLabel, `"x"`, "False"),
		Entry(nil, "client-side", "/spec/revisionHistoryLimit", "3", "False"),
		Entry(nil, "server-side", standin.CPU, `"1"`, "True"),
		Entry(nil, "server-side", standin.Tier, "", "True"),
		Entry(nil, "server-side", newLabel, `"x"`, "False"),
		Entry(nil, "traceless", "/spec/revisionHistoryLimit", "3", "True"),
		Entry(nil, "traceless", newLabel, `"x"`, "False"),
	)

	It("does not guess about a field that an earlier patch took over", func(ctx context.Context) {
		live := appliers["server-side"](ctx)
		live = write(ctx, live, change(live, "/spec/replicas", "5"))
		Expect(assess(ctx, live, change(live, "/spec/replicas", "6")).Conflict).To(BeEquivalentTo("Unknown"))
	})

	It("sees no conflict in a Pod's resize", func(ctx context.Context) {
		write(ctx, application(), []v1.FieldChange{{Path: "/status/resources", After: `[{"kind":"Pod","name":"web","namespace":"` + namespace + `"}]`}})
		live := local("{apiVersion: v1, kind: Pod, metadata: {name: web}, spec: {containers: [{name: app, image: a, resources: {requests: {cpu: 1m}}}]}}")
		Expect(assess(ctx, live, change(live, "/spec/containers/[name=app]/resources/requests/cpu", `"1"`)).Reason).To(Equal(gitops.ReasonNoConflict))
		Expect(assess(ctx, live, change(live, "/spec/containers/[name=app]/image", `"b"`)).Reason).To(Equal(gitops.ReasonWillRevert))
	})
})
