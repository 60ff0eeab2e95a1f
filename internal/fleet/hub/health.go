package hub

import (
	"errors"
	"fmt"
	"time"

	"github.com/countersign/countersign/internal/fleet"
)

const (
	// silence is how long a member's Lease may go without a renewal. A change of leader takes a third of it.
	silence = 45 * time.Second
	// lag is how far a member's clock may be behind the hub's.
	lag = time.Minute
)

var errUnpinned = errors.New("it pins none of this hub's keys; run countersign fleet join")

// pulse is the last renewal of a member's Lease, by the member's clock, and when the hub first saw it, by its own.
type pulse struct{ renewed, seen time.Time }

// after returns the pulse once the Lease has been seen to say this.
func (p pulse) after(renewed, now time.Time) pulse {
	switch {
	case !p.seen.IsZero() && renewed.Equal(p.renewed):
		return p
	case p.seen.IsZero() && now.Sub(renewed) > lag:
		return pulse{renewed, renewed.Add(lag)}
	}
	return pulse{renewed, now}
}

// judge says why a member cannot be served under its name.
func judge(name string, profile fleet.Profile, keys fleet.HubKeys, p pulse, now time.Time) error {
	switch {
	case profile.Cluster != name:
		return fmt.Errorf("it calls itself %.63q; if it was renamed, run countersign fleet leave and join", profile.Cluster)
	case profile.Role != fleet.RoleMember:
		return errors.New("it does not run with --fleet-role=member")
	case keys.For(profile.HubKey) == nil:
		return errUnpinned
	case profile.Elects && now.Sub(p.seen) > silence:
		return errors.New("no server is seen to lead there")
	}
	return nil
}
