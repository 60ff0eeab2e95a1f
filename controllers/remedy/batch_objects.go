package remedy

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/gitops"
	"github.com/countersign/countersign/internal/pullrequest"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/target"
	"github.com/countersign/countersign/internal/writeback"
)

// addObjects puts the objects that the Proposal created for this owner into a draft, as their approvers saw them.
func (r *round) addObjects(ctx context.Context, draft *pullrequest.Draft) error {
	first, p := r.staying[0], r.proposal
	if !grantedFor(r.settings.Cluster, p, first.journal.facts.grant) {
		// The patches may depend on them.
		if slices.ContainsFunc(r.staying, func(m *member) bool { return m.remedy.Batch.Objects > 0 }) {
			return fault.Refuse("The Proposal is gone, so the objects that it created cannot be proven again. Add them to Git by hand, and choose the pull request again.")
		}
		return nil
	}
	for i := range min(len(p.Status.Created), len(p.Spec.Objects)) {
		created := p.Status.Preview[i]
		if !sameOwners(pullrequest.HomeOf(created.Target, p.Status.Preview), first.remedy.Owner) || r.refused[created.Target] != "" {
			continue
		}
		if slices.Contains(first.without, int32(i+1)) {
			r.refused[created.Target] = "Its creation is being undone."
			continue
		}
		object, err := approvals.Manifest(p.Spec.Objects[i])
		if err == nil {
			err = cmp.Or(pullrequest.CheckAsCreated(created.Target, p.Status.Preview), first.cluster.mayAdd(ctx, first.journal.facts.grant, created))
		}
		if fault.Refused(err) {
			r.refused[created.Target] = fault.Sentence(err)
			continue
		} else if err != nil {
			return err
		}
		draft.Changes, r.objects = append(draft.Changes, writeback.Change{Object: object}), append(r.objects, created.Target)
		r.adds = append(r.adds, int32(i+1))
	}
	if len(r.objects) > 0 {
		first.intents = append(first.intents, objectsRecord(first.journal.facts, r.objects))
	}
	return nil
}

// unwantedFor returns an owner's created objects that are being undone. The Proposal may be nil.
func unwantedFor(p *v1.Proposal, owner *v1.GitOpsOwner) []int32 {
	return slices.DeleteFunc(standing.Unwanted(p), func(change int32) bool {
		return change < 1 || int(change) > len(p.Status.Created) || !sameOwners(pullrequest.HomeOf(p.Status.Created[change-1], p.Status.Preview), owner)
	})
}

// grantedFor reports whether a Proposal, which may be nil, is exactly what a verified grant was signed for.
func grantedFor(cluster string, p *v1.Proposal, grant *v1.Grant) bool {
	if p == nil {
		return false
	}
	digest, err := approvals.Digest(cluster, p, p.Status.PreviewCount, p.Status.Preview)
	return err == nil && digest == grant.Digest
}

func (b *batch) refusedObjects() (lines []string) {
	for object, why := range b.refused {
		lines = append(lines, fmt.Sprintf("%s: %s", object, why))
	}
	slices.Sort(lines)
	return lines
}

func (c apiCluster) origin(ctx context.Context, grant *v1.Grant) (*v1.Proposal, error) {
	if grant.Proposal == nil {
		return nil, nil
	}
	proposal := &v1.Proposal{}
	if err := c.cache.Get(ctx, grant.Proposal.Key(), proposal); err != nil || proposal.Status.Digest != grant.Digest {
		return nil, client.IgnoreNotFound(err)
	}
	return proposal, nil
}

func (c apiCluster) shared(ctx context.Context, grant *v1.Grant) (bool, error) {
	if grant.PartOf != nil {
		return true, nil
	}
	if proposal, err := c.origin(ctx, grant); err != nil || grant.Proposal == nil {
		return false, err
	} else if proposal != nil {
		return len(proposal.Status.Preview) > 1, nil
	}
	patches, err := target.AllPatches(ctx, c.cache, client.MatchingFields{byBatch: string(grant.Proposal.UID)}, client.UnsafeDisableDeepCopy)
	return len(patches) > 1, err
}

func (c apiCluster) mayAdd(ctx context.Context, grant *v1.Grant, created v1.ChangePreview) error {
	coverage, err := c.policies.Cover(ctx, grant.Proposer, approvals.Previewed([]v1.ChangePreview{created})...)
	if err != nil {
		return err
	}
	if err := allow(coverage, v1.RemedyPullRequest); err != nil {
		return err
	}
	live, err := c.read(ctx, created.Target)
	if apierrors.IsNotFound(err) {
		return fault.Refuse("It has been deleted.")
	} else if err != nil {
		return err
	}
	_, found, err := c.finder.Examine(ctx, live, nil)
	if found != nil {
		return fault.Refuse("%s manages it already.", gitops.Name(found.Owner))
	}
	return err
}
