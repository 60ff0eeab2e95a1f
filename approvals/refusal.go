package approvals

import "fmt"

// Refusal is a definite no. Any other error from this package may pass, and counts nothing.
type Refusal struct {
	// Reason is the cause in one word.
	Reason string
	// Message tells the person why, and what they can do.
	Message string
	// Cause is the error of a policy's expression. It may quote values that the proposer must not see, so no channel shows it.
	Cause string
}

func (r *Refusal) Error() string { return r.Message }

// Unconfirmed is a passing error with words for the person who decided: the gate of another cluster has not said that it counts.
type Unconfirmed struct {
	// Message says what is known, and what to do.
	Message string
	// Sent is set if the decision may have reached that gate, and so may count.
	Sent bool
}

func (u *Unconfirmed) Error() string { return u.Message }

// The reasons for a refusal.
const (
	ReasonNotCovered       = "NotCovered"
	ReasonProtectedTarget  = "ProtectedTarget"
	ReasonPolicyInvalid    = "PolicyInvalid"
	ReasonPolicyNotMet     = "PolicyNotMet"
	ReasonRuleFailed       = "RuleFailed"
	ReasonNotRouted        = "NotRouted"
	ReasonGitOnly          = "GitOnly"
	ReasonNeedsPerson      = "NeedsPerson"
	ReasonNotAnApprover    = "NotAnApprover"
	ReasonOwnProposal      = "OwnProposal"
	ReasonGone             = "Gone"
	ReasonClosed           = "Closed"
	ReasonExpired          = "Expired"
	ReasonStale            = "Stale"
	ReasonTargetChanged    = "TargetChanged"
	ReasonNotOffered       = "NotOffered"
	ReasonRecentlyRejected = "RecentlyRejected"
	ReasonBadRequest       = "BadRequest"
)

// Refuse returns a Refusal with a formatted message.
func Refuse(reason, format string, args ...any) error {
	return &Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
