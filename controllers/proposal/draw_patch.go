package proposal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fieldpath"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/text/clip"
)

func (v previewer) drawPatch(ctx context.Context, d *drawing, p *v1alpha1.Proposal, index int) (v1alpha1.ChangePreview, error) {
	spec, ref := &p.Spec.Patches[index].PatchSpec, p.Spec.Patches[index].Target()
	preview := v1alpha1.ChangePreview{Verb: v1alpha1.VerbPatch, Target: ref}
	live, err := v.targets.Read(ctx, ref)
	if spec.Once && client.IgnoreNotFound(err) == nil {
		if preview.PinnedUID, err = pin(p, len(d.preview), ref, live); err != nil {
			return preview, err
		}
	}
	switch {
	case apierrors.IsNotFound(err):
		if err = v.checkNamespace(ctx, d, spec, ref.Namespace); err == nil {
			err = cmp.Or(v.checkMissing(ctx, d, spec, ref), drawMissing(d, spec, &preview))
		}
	case err != nil:
		err = explain(ref, err)
	default:
		err = v.drawLive(ctx, d, spec, live, &preview)
	}
	if err != nil {
		return preview, err
	}
	return preview, v.nameSuperseded(ctx, patchRef(p, index), spec, live, &preview)
}

// checkNamespace refuses a patch that would have no namespace to wait in. It asks by a dry run, as a role from an earlier release may not read namespaces.
func (v previewer) checkNamespace(ctx context.Context, d *drawing, spec *v1alpha1.PatchSpec, namespace string) error {
	if namespace == "" || d.planned[target.Key(v1alpha1.ObjectRef{APIVersion: "v1", Kind: "Namespace", Name: namespace})] != nil {
		return nil
	}
	probe := &v1alpha1.ObjectPatch{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, GenerateName: "probe-"}, Spec: *spec.DeepCopy()}
	switch err := v.targets.Create(ctx, probe, client.DryRunAll); {
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return namespaceGoing(namespace)
	case apierrors.IsNotFound(err):
		return approvals.Refuse(v1alpha1.ReasonTargetNotFound, "Namespace %s does not exist. Check its name, or create it in spec.objects.", namespace)
	}
	return nil
}

func drawMissing(d *drawing, spec *v1alpha1.PatchSpec, preview *v1alpha1.ChangePreview) (err error) {
	var base map[string]any
	if planned := d.planned[target.Key(preview.Target)]; planned != nil {
		base = planned.Object
	} else {
		preview.Warnings = append(preview.Warnings, "The target does not exist. The patch applies when it appears, unless it comes with other values in these fields.")
	}
	preview.TargetMissing, preview.Predicted = true, true
	if preview.Fields, err = patch.Predict(spec, base); err != nil {
		return explain(preview.Target, err)
	}
	return nil
}

func (v previewer) drawLive(ctx context.Context, d *drawing, spec *v1alpha1.PatchSpec, live *unstructured.Unstructured, preview *v1alpha1.ChangePreview) error {
	ref := preview.Target
	others, err := target.Patches(ctx, v.cache, ref)
	if err != nil {
		return err
	}
	change, err := patch.Holder{Spec: spec, Whole: patch.Restated(spec, others)}.Apply(ctx, live.Object)
	if err != nil {
		return explain(ref, err)
	}
	if err := v.policies.CheckWrite(ctx, ref, live.Object, change.After); err != nil {
		return err
	}
	plan, err := v.targets.Try(target.CollectWarnings(ctx, &preview.Warnings), change, ref.Subresource)
	switch {
	case gitops.BlockedByConfigSync(err):
		d.gitOnly, preview.Predicted, plan.Fields, plan.Result = true, true, change.Fields, change.After
		preview.Warnings = append(preview.Warnings, "Config Sync refuses live writes to these fields, so this can only be approved as a pull request.")
	case err != nil:
		return explain(ref, err)
	case len(plan.Dropped) > 0:
		return approvals.Refuse(v1alpha1.ReasonPatchNotApplied, "The API server would not keep %s of %s. Check the spelling, and that the field can be written.",
			strings.Join(plan.Dropped, ", "), ref)
	case len(patch.Changed(plan.Fields)) == 0:
		preview.Warnings = append(preview.Warnings, "The target already has these values.")
	}
	preview.Fields, d.effects[len(d.preview)] = plan.Fields, approvals.Effect{Before: live.Object, After: plan.Result}
	if ref.APIVersion == "v1" && ref.Kind == "Service" && nodePorts(plan.Fields) > nodePorts(change.Fields) {
		preview.Warnings = append(preview.Warnings, "The API server picks a new node port at the write. The one shown here only stands in for it.")
	}

	scaled, err := v.targets.Autoscaled(ctx, live, plan.Fields)
	if err != nil {
		return fmt.Errorf("looking for an autoscaler of %s: %w", ref, err)
	}
	for _, path := range slices.Sorted(maps.Keys(scaled)) {
		preview.Warnings = append(preview.Warnings, fmt.Sprintf("An autoscaler (%s) sets %s. It may change the value again, and Countersign will not fight it.", scaled[path], path))
	}
	if ref.Subresource != "" {
		preview.GitOps = new(gitops.Resize())
		return nil
	}
	ownership, owner, err := v.owners.Examine(ctx, live, patch.InheritManagers(plan.Fields, others, live.Object))
	if err != nil {
		return fmt.Errorf("finding the GitOps owner of %s: %w", ref, err)
	}
	preview.GitOps = &ownership
	if owner != nil {
		d.owned = append(d.owned, owned{number: int32(len(d.preview) + 1), spec: spec, live: live, owner: owner})
	}
	d.gitObstacle = cmp.Or(d.gitObstacle, gitObstacle(spec, owner, v.host))
	return nil
}

