package fleet

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/standing"
	"github.com/countersign/countersign/internal/ui/cli/members"
)

// pairing holds the facts on which a join or a leave is decided.
type pairing struct {
	hub, member installation
	hubKeys     fleet.HubKeys
	// enrolled holds the audit keys of each member that the hub has, by name. A damaged enrolment has none.
	enrolled map[string]keys.Public
}

// distinct refuses two installations that cannot be hub and member, whatever the hub holds.
func (p pairing) distinct() error {
	if err := members.MustBeHub(p.hub.Profile); err != nil {
		return err
	}
	switch name := p.member.Cluster; {
	case shareKey(p.hub.auditKeys, p.member.auditKeys):
		return errors.New("the hub and the member are the same cluster, or share its audit key: choose the member with --member-kubeconfig or --member-context")
	case p.member.Role == fleet.RoleHub:
		return fmt.Errorf("cluster %s is itself a hub: let its members leave, and run it with --fleet-role=member", name)
	case name == "" || !standing.IsClusterName(name):
		return fmt.Errorf("the member calls itself %q: give its server a --cluster-name", name)
	case name == p.hub.Cluster:
		return fmt.Errorf("the hub and the member are both named %s: give one of them another --cluster-name", name)
	}
	return nil
}

// nameTaken reports whether the hub knows another cluster by the member's name.
func (p pairing) nameTaken() bool {
	stored := p.enrolled[p.member.Cluster]
	return len(stored) > 0 && !shareKey(stored, p.member.auditKeys)
}

func (p pairing) pinsStranger() bool {
	return len(p.member.HubKey) > 0 && p.hubKeys.For(p.member.HubKey) == nil
}

// mayJoin returns what the user should know of a join, or why there can be none.
func (p pairing) mayJoin() (warnings []string, err error) {
	if err := p.distinct(); err != nil {
		return nil, err
	}
	name := p.member.Cluster
	stored, again := p.enrolled[name]
	switch {
	case p.nameTaken():
		return nil, fmt.Errorf("the hub has another cluster named %[1]s, with other audit keys: give this one another --cluster-name or, if that one is gone, run 'countersign fleet leave %[1]s'", name)
	case p.pinsStranger() && !again:
		return nil, fmt.Errorf("cluster %[1]s pins key %[2]s, which is another hub's: first run 'countersign fleet leave %[1]s --member-only' with the same member flags", name, ids(p.member.HubKey))
	case p.pinsStranger():
		// A thief may have moved the pin, and joining again is the cure.
		warnings = append(warnings, fmt.Sprintf("Cluster %s pinned key %s, which this hub does not hold. If you cannot say why, read its audit log.", name, ids(p.member.HubKey)))
	}
	if len(stored) > 0 && ids(stored) != ids(p.member.auditKeys) {
		warnings = append(warnings, fmt.Sprintf("The audit keys of cluster %s have changed from %s to %s.", name, ids(stored), ids(p.member.auditKeys)))
	}
	for _, other := range slices.Sorted(maps.Keys(p.enrolled)) {
		if other != name && shareKey(p.enrolled[other], p.member.auditKeys) {
			warnings = append(warnings, fmt.Sprintf("The hub also has this cluster as %[1]s. If it was renamed, run 'countersign fleet leave %[1]s' without member flags.", other))
		}
	}
	if p.member.Role == fleet.RoleMember && strings.TrimRight(p.member.URL, "/") != strings.TrimRight(p.hub.URL, "/") {
		warnings = append(warnings, fmt.Sprintf("Cluster %s has --fleet-hub-url=%s, and the hub is at %s, so its links lead elsewhere.", name, p.member.URL, p.hub.URL))
	}
	return warnings, nil
}

// mayLeave refuses to part a cluster that is not the hub's member of that name.
func (p pairing) mayLeave(name string) error {
	switch {
	case p.member.Cluster != name:
		return fmt.Errorf("the member flags choose cluster %s, not %s", p.member.Cluster, name)
	case p.nameTaken():
		return fmt.Errorf("the hub's member %s is another cluster of that name, with other audit keys: leave out the member flags to part that one, or give --member-only to part this one", name)
	case len(p.hubKeys.Signing) > 0 && p.pinsStranger():
		return fmt.Errorf("cluster %s pins key %s, which is another hub's: leave out the member flags to have this hub forget it, or give --member-only to part it from that hub", name, ids(p.member.HubKey))
	}
	return nil
}

func ids(public keys.Public) string { return strings.Join(slices.Sorted(maps.Keys(public)), ", ") }
