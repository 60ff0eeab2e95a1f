package approvals

import (
	"context"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/beside"
	"github.com/countersign/countersign/internal/patch"
	"github.com/countersign/countersign/internal/target"
)

// Moved says how a target has changed since the preview, or nothing. Asking at a decision
// spares an approver a yes that would be void a moment later.
func Moved(ctx context.Context, c client.Client, preview []v1alpha1.ChangePreview) (string, error) {
	err := beside.Each(preview, func(change v1alpha1.ChangePreview) error { return checkUnmoved(ctx, c, change) })
	if how, ok := errors.AsType[moved](err); ok {
		return string(how), nil
	}
	return "", err
}

// moved says how one target has changed.
type moved string

func (m moved) Error() string { return string(m) }

func checkUnmoved(ctx context.Context, c client.Client, change v1alpha1.ChangePreview) error {
	live, err := target.Client{Client: c}.Read(ctx, change.Target)
	switch missing := apierrors.IsNotFound(err); {
	case err != nil && !missing:
		return fmt.Errorf("reading %s: %w", change.Target, err)
	case missing && !change.TargetMissing:
		return moved(fmt.Sprintf("%s was deleted after the preview.", change.Target))
	case !missing && change.TargetMissing:
		return moved(fmt.Sprintf("%s was created after the preview.", change.Target))
	case !missing && change.PinnedUID != "" && change.PinnedUID != live.GetUID():
		return moved(fmt.Sprintf("%s was deleted and made again after the preview.", change.Target))
	case !missing:
		if paths := patch.Moved(change.Fields, live.Object); len(paths) > 0 {
			return moved(fmt.Sprintf("%s changed after the preview (%s).", change.Target, strings.Join(paths[:min(len(paths), 5)], ", ")))
		}
	}
	return nil
}
