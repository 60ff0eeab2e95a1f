package gitops_test

import (
	"context"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/target"
	standin "github.com/countersign/countersign/test/standins/gitops"
)

var _ = Describe("A released field", func() {
	BeforeEach(func(ctx context.Context) { create(ctx, home, kustomization()) })

	store := func(ctx context.Context, live, released *unstructured.Unstructured) *unstructured.Unstructured {
		GinkgoHelper()
		Expect(home.Client.Patch(ctx, released, client.MergeFrom(live))).To(Succeed())
		Expect(released.GetManagedFields()).NotTo(ContainElement(HaveField("Manager", v1.FieldManager)))
		return released
	}

	DescribeTable("is Git's after a hand-over, though Flux found nothing to apply",
		func(ctx context.Context, path, value string) {
			live := reconcile(ctx, fluxWeb())
			fields := change(live, path, value)
			write(ctx, live, fields)
			live = reconcile(ctx, fluxWeb(path, value))
			Expect(target.OwnersOf(live).Managers(path)).To(ConsistOf(v1.FieldManager))

			released, err := gitops.HandOver(live, fields, &v1.GitOpsOwner{Kind: "Kustomization"})
			Expect(err).NotTo(HaveOccurred())
			live = store(ctx, live, released)
			Expect(gitops.HandOver(live, fields, nil)).To(BeNil())
			Expect(assess(ctx, live, change(live, path, `"2"`)).Conflict).To(BeEquivalentTo("True"))
			Expect(fieldpath.Lookup(reconcile(ctx, fluxWeb(path, value, "/spec/replicas", "3")).Object, path)).To(Equal(value))
			Expect(fieldpath.Lookup(reconcile(ctx, fluxWeb(path, "")).Object, path)).To(BeEmpty())
		},
		Entry("a changed label", standin.Tier, `"gold"`),
		Entry("a container's field", standin.CPU, `"1"`),
		Entry("a field whose parent the patch made", containers+"/[name=app]/resources/limits/memory", `"1Gi"`),
		Entry("a field in an atomic list", pod+"/tolerations/[key=spot]/effect", `"NoSchedule"`),
	)

	It("returns to its applier after an undo, and a default to nobody", func(ctx context.Context) {
		live := reconcile(ctx, fluxWeb())
		fields := append(change(live, standin.Tier, `"gold"`), change(live, "/spec/revisionHistoryLimit", "3")...)
		write(ctx, live, fields)
		live = write(ctx, live, []v1.FieldChange{{Path: fields[0].Path, After: fields[0].Before}, {Path: fields[1].Path, After: fields[1].Before}})

		released, err := gitops.GiveBack(live, fields)
		Expect(err).NotTo(HaveOccurred())
		owners := target.OwnersOf(store(ctx, live, released))
		Expect(owners.Managers(fields[0].Path)).To(ConsistOf("kustomize-controller"))
		Expect(owners.Managers(fields[1].Path)).To(BeEmpty())
	})
})
