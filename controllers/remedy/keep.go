package remedy

import (
	"cmp"
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/internal/fault"
	"github.com/countersign/countersign/internal/hold"
	"github.com/countersign/countersign/internal/standing"
)

func lasting(patch v1.Patch) bool {
	return standing.RevertAfter(patch.GetSpec(), patch.GetStatus().Grant) == ""
}

// keepOrder returns a grant to keep as the order that it is, or nil for any other grant.
func keepOrder(patch v1.Patch, grant *v1.Grant) *v1.Order {
	if !standing.Kept(grant) || len(grant.Kept) != 1 {
		return nil
	}
	order, kept := grantOrder(grant), grant.Kept[0]
	order.Action, order.Owner = v1.ActionKeep, &kept.Owner
	if kept.Confirmed != "" {
		order.Confirmed = []string{kept.Confirmed}
	}
	if written := patch.GetStatus().FirstAppliedTime; written != nil {
		order.Time = metav1.NewTime(written.Time) // A wait for a window must not use up the time allowed for faults.
	}
	return order
}

// due returns what an order, which may be nil, asks for now. Keep asks for the pull request once nothing can take the change back by itself.
func due(patch v1.Patch, order *v1.Order) *v1.Order {
	if order == nil || order.Action != v1.ActionKeep {
		return order
	}
	if !lasting(patch) || !standing.Applied(patch) || standing.Provisional(patch) {
		return nil
	}
	order = order.DeepCopy()
	order.Action = v1.ActionPullRequest
	return order
}

// offerKeep lists the hold among the offers, or says why not. noPull is what stands in the way of a pull request.
func (a *assessor) offerKeep(ctx context.Context, s *situation, state *v1.GitOpsStatus, noPull error) (missing string, err error) {
	status := s.patch.GetStatus()
	if standing.GitOnly(status.Grant) || s.ownership.Conflict != metav1.ConditionTrue || status.Hold != nil && status.Hold.State != v1.HoldEnded {
		return "", nil
	}
	why := s.keepObstacle(standing.SourceIn(s.patch, state), noPull)
	if why == "" {
		why, err = hold.Missing(ctx, a.cluster.targets.Client)
	}
	if why != "" || err != nil {
		return " Keep is not offered: " + why, err
	}
	state.Offers, state.HoldFor = append(state.Offers, v1.RemedyHold), hold.Length(a.holdMax)
	return "", nil
}

func (s *situation) keepObstacle(source standing.Source, noPull error) string {
	if why := cmp.Or(s.coverage.HoldObstacle(s.patch.Target(), s.fields), hold.Obstacle(s.found, s.live)); why != "" {
		return why
	}
	if noPull != nil && lasting(s.patch) {
		return fault.Sentence(noPull)
	}
	for _, field := range s.fields {
		if _, known := source.Recorded(field); !known && !field.SideEffect {
			return "Git's value of " + field.Path + " is not known."
		}
	}
	return ""
}