// nodePorts counts those that a change adds to a Service. A dry run makes up any that the change leaves open.
func nodePorts(fields []v1alpha1.FieldChange) (count int) {
	for _, f := range fields {
		count += max(0, strings.Count(f.After, `"nodePort":`)-strings.Count(f.Before, `"nodePort":`))
		if f.Before == "" && f.After != "" && strings.HasSuffix(strings.ToLower(f.Path), "nodeport") {
			count++
		}
	}
	return count
}

// nameSuperseded lists the granted patches whose claims this one would take over.
func (v previewer) nameSuperseded(ctx context.Context, own v1alpha1.PatchRef, spec *v1alpha1.PatchSpec, live *unstructured.Unstructured, preview *v1alpha1.ChangePreview) error {
	var content map[string]any
	if live != nil {
		content = live.Object
	}
	others, err := target.Patches(ctx, v.cache, preview.Target)
	if err != nil {
		return err
	}
	slices.SortFunc(others, func(a, b v1alpha1.Patch) int { return strings.Compare(a.GetName(), b.GetName()) })
	for _, other := range others {
		if other.GetName() == own.Name || standing.Retired(other) || !patch.HolderOf(other).Clashes(patch.Holder{Spec: spec}, content) {
			continue
		}
		if _, err := v.grants.Verify(ctx, other); errors.Is(err, approvals.ErrNoGrant) {
			continue
		} else if err != nil {
			return err
		}
		preview.Supersedes = append(preview.Supersedes, other.Ref())
		preview.Warnings = append(preview.Warnings, takeOverWarnings(other, spec, preview.Fields, content)...)
	}
	return nil
}

func takeOverWarnings(older v1alpha1.Patch, spec *v1alpha1.PatchSpec, fields []v1alpha1.FieldChange, live map[string]any) []string {
	status, rest := older.GetStatus(), patch.RecordOf(older.GetStatus()).Cede(fields, live)
	retires := status.FirstAppliedTime == nil || rest.Empty()
	warning := fmt.Sprintf("Approval takes these fields over from %s, which keeps its others.", older.Ref())
	if status.FirstAppliedTime == nil {
		warning = fmt.Sprintf("Approval retires %s, which holds some of these fields. Its current spec has not been applied, and then none of it will be.", older.Ref())
	} else if retires {
		warning = fmt.Sprintf("Approval retires %s, which holds only these fields.", older.Ref())
	}
	warnings := []string{warning}
	if status.Temporary {
		warnings = append(warnings, fmt.Sprintf("%s is temporary, so an undo of this change restores the values from before it.", older.Ref()))
	}
	if outliving := patch.RecordOf(status).Outliving(fields, live); status.Temporary && len(outliving) > 0 {
		fate := "makes permanent"
		if spec.RevertAfter != "" {
			fate = "extends by " + string(spec.RevertAfter)
		}
		warnings = append(warnings, fmt.Sprintf("Approval %s what %s set only for a time, as this change keeps it: %s.", fate, older.Ref(), clip.Text(strings.Join(outliving, "; "), 600)))
	}
	if status.Temporary && !retires && slices.ContainsFunc(rest.Fields, func(f v1alpha1.FieldChange) bool {
		return strings.HasPrefix(f.After, "[") || f.Before == "" && fieldpath.EndsInKey(f.Path)
	}) {
		warnings = append(warnings, fmt.Sprintf("A list item that %s has added goes with its undo, and takes this change with it.", older.Ref()))
	}
	ends := func(rule v1alpha1.IgnoreRule) bool {
		return retires || !slices.ContainsFunc(rest.Fields, func(f v1alpha1.FieldChange) bool { return slices.Contains(rule.Paths, f.Path) })
	}
	if slices.ContainsFunc(standing.GitOps(older).Rules, ends) {
		warnings = append(warnings, fmt.Sprintf("The ignore rule of %s ends with this approval, so the GitOps owner may then revert this change.", older.Ref()))
	}
	return warnings
}
