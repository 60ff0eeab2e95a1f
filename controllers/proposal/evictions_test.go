package proposal

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

func TestAnEvictionsPreviewSaysWhatIsLost(t *testing.T) {
	g := NewWithT(t)
	pod := &corev1.Pod{}
	g.Expect(evictionWarnings(pod)).To(ConsistOf("It is on no Node yet. No controller owns it, so nothing replaces it."))

	pod.OwnerReferences = []metav1.OwnerReference{{Kind: "DaemonSet", Name: "logs", Controller: new(true)}}
	pod.Spec = corev1.PodSpec{NodeName: "node-7", Volumes: []corev1.Volume{{VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}}
	g.Expect(evictionWarnings(pod)).To(ConsistOf(HavePrefix("It runs on Node node-7. DaemonSet logs starts it again"), ContainSubstring("emptyDir")))
}

func (w *world) pod(t *testing.T) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: "default", GenerateName: "web-"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "app", Image: "web"}}},
	}
	NewWithT(t).Expect(w.api.Client.Create(t.Context(), pod)).To(Succeed())
	return pod
}

// A kill may cost the knowledge that the eviction was Countersign's, but never the eviction, and never ends in "not applied".
func (w *world) crashWhileEvicting(t *testing.T) {
	play := func(t *testing.T, f *fuse) (*v1alpha1.Proposal, []string) {
		g, ctx, pod := NewWithT(t), t.Context(), w.pod(t)
		p, _ := w.propose(ctx, g, false, func(spec *v1alpha1.ProposalSpec) {
			spec.Patches, spec.Evictions = nil, []v1alpha1.Eviction{{Namespace: pod.Namespace, Name: pod.Name}}
		})
		key := client.ObjectKeyFromObject(p)
		reconcile := w.passes(t, key, f)
		for pass := 0; p.Status.FinishedAt == nil; pass++ {
			g.Expect(pass).To(BeNumerically("<", 10), "it is stuck in %+v", p.Status)
			g.Expect(reconcile()).To(Succeed())
			p = &v1alpha1.Proposal{}
			if g.Expect(w.api.Client.Get(ctx, key, p)).To(Succeed()); standing.Open(p) {
				w.approve(ctx, g, p)
			}
		}
		g.Expect(p.Status.Phase).To(Equal(v1alpha1.PhaseApplied), standing.Ready(p.Status.Conditions).Message)
		g.Expect(w.api.Client.Get(ctx, client.ObjectKeyFromObject(pod), pod)).To(MatchError(apierrors.IsNotFound, "IsNotFound"))
		return p, w.history(ctx, g, p)
	}
	intact := &fuse{}
	p, _ := play(t, intact)
	NewWithT(t).Expect(p.Status.Headline).To(Equal("Evicted"))
	for write := range intact.writes.Load() {
		for _, sent := range []bool{false, true} {
			t.Run(fmt.Sprintf("write %d, sent: %t", write+1, sent), func(t *testing.T) {
				p, history := play(t, &fuse{at: write + 1, sent: sent})
				NewWithT(t).Expect(history).To(ContainElements("write ", "write "+string(p.Status.Evictions[0])))
			})
		}
	}
}

func (w *world) evictANamesake(t *testing.T) {
	g, pod := NewWithT(t), w.pod(t)
	pod.Status.Phase = corev1.PodRunning // For a pending one, the API server tries again for ten seconds before it says so.
	g.Expect(w.api.Client.Status().Update(t.Context(), pod)).To(Succeed())
	change := v1alpha1.ChangePreview{Target: v1alpha1.Eviction{Namespace: pod.Namespace, Name: pod.Name}.Target(), PinnedUID: "an-earlier-pod"}
	g.Expect(evict(t.Context(), w.api.Client, change)).To(MatchError(apierrors.IsConflict, "IsConflict"))
	g.Expect(w.api.Client.Get(t.Context(), client.ObjectKeyFromObject(pod), pod)).To(Succeed())
}
