package approvals

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"strconv"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/standing"
)

// Digest names what approvers see of a Proposal: this cluster, this spec, this drawing of the
// preview and the values in it.
func Digest(cluster string, p *v1alpha1.Proposal, count int32, preview []v1alpha1.ChangePreview) (string, error) {
	spec, err := canonical(p.Spec)
	if err != nil {
		return "", err
	}
	parts := []string{"countersign.dev/proposal/v1", cluster, string(p.UID), string(spec), strconv.Itoa(int(count))}
	for _, change := range preview {
		parts = append(parts, "change", strconv.FormatBool(change.TargetMissing), strconv.FormatBool(change.Predicted))
		for _, field := range change.Fields {
			if field.SideEffect {
				// A webhook may stamp a new value at each write, so only the path can be promised.
				parts = append(parts, "effect", field.Path)
			} else {
				parts = append(parts, "field", field.Path, field.Before, field.After)
			}
		}
		if change.PinnedUID != "" {
			parts = append(parts, "pinned", string(change.PinnedUID))
		}
		for _, older := range change.Supersedes {
			parts = append(parts, "supersedes", string(older.UID))
		}
	}
	return hash(parts...), nil
}

// ActionDigest names what approvers see when they choose a remedy or an undo. It changes with each
// remedy that is taken up, so an old click cannot start another.
func ActionDigest(p v1alpha1.Patch, action v1alpha1.Action) string {
	status := p.GetStatus()
	parts := []string{"countersign.dev/action/v1", string(p.GetUID()), strconv.FormatInt(p.GetGeneration(), 10), string(action)}
	if status.Grant != nil {
		parts = append(parts, "grant", status.Grant.Digest)
	}
	switch action {
	case v1alpha1.ActionPause:
		if last := status.SteerOrder; last != nil {
			parts = append(parts, "after", last.Digest)
		}
		return hash(parts...)
	case v1alpha1.ActionReapply:
		return hash(append(parts, "cycle", fmt.Sprint(status.Cycle))...)
	case v1alpha1.ActionEndRule:
		return hash(append(append(parts, "rules"), standing.EndableRules(p)...)...)
	}
	if status.Hold != nil && action == v1alpha1.ActionKeep {
		parts = append(parts, "hold", status.Hold.Digest)
	}
	if h := status.Hold; action == v1alpha1.ActionExtendHold && h != nil && h.Until != nil {
		return hash(append(parts, "hold", h.Digest, strconv.FormatInt(h.Until.Unix(), 10))...)
	}
	if gitOps := status.GitOps; gitOps != nil && action != v1alpha1.ActionRevert {
		if owner := gitOps.Owner; owner != nil {
			parts = append(parts, "owner", owner.Kind, owner.Namespace, owner.Name, owner.RepoURL, owner.Path)
		}
		if gitOps.Remedy != nil {
			parts = append(parts, "after", gitOps.Remedy.Order)
		}
		parts = append(append(parts, "confirm"), gitOps.Confirm...)
	}
	if gitOps := status.GitOps; gitOps != nil && action == v1alpha1.ActionRevert && gitOps.Remedy != nil && gitOps.Remedy.Reverts != nil {
		parts = append(parts, "after", gitOps.Remedy.Order)
	}
	return hash(parts...)
}

// TrustedDigest names one generation of a patch that is granted without a review.
func TrustedDigest(p v1alpha1.Patch) string {
	return hash("countersign.dev/trusted/v1", string(p.GetUID()), strconv.FormatInt(p.GetGeneration(), 10))
}

func hash(parts ...string) string {
	sum := sha256.New()
	for _, part := range parts {
		sum.Write([]byte(strconv.Itoa(len(part)) + ":" + part))
	}
	return "sha256:" + hex.EncodeToString(sum.Sum(nil))
}

// canonical returns JSON with sorted keys, in schemaless parts too, and with numbers as written.
func canonical[T any](value T) ([]byte, error) {
	raw, err := json.Marshal(value)
	if err != nil {
		return nil, fmt.Errorf("encoding %T: %w", value, err)
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var tree any
	if err := decoder.Decode(&tree); err != nil {
		return nil, fmt.Errorf("encoding %T: %w", value, err)
	}
	return json.Marshal(tree)
}
