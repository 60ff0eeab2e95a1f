package policytest

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
)

// world answers the gate's reads from a suite's files.
type world struct {
	policies []v1alpha1.ApprovalPolicy
	// objects are by target.Key.
	objects map[string]map[string]any
}

func worldOf(policies []v1alpha1.ApprovalPolicy, objects []runtime.RawExtension) (*world, error) {
	w := &world{policies: policies, objects: map[string]map[string]any{}}
	for _, raw := range objects {
		object, err := approvals.Manifest(raw)
		if err != nil {
			return nil, fmt.Errorf("an entry of objects is no manifest: %w", err)
		}
		ref := approvals.RefOf(object)
		if ref == namespace(ref.Name) {
			if err := unstructured.SetNestedField(object.Object, ref.Name, "metadata", "labels", corev1.LabelMetadataName); err != nil {
				return nil, fmt.Errorf("%s: %w", ref, err)
			}
		}
		// A label such as "tier: 1" would make all of them read as absent.
		if _, _, err := unstructured.NestedStringMap(object.Object, "metadata", "labels"); err != nil {
			return nil, fmt.Errorf("%s: a label's value must be text, so put it in quotes: %w", ref, err)
		}
		w.objects[target.Key(ref)] = object.Object
	}
	return w, nil
}

func namespace(name string) v1alpha1.ObjectRef {
	return v1alpha1.ObjectRef{APIVersion: "v1", Kind: "Namespace", Name: name}
}

func (w *world) Get(_ context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	object := into.(*unstructured.Unstructured)
	ref := v1alpha1.ObjectRef{APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Namespace: key.Namespace, Name: key.Name}
	if object.Object = w.objects[target.Key(ref)]; object.Object == nil {
		return apierrors.NewNotFound(schema.GroupResource{Resource: ref.Kind}, key.Name)
	}
	return nil
}

// List leaves all but the policies empty.
func (w *world) List(_ context.Context, into client.ObjectList, _ ...client.ListOption) error {
	if list, ok := into.(*v1alpha1.ApprovalPolicyList); ok {
		list.Items = slices.Clone(w.policies)
	}
	return nil
}

// judge takes the steps of a preview, with the patches' own results in place of dry runs. A *Refusal comes with the verdict that it explains.
func (w *world) judge(ctx context.Context, spec *v1alpha1.ProposalSpec) (Verdict, error) {
	policies, no := approvals.Policies{Reader: w}, Verdict{Outcome: refused}
	for i := range spec.Patches {
		if faults := patch.Validate(&spec.Patches[i].PatchSpec, field.NewPath("proposal", "patches").Index(i)); len(faults) > 0 {
			return no, faults.ToAggregate()
		}
	}
	declared, err := approvals.Declared(spec)
	if err == nil {
		err = policies.Screen(ctx, spec.Proposer, declared...)
	}
	if err != nil {
		return no, err
	}
	c := approvals.Candidate{Spec: spec}
	if err := w.draw(ctx, policies, &c, declared); err != nil {
		return no, err
	}
	if c.Coverage, err = policies.Cover(ctx, spec.Proposer, approvals.Previewed(c.Preview)...); err != nil {
		return no, err
	}
	if err := c.Coverage.CheckRules(ctx, c.Effects...); err != nil {
		return no, err
	}
	verdict := Verdict{Outcome: needsApproval, Channels: c.Coverage.SlackChannels()}
	for _, policy := range c.Coverage.Policies() {
		verdict.Policies = append(verdict.Policies, policy.Name)
	}
	for _, approver := range c.Coverage.Approvers() {
		verdict.Approvers = append(verdict.Approvers, approver.Name)
	}
	if c.Coverage.GitOnly() != "" {
		verdict.Outcome = gitOnly
	} else if c.Coverage.OffersAutoApproval() {
		if err = c.Check(ctx); err == nil {
			err = c.CheckSize()
		}
		if err == nil {
			verdict.Outcome = autoApproved
		}
	}
	return verdict, err
}

// draw gives the candidate its preview and effects.
func (w *world) draw(ctx context.Context, policies approvals.Policies, c *approvals.Candidate, declared []approvals.Change) error {
	last := map[string]map[string]any{}
	for i, change := range declared {
		key, effect := target.Key(change.Target), approvals.Effect{}
		live := w.objects[key]
		preview := v1alpha1.ChangePreview{Verb: change.Verb, Target: change.Target, Fields: change.Fields, TargetMissing: live == nil}
		if effect.Before = last[key]; effect.Before == nil {
			effect.Before = live
		}
		home := target.Key(namespace(change.Target.Namespace))
		switch {
		case change.Target.Namespace != "" && w.objects[home] == nil && last[home] == nil:
			return fmt.Errorf("add Namespace %s to objects, with its labels", change.Target.Namespace)
		case change.Verb == v1alpha1.VerbCreate && live != nil:
			return fmt.Errorf("%s is among the objects, so it cannot be created", change.Target)
		case change.Verb == v1alpha1.VerbCreate:
			object, err := approvals.Manifest(c.Spec.Objects[i])
			if err != nil {
				return err
			}
			effect.After = object.Object
		case effect.Before == nil:
			return fmt.Errorf("add %s to objects, as it is before the change", change.Target)
		case change.Verb == v1alpha1.VerbEvict:
			effect.After = effect.Before
		default:
			patched, err := patch.ApplyContext(ctx, &c.Spec.Patches[i-len(c.Spec.Objects)].PatchSpec, effect.Before)
			if err != nil {
				return fmt.Errorf("the patch does not fit %s: %w", change.Target, err)
			}
			preview.Fields, effect.After = patched.Fields, patched.After
		}
		if err := policies.CheckWrite(ctx, change.Target, effect.Before, effect.After); err != nil {
			return err
		}
		last[key], c.Preview, c.Effects = effect.After, append(c.Preview, preview), append(c.Effects, effect)
	}
	return nil
}
