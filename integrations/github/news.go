package github

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/target"
)

// Cluster is one whose Proposals and patches may have pull requests.
type Cluster struct {
	Cache client.Reader
	// Hint has an object's pull request read at once. It must come back in a bounded time.
	Hint func(ctx context.Context, object client.Object, value string) error
}

// news is all that is taken from an event.
type news struct {
	repository string
	number     int
	closed     bool
	value      string
}

func (n news) tell(ctx context.Context, c Cluster) error {
	if !n.closed {
		return n.tellProposal(ctx, c)
	}
	return errors.Join(n.tellProposal(ctx, c), n.tellPatch(ctx, c))
}

func (n news) tellProposal(ctx context.Context, c Cluster) error {
	var proposals v1alpha1.ProposalList
	if err := c.Cache.List(ctx, &proposals, client.UnsafeDisableDeepCopy); err != nil {
		return fmt.Errorf("listing Proposals: %w", err)
	}
	shows := func(note v1alpha1.Notification) bool {
		return note.Channel == v1alpha1.ChannelGitHub && note.ID == strconv.Itoa(n.number) && strings.EqualFold(note.Destination, n.repository)
	}
	at := slices.IndexFunc(proposals.Items, func(p v1alpha1.Proposal) bool { return slices.ContainsFunc(p.Status.Notifications, shows) })
	if at < 0 {
		return nil
	}
	return c.Hint(ctx, proposals.Items[at].DeepCopy(), n.value)
}

// tellPatch is for the pull request of a remedy, or of a rule's removal.
func (n news) tellPatch(ctx context.Context, c Cluster) error {
	patches, err := target.AllPatches(ctx, c.Cache, client.UnsafeDisableDeepCopy)
	if err != nil {
		return err
	}
	same := func(pull *v1alpha1.PullRequest) bool {
		return pull != nil && pull.Number == n.number && strings.EqualFold(pull.Repository, n.repository)
	}
	for _, p := range patches {
		state := p.GetStatus().GitOps
		if state != nil && (state.Remedy != nil && same(state.Remedy.PullRequest) ||
			slices.ContainsFunc(state.Rules, func(rule v1alpha1.IgnoreRule) bool { return same(rule.Removal) })) {
			return c.Hint(ctx, p.DeepCopyObject().(client.Object), n.value)
		}
	}
	return nil
}
