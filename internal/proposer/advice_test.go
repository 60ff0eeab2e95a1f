package proposer

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestAdviceIsOnlyForWhatIsOursToMend(t *testing.T) {
	g := NewWithT(t)
	forbidden := func(cause string) error { return apierrors.NewForbidden(schema.GroupResource{}, "", errors.New(cause)) }
	noKind := func(group string) error {
		return &meta.NoKindMatchError{GroupKind: schema.GroupKind{Group: group, Kind: "Proposal"}}
	}
	unanswered := func(hook string) error {
		return apierrors.NewInternalError(errors.New("failed calling webhook " + hook))
	}

	g.Expect(Advice(forbidden(`User "u" cannot create resource "proposals" in API group "countersign.dev" in the namespace "agents"`))).
		To(Equal(`This needs the RBAC rule {apiGroups: ["countersign.dev"], resources: [proposals], verbs: [create]} in the namespace agents.`))
	g.Expect(Advice(forbidden(`User "u" cannot list resource "nodes" in API group "" at the cluster scope`))).
		To(Equal(`This needs the RBAC rule {apiGroups: [""], resources: [nodes], verbs: [list]} at the cluster scope.`))
	g.Expect(Advice(unanswered("stamp.countersign.dev"))).To(HavePrefix("Countersign's server does not answer"))
	missing := noKind("countersign.dev")
	g.Expect(WithAdvice(missing)).To(And(MatchError(missing), MatchError(ContainSubstring("\nCountersign's CRDs are missing"))))

	for _, other := range []error{forbidden("a webhook denied the request"), noKind("example.com"), unanswered("guard.example.com")} {
		g.Expect(WithAdvice(other)).To(BeIdenticalTo(other))
	}
	g.Expect(WithAdvice(nil)).To(Succeed())
}
