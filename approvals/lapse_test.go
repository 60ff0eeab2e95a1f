package approvals

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

func TestAnApprovalLapsesByTheShorterOfItsOwnTimeAndTodays(t *testing.T) {
	g, given := NewWithT(t), time.Date(2026, time.March, 2, 12, 0, 0, 0, time.UTC)
	grant := &v1alpha1.Grant{IssuedAt: metav1.NewMicroTime(given), Deadline: new(metav1.NewTime(given.Add(24 * time.Hour)))}
	for today, lasts := range map[v1alpha1.Duration]time.Duration{"1h": time.Hour, "24h": 24 * time.Hour, "48h": 24 * time.Hour} {
		coverage := &Coverage{policies: []v1alpha1.ApprovalPolicy{{Spec: v1alpha1.ApprovalPolicySpec{ExpiresAfter: today}}}}
		g.Expect(coverage.Lapsed(grant, given.Add(lasts-time.Second))).To(Succeed(), string(today))
		g.Expect(reasonOf(coverage.Lapsed(grant, given.Add(lasts)))).To(Equal(ReasonExpired), string(today))
		g.Expect(coverage.Lapsed(&v1alpha1.Grant{IssuedAt: grant.IssuedAt}, given.AddDate(1, 0, 0))).To(Succeed(), "a trusted author's has no deadline")
	}
}
