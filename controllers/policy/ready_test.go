package policy

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

func sound() *v1alpha1.ApprovalPolicy {
	return &v1alpha1.ApprovalPolicy{Spec: v1alpha1.ApprovalPolicySpec{
		Proposers: []v1alpha1.Subject{{Kind: "User", Name: "agent"}},
		Targets:   []v1alpha1.PolicyTarget{{Kind: "ConfigMap"}},
		Approvers: []v1alpha1.Subject{{Kind: "Group", Name: "sre"}},
		Slack:     &v1alpha1.SlackRoute{Channel: "C0123456"},
	}}
}

func TestReadySaysWhatIsWrongWithAPolicy(t *testing.T) {
	g, server := NewWithT(t), &Reconciler{Slack: true}
	for cause, spoil := range map[string]func(*v1alpha1.ApprovalPolicySpec){
		"spec.slack.channel must be a channel's id": func(s *v1alpha1.ApprovalPolicySpec) { s.Slack.Channel = "#approvals" },
		"names 0 people": func(s *v1alpha1.ApprovalPolicySpec) { s.Approvers = nil },
		"without --github-client-id": func(s *v1alpha1.ApprovalPolicySpec) {
			s.GitHub = &v1alpha1.GitHubRoute{Repository: "example/approvals"}
		},
		`timeZone "Berlin"`: func(s *v1alpha1.ApprovalPolicySpec) {
			s.Windows = []v1alpha1.Window{{Kind: "deny", Schedule: "0 0 * * *", Duration: "1h", TimeZone: "Berlin"}}
		},
	} {
		policy := sound()
		spoil(&policy.Spec)
		g.Expect(server.judge(policy, nil)).To(And(
			HaveField("Status", metav1.ConditionFalse), HaveField("Reason", approvals.ReasonPolicyInvalid), HaveField("Message", ContainSubstring(cause))))
	}
	g.Expect((&Reconciler{}).judge(sound(), nil).Message).To(Equal("spec.slack is set, but the server runs without Slack settings."))
}

func TestAnUnknownKindLeavesAPolicyInForce(t *testing.T) {
	g, server := NewWithT(t), &Reconciler{Slack: true}
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, Reason: "Valid", Message: "The policy is in force."}
	g.Expect(server.judge(sound(), nil)).To(Equal(ready))
	ready.Reason, ready.Message = "UnknownKind", "The policy is in force, but spec.targets[0] matches nothing."
	g.Expect(server.judge(sound(), []string{"spec.targets[0] matches nothing"})).To(Equal(ready))
}
