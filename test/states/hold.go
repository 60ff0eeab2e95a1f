package states

import (
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/countersign/countersign/api/v1alpha1"
)

func holdExpiring(s *State) {
	status := s.first()
	status.GitOps.Offers, status.Hold = nil, &v1.Hold{
		State: v1.HoldActive, Message: "The change is held against Argo CD Application argocd/shop.", Digest: status.Grant.Digest, Owner: *argo(),
		Until: new(metav1.NewTime(status.Grant.IssuedAt.Add(72 * time.Hour))), Expiring: true,
	}
}

func holdEnded(s *State) {
	s.first().Hold = &v1.Hold{State: v1.HoldEnded, Message: "The hold has ended. The pull request was closed without a merge.", Owner: *argo()}
}

func held(s *State) {
	holdExpiring(s)
	s.first().Hold.Expiring = false
}

func undoHeld(s *State) {
	held(s)
	s.first().Hold.Order, s.first().Hold.Message = s.first().RevertOrder, "The old values are held against Argo CD Application argocd/shop."
}
