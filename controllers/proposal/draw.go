package proposal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/beside"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
)

// maxPreview leaves room in a patch's status, which holds the fields twice, below etcd's limit.
const maxPreview = 400 << 10

// previewRoom has the parts of an independent Proposal share what its status can repeat of them.
func previewRoom(spec *v1alpha1.ProposalSpec) int {
	if spec.PartOf == nil {
		return maxPreview
	}
	return min(maxPreview, (600<<10)/int(spec.PartOf.Changes))
}

// The reasons for which a preview is refused, beside those of approvals and of a patch.
const (
	reasonProposerCannotRead = "ProposerCannotRead"
	reasonAlreadyExists      = "AlreadyExists"
	reasonTooLarge           = "TooLarge"
)

// previewer dry-runs Proposals. It changes nothing.
type previewer struct {
	targets target.Client
	// cache finds the patches of a target.
	cache    client.Reader
	policies approvals.Policies
	grants   approvals.Grants
	owners   Owners
	host     gitops.Host
	clock    clock.PassiveClock
}

// drawing is a dry run of a whole Proposal.
type drawing struct {
	preview  []v1alpha1.ChangePreview
	coverage *approvals.Coverage
	// gitAllowed is set if pull requests can be opened, and the policies allow them.
	gitAllowed bool
	// gitOnly is set if the owner's webhook refuses a live write.
	gitOnly bool
	// gitOnlyPolicy names a policy that allows no live write.
	gitOnlyPolicy string
	// effects has each change's target before and after it.
	effects []approvals.Effect
	// gitObstacle says why the changes cannot go to Git, though their owners are known.
	gitObstacle string
	owned       []owned
	// kept are the changes that Keep would hold.
	kept []int32
	// planned holds the objects that the Proposal creates, by target.Key.
	planned map[string]*unstructured.Unstructured
}

// draw dry-runs a Proposal. No target is read until a policy covers every change and the proposer
// is known to be allowed to read each target.
func (v previewer) draw(ctx context.Context, p *v1alpha1.Proposal) (*drawing, error) {
	declared, err := approvals.Declared(&p.Spec)
	if err != nil {
		return nil, err
	}
	v.policies = v.policies.ReadAhead(ctx)
	if err := v.policies.Screen(ctx, p.Spec.Proposer, declared...); err != nil {
		return nil, err
	}
	err = beside.Each(declared, func(change approvals.Change) error {
		return checkReadable(ctx, v.targets.Client, p.Spec.Proposer, change.Target)
	})
	if err != nil {
		return nil, err
	}
	coverage, err := v.policies.Cover(ctx, p.Spec.Proposer, declared...)
	if err == nil && p.Status.PreviewCount == 0 {
		err = coverage.Broken()
	}
	if err != nil {
		return nil, err
	}
	d := &drawing{planned: map[string]*unstructured.Unstructured{}, effects: make([]approvals.Effect, len(declared))}
	for i, change := range declared {
		var preview v1alpha1.ChangePreview
		switch change.Verb {
		case v1alpha1.VerbCreate:
			preview, err = v.drawObject(ctx, d, p, i)
		case v1alpha1.VerbEvict:
			preview, err = v.drawEviction(ctx, d, p, change.Target)
		default:
			preview, err = v.drawPatch(ctx, d, p, i-len(p.Spec.Objects))
		}
		if err != nil {
			return nil, err
		}
		d.preview = append(d.preview, preview)
	}
	if standing.AllOrNothing(p) {
		d.gitObstacle = "The Proposal is all or nothing, and a change that reaches the cluster through Git is not undone by itself."
	}
	if err := v.judge(ctx, d, p); err != nil {
		return nil, err
	}
	_, _, closed := d.coverage.Closed(v.clock.Now())
	unkept, err := v.judgeKeep(ctx, d)
	if err != nil {
		return nil, err
	}
	for _, warning := range []string{unkept, d.gitOnlyWarning(), d.offerWarning(&p.Spec), closed} {
		if warning != "" {
			d.preview[0].Warnings = append(d.preview[0].Warnings, warning)
		}
	}
	if encoded, err := json.Marshal(d.preview); err != nil {
		return nil, err
	} else if room := previewRoom(&p.Spec); len(encoded) > room {
		return nil, approvals.Refuse(reasonTooLarge, "The values before and after take %d KiB, and the limit is %d KiB. Change less at once.", len(encoded)>>10, room>>10)
	}
	return d, nil
}

