package pullrequest

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/writeback/render"
)

const (
	rehearsed    = "The API server accepted a dry run of the edited target."
	notRehearsed = "The edited target was not checked by a dry run: "
)

// Rehearse dry-runs the target as the owner renders it after an edit. It returns a sentence for the pull request that
// says what came of that, or a refusal if the edit makes the target invalid.
func Rehearse(ctx context.Context, targets target.Client, live *unstructured.Unstructured, owner v1.GitOpsOwner, proof forge.Proof) (string, error) {
	if render.Mentions(proof.Target.Object, render.Unknown) {
		return notRehearsed + "it holds values that only its owner knows.", nil
	}
	placed := func(object *unstructured.Unstructured) *unstructured.Unstructured {
		object = object.DeepCopy()
		object.SetNamespace(live.GetNamespace()) // A manifest may leave it to the owner.
		return object
	}
	original, edited, manager := placed(proof.Original), placed(proof.Target), gitops.ServerSideManager(live, owner)
	return judgeRehearsal(targets.Rehearse(ctx, original, edited, manager), func() error { return targets.Rehearse(ctx, original, original, manager) })
}

// judgeRehearsal weighs the API server's answer for the edited target, if need be against that for the original.
func judgeRehearsal(edited error, tryOriginal func() error) (string, error) {
	switch {
	case edited == nil:
		return rehearsed, nil
	case gitops.BlockedByConfigSync(edited):
		return notRehearsed + "Config Sync takes writes to it from nobody else.", nil
	case target.DeniedByRBAC(edited), meta.IsNoMatchError(edited), errors.Is(edited, patch.ErrInvalid):
		return notRehearsed + fault.Sentence(edited), nil
	case target.Transient(edited):
		return "", fmt.Errorf("dry-running the edited target: %w", edited)
	}
	original := tryOriginal()
	switch {
	case target.Transient(original):
		return "", fmt.Errorf("dry-running the target as Git declares it: %w", original)
	case original == nil, objectsAnew(original, edited):
		return "", fault.Refuse("The API server would reject the target as Git declares it after the edit: %s", fault.Sentence(edited))
	}
	return "A dry run of the edited target proves nothing, as the API server rejects it without the edit too: " + fault.Sentence(edited), nil
}

// objectsAnew reports whether validation finds fault with a field of the edited target that it did not in the original.
// An admission webhook comes after validation, so its denial of the original means that this was valid.
func objectsAnew(original, edited error) bool {
	known := causes(original)
	return slices.ContainsFunc(causes(edited), func(cause metav1.StatusCause) bool {
		return !slices.ContainsFunc(known, func(old metav1.StatusCause) bool { return old.Field == cause.Field && old.Type == cause.Type })
	})
}

func causes(err error) []metav1.StatusCause {
	answer, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || answer.ErrStatus.Details == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(answer.ErrStatus.Details.Causes), func(cause metav1.StatusCause) bool { return cause.Field == "" })
}
