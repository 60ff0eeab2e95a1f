package model

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/config"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/audit"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/test/cluster"
)

// frozen is the annotation under which admission refuses to change a Deployment's replicas.
const frozen = "frozen"

// world is what all stories share.
type world struct {
	api *cluster.Cluster
	// manager is never started.
	manager ctrl.Manager
	grants  approvals.Grants
	log     *audit.Log
}

func newWorld(t *testing.T) *world {
	g, ctx := NewWithT(t), t.Context()
	ctrl.SetLogger(logr.Discard())
	api, err := cluster.Start()
	g.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { g.Expect(api.Stop()).To(Succeed()) })
	name, people := metav1.ObjectMeta{Name: "countersign"}, []v1alpha1.Subject{{Kind: "User", Name: approver.Username}}
	g.Expect(errors.Join(
		api.Client.Create(ctx, &corev1.Namespace{ObjectMeta: name}),
		api.Client.Create(ctx, &v1alpha1.ApprovalPolicy{ObjectMeta: name, Spec: v1alpha1.ApprovalPolicySpec{
			Proposers: []v1alpha1.Subject{{Kind: "User", Name: "agent"}}, Approvers: people, BreakGlass: people,
			Targets: []v1alpha1.PolicyTarget{{Group: "apps", Kind: "Deployment"}},
		}}),
		api.Client.Create(ctx, &admissionv1.ValidatingAdmissionPolicy{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicySpec{
			MatchConstraints: &admissionv1.MatchResources{ResourceRules: []admissionv1.NamedRuleWithOperations{{RuleWithOperations: admissionv1.RuleWithOperations{
				Operations: []admissionv1.OperationType{admissionv1.Update},
				Rule:       admissionv1.Rule{APIGroups: []string{"apps"}, APIVersions: []string{"v1"}, Resources: []string{"deployments"}},
			}}}},
			Validations: []admissionv1.Validation{{
				Expression: "!object.metadata.?annotations.?" + frozen + ".hasValue() || object.spec.replicas == oldObject.spec.replicas", Message: "Replicas are frozen.",
			}},
		}}),
		api.Client.Create(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: name, Spec: admissionv1.ValidatingAdmissionPolicyBindingSpec{
			PolicyName: name.Name, ValidationActions: []admissionv1.ValidationAction{admissionv1.Deny},
		}}),
	)).To(Succeed())
	ring, err := keys.Load(ctx, api.Client, name.Name)
	g.Expect(err).NotTo(HaveOccurred())
	w := &world{
		api: api, grants: approvals.Grants{Keys: ring}, log: audit.NewLog(api.Client, ring, "test"),
	}
	w.manager, err = ctrl.NewManager(api.Config, ctrl.Options{
		Scheme: api.Scheme, Metrics: metricsserver.Options{BindAddress: "0"}, Controller: config.Controller{SkipNameValidation: new(true)},
	})
	g.Expect(err).NotTo(HaveOccurred())

	// The API server takes a moment to enforce a new policy.
	r, err := w.newRun(ctx, 0)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(r.act(step{do: refuse}, nil)).To(Succeed())
	replicas := 1
	g.Eventually(func() error {
		replicas++
		return r.merge(r.target(nil), map[string]any{"spec": map[string]any{"replicas": replicas}})
	}, time.Minute, 50*time.Millisecond).Should(MatchError(ContainSubstring("Replicas are frozen.")))
	return w
}

// departure is where the product and the model part.
type departure struct {
	// story ends with the step after which they differ.
	story story
	err   error
	// states describes the patches then.
	states string
}

func (d *departure) String() string { return fmt.Sprintf("%s%v\n%s", d.story, d.err, d.states) }

// kind is the words before the first colon, such as "wrong value".
func (d *departure) kind() string {
	kind, _, _ := strings.Cut(d.err.Error(), ":")
	return kind
}

// tell plays a story on the product and on the model. It returns what the story reached, or their first departure.
func (w *world) tell(ctx context.Context, s story, seed uint64) (map[string]int, *departure) {
	states, err := s.foresee()
	if err != nil {
		return nil, &departure{story: s, err: err}
	}
	r, err := w.newRun(ctx, seed)
	if err != nil {
		return nil, &departure{err: err}
	}
	for i, step := range s {
		r.step = i
		if err = r.play(step, states[i]); err == nil {
			err = r.check(states[i], states[i+1])
		}
		if err != nil {
			return nil, &departure{story: s[:i+1], err: err, states: r.describe(states[i+1])}
		}
	}
	for name, count := range states[len(s)].reached {
		r.seen[name] += count
	}
	return r.seen, nil
}

func (r *run) describe(m *model) string {
	var text strings.Builder
	for _, p := range m.patches {
		if stored, err := r.patch(p.name); err == nil {
			fmt.Fprintf(&text, "%s is %s: %s\n", p.name, stateOf(stored), stored.Status.Reason)
			fmt.Fprintf(&text, "    undo: %s\n", encode(stored.Status.Undo))
		}
	}
	for name, last := range r.passes {
		if last.err != nil {
			fmt.Fprintf(&text, "The last pass of %s failed: %v\n", name, last.err)
		}
	}
	return text.String()
}

// shrink leaves out each step that the same kind of departure does not need.
func (w *world) shrink(ctx context.Context, d *departure, seed uint64) *departure {
	for i := len(d.story) - 2; i >= 0; i-- {
		shorter := slices.Delete(slices.Clone(d.story), i, i+1)
		if _, err := shorter.foresee(); err != nil {
			continue
		}
		if _, again := w.tell(ctx, shorter, seed); again != nil && again.kind() == d.kind() {
			d, i = again, min(i, len(again.story)-1)
		}
	}
	return d
}