// checkMissing guards a target that is still to come. Where the patch's result cannot be foreseen, the check before the write sees it.
func (v previewer) checkMissing(ctx context.Context, d *drawing, spec *v1alpha1.PatchSpec, ref v1alpha1.ObjectRef) error {
	before := map[string]any{}
	if planned := d.planned[target.Key(ref)]; planned != nil {
		before = planned.Object
	}
	after := before
	if change, err := patch.Apply(spec, before); err == nil {
		after = change.After
	}
	return v.policies.CheckWrite(ctx, ref, before, after)
}

// explain turns an error that will not pass into a Refusal.
func explain(ref v1alpha1.ObjectRef, err error) error {
	switch {
	case errors.Is(err, target.ErrUnsupported):
		return approvals.Refuse(v1alpha1.ReasonUnsupportedTarget, "%s cannot be a target: %v.", ref, err)
	case errors.Is(err, patch.ErrInvalid):
		return approvals.Refuse(v1alpha1.ReasonInvalidPatch, "The patch does not fit %s: %v.", ref, err)
	case apierrors.IsAlreadyExists(err):
		return approvals.Refuse(reasonAlreadyExists, "%s already exists, and spec.objects never overwrites. Use a patch.", ref)
	case apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause):
		return namespaceGoing(ref.Namespace)
	case target.Transient(err):
		return fmt.Errorf("%s: %w", ref, err)
	case target.DeniedByRBAC(err):
		return approvals.Refuse(v1alpha1.ReasonTargetAccessDenied, "Countersign has no right to do this; add the rule to a ClusterRole labelled %s=true: %v.", v1alpha1.LabelAggregate, err)
	}
	return approvals.Refuse(v1alpha1.ReasonPreflightRejected, "The API server refused the change to %s: %v.", ref, err)
}

func namespaceGoing(name string) error {
	return approvals.Refuse(v1alpha1.ReasonPreflightRejected, "Namespace %s is being deleted, and takes no more changes.", name)
}

// drawObject shows the manifest rather than the server's answer, which can hold values (an
// allocated port, a generated name) that differ at each dry run.
func (v previewer) drawObject(ctx context.Context, d *drawing, p *v1alpha1.Proposal, index int) (v1alpha1.ChangePreview, error) {
	object, err := approvals.Manifest(p.Spec.Objects[index])
	if err != nil {
		return v1alpha1.ChangePreview{}, err
	}
	ref := approvals.RefOf(object)
	preview := v1alpha1.ChangePreview{Verb: v1alpha1.VerbCreate, Target: ref, TargetMissing: true, Fields: approvals.ManifestFields(object)}
	if err := v.policies.CheckWrite(ctx, ref, nil, object.Object); err != nil {
		return preview, err
	}
	err = create(target.CollectWarnings(ctx, &preview.Warnings), v.targets.Client, p, object, client.DryRunAll)
	namespace := v1alpha1.ObjectRef{APIVersion: "v1", Kind: "Namespace", Name: ref.Namespace}
	if apierrors.IsNotFound(err) && d.planned[target.Key(namespace)] != nil {
		preview.Predicted = true
		preview.Warnings = append(preview.Warnings, "This object could not be dry-run, as its namespace is created by the same Proposal.")
	} else if err != nil {
		return preview, explain(ref, err)
	}
	d.planned[target.Key(ref)], d.effects[index].After = object, object.Object
	return preview, nil
}
