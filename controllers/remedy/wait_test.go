package remedy

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clocktesting "k8s.io/utils/clock/testing"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/gitops"
)

type windowless struct{ gitops.Behaviour }

func (windowless) Hold(time.Time) (time.Time, string) { return time.Time{}, "" }

func TestPatienceRunsFromTheEndOfAWait(t *testing.T) {
	for _, pause := range []string{"2999-01-01", "unreadable"} {
		g := NewWithT(t)
		clock := clocktesting.NewFakeClock(time.Date(2030, time.March, 1, 21, 30, 0, 0, time.UTC))
		p := &pass{Reconciler: &Reconciler{Clock: clock}, order: &v1.Order{Time: metav1.NewTime(clock.Now())}}
		s := &situation{patch: &v1.ObjectPatch{}, live: &unstructured.Unstructured{}, coverage: &approvals.Coverage{}, found: &gitops.Found{Behaviour: windowless{}}}
		remedy := &v1.Remedy{}

		s.live.SetAnnotations(map[string]string{v1.AnnotationPauseUntil: pause})
		clock.Step(2 * patience)
		g.Expect(p.mustWait(s, remedy)).To(BeTrue())
		g.Expect(p.outOfPatience(remedy)).To(BeFalse(), pause)

		s.live.SetAnnotations(nil)
		g.Expect(p.mustWait(s, remedy)).To(BeFalse())
		clock.Step(patience)
		g.Expect(p.outOfPatience(remedy)).To(BeFalse(), pause)
		clock.Step(time.Minute)
		g.Expect(p.outOfPatience(remedy)).To(BeTrue(), pause)
	}
}
