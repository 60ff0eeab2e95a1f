package notify

import (
	"context"
	"time"

	"github.com/countersign/countersign/api/v1alpha1"
)

// Channel shows Proposals in one outside service.
type Channel interface {
	// Name is the channel's name in status.notifications.
	Name() v1alpha1.Channel

	// Destinations lists where a Proposal is to be shown. It is called only once the Proposal has a review.
	Destinations(p *v1alpha1.Proposal) []string

	// Sync brings one destination up to date. It is called after every change of the Proposal or of
	// its patches, for several Proposals at once, so it must send nothing when nothing has changed.
	// A save of its own does not cause another call.
	//
	// patches are those of status.patches that still exist. last is what was saved before; at first
	// it has only Channel and Destination. save stores a notification before it returns, and may be
	// called several times; if it fails, Sync must stop and return that error. The Error field
	// belongs to the caller, who fills it from err.
	//
	// A positive again asks for another call after that long. Together with an error it is the
	// service's Retry-After; an error alone is retried with a growing delay.
	//
	// A Proposal that has a deletion timestamp and no final phase was withdrawn. Sync then marks
	// what it has sent, sends nothing new, and returns (0, nil) to let the Proposal go.
	Sync(ctx context.Context, p *v1alpha1.Proposal, patches []v1alpha1.Patch, last v1alpha1.Notification,
		save func(v1alpha1.Notification) error) (again time.Duration, err error)
}
