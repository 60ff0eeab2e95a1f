package proposal

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
)

// judge puts what the dry runs showed before the policies.
func (v previewer) judge(ctx context.Context, d *drawing, p *v1alpha1.Proposal) (err error) {
	if d.coverage, err = v.policies.Cover(ctx, p.Spec.Proposer, approvals.Previewed(d.preview)...); err != nil {
		return err
	}
	for i := range d.preview {
		d.preview[i].Routes = d.coverage.Routes(i)
	}
	if err := v.chain(ctx, d, p); err != nil {
		return err
	}
	if err := d.coverage.CheckRules(ctx, d.effects...); err != nil {
		return err
	}
	d.gitAllowed = v.host != nil && slices.Contains(d.coverage.Remedies(), v1alpha1.RemedyPullRequest)
	d.gitOnlyPolicy = d.coverage.GitOnly()
	return d.checkWay(&p.Spec)
}

// chain has each patch's effect begin where the last change to its target ends. The preview shows each by itself.
func (v previewer) chain(ctx context.Context, d *drawing, p *v1alpha1.Proposal) error {
	last := map[string]map[string]any{}
	for i, change := range d.preview {
		key := target.Key(change.Target)
		if before := last[key]; before != nil && change.Verb == v1alpha1.VerbPatch {
			after, err := v.after(ctx, d, i, &p.Spec.Patches[i-len(p.Spec.Objects)].PatchSpec, before)
			if err != nil && d.coverage.ReadsValues() {
				return explain(change.Target, err)
			}
			d.effects[i] = approvals.Effect{Before: before, After: after}
		}
		last[key] = d.effects[i].After
	}
	return nil
}

// after returns what a patch makes of an object that earlier changes have yet to be made to.
func (v previewer) after(ctx context.Context, d *drawing, i int, spec *v1alpha1.PatchSpec, before map[string]any) (map[string]any, error) {
	change, err := patch.ApplyContext(ctx, spec, before)
	if err != nil {
		return nil, err
	}
	if d.preview[i].Predicted || !d.coverage.ReadsValues() || spec.TargetRef.Subresource != "" {
		return change.After, nil
	}
	result, err := v.targets.Write(ctx, d.effects[i].Before, change.After, "", client.DryRunAll)
	if err != nil {
		return nil, err
	}
	return result.Object, nil
}

// checkRules judges an object again just before it is created.
func (r *run) checkRules(ctx context.Context, index int, manifest *unstructured.Unstructured) error {
	if !r.coverage.ReadsValues() {
		return nil
	}
	object := manifest.DeepCopy()
	if err := create(ctx, r.client, r.proposal, object, client.DryRunAll); err != nil {
		return explain(approvals.RefOf(manifest), err)
	}
	return r.coverage.CheckRulesOf(ctx, index, approvals.Effect{After: object.Object})
}
