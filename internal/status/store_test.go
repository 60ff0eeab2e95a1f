package status

import (
	"errors"
	"testing"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/test/cluster"
)

func TestSlowAfterAnotherWriter(t *testing.T) {
	log.SetLogger(logr.Discard())
	api, err := cluster.Start()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { NewWithT(t).Expect(api.Stop()).To(Succeed()) })
	ctx, c := t.Context(), api.Client

	create := func(g Gomega, name string) v1alpha1.Patch {
		p := &v1alpha1.ObjectPatch{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: name}}
		p.GetSpec().TargetRef = v1alpha1.TargetRef{APIVersion: "v1", Kind: "ConfigMap", Name: "settings"}
		p.GetSpec().Patch = &runtime.RawExtension{Raw: []byte(`{"data":{"size":"large"}}`)}
		g.Expect(c.Create(ctx, p)).To(Succeed())
		return p
	}
	// outdated returns a patch as it was before another writer replaced its reason with a cycle.
	outdated := func(g Gomega, name string) v1alpha1.Patch {
		read := create(g, name)
		read.GetStatus().Reason = "Removed meanwhile."
		g.Expect(Store(ctx, c, read)).To(Succeed())
		theirs := read.DeepCopyObject().(v1alpha1.Patch)
		*theirs.GetStatus() = v1alpha1.PatchStatus{Cycle: 2}
		g.Expect(Store(ctx, c, theirs)).To(Succeed())
		return read
	}
	verify := func(p v1alpha1.Patch) error {
		p.GetStatus().Verified = true
		return nil
	}

	t.Run("Store fails", func(t *testing.T) {
		g := NewWithT(t)
		g.Expect(Store(ctx, c, outdated(g, "store"))).To(MatchError(apierrors.IsConflict, "a conflict"))
	})
	t.Run("Update changes their version, and leaves what was read alone", func(t *testing.T) {
		g := NewWithT(t)
		read := outdated(g, "update")
		g.Expect(Update(ctx, c, read, Brief, verify)).To(HaveField("Status", v1alpha1.PatchStatus{Headline: "Waiting for approval", Cycle: 2, Verified: true}))
		g.Expect(read.GetStatus().Verified).To(BeFalse())
	})
	t.Run("a change can decline their version", func(t *testing.T) {
		g, overtaken := NewWithT(t), errors.New("overtaken")
		for name, answer := range map[string]error{"overtaken": overtaken, "unchanged": ErrUnchanged} {
			newest, err := Update(ctx, c, outdated(g, name), Brief, func(p v1alpha1.Patch) error {
				if p.GetStatus().Verified = true; p.GetStatus().Cycle == 2 {
					return answer
				}
				return nil
			})
			g.Expect(err == nil).To(Equal(name == "unchanged"))
			g.Expect(errors.Is(err, overtaken)).To(Equal(name == "overtaken"))
			g.Expect(newest).To(HaveField("Status", v1alpha1.PatchStatus{Headline: "Waiting for approval", Cycle: 2}))
			g.Expect(reread(ctx, c, newest)).To(Equal(newest))
		}
	})
	t.Run("a namesake is not written", func(t *testing.T) {
		g := NewWithT(t)
		read := create(g, "namesake")
		g.Expect(c.Delete(ctx, read)).To(Succeed())
		namesake := create(g, "namesake")
		_, err := Update(ctx, c, read, Brief, verify)
		g.Expect(err).To(And(MatchError(ErrReplaced), MatchError(apierrors.IsNotFound, "gone")))
		g.Expect(reread(ctx, c, namesake)).To(HaveField("Status", BeZero()))
	})
}
