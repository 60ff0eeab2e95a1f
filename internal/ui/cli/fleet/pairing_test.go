package fleet

import (
	"bytes"
	"crypto/ed25519"
	"strings"
	"testing"

	"github.com/countersign/countersign/internal/fleet"
	"github.com/countersign/countersign/internal/keys"
	"github.com/countersign/countersign/internal/ui/cli/members"
)

func private(seed byte) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{seed}, ed25519.SeedSize))
}

func public(seeds ...byte) keys.Public {
	all := keys.Public{}
	for _, seed := range seeds {
		key := private(seed).Public().(ed25519.PublicKey)
		all[keys.ID(key)] = key
	}
	return all
}

// The seeds of the keys.
const (
	hubAudit byte = iota
	memberAudit
	newest
	older
	stranger
)

func soundPairing() pairing {
	const url = "https://hub.example"
	return pairing{
		hub:      installation{fleet.Profile{Cluster: "hub", Role: fleet.RoleHub, URL: url}, public(hubAudit)},
		member:   installation{fleet.Profile{Cluster: "east", Role: fleet.RoleMember, URL: url}, public(memberAudit)},
		hubKeys:  fleet.HubKeys{Signing: []ed25519.PrivateKey{private(newest), private(older)}},
		enrolled: map[string]keys.Public{},
	}
}

func says(t *testing.T, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) || want == "" && got != "" {
		t.Errorf("%s: got %q, want %q", what, got, want)
	}
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}

func TestWhoMayJoin(t *testing.T) {
	for name, c := range map[string]struct {
		change           func(*pairing)
		warning, refusal string
	}{
		"a member":             {change: func(*pairing) {}},
		"a single cluster":     {change: func(p *pairing) { p.member.Role, p.member.URL = "", "https://east.example" }},
		"an older pin":         {change: func(p *pairing) { p.member.HubKey, p.enrolled["east"] = public(older), public(memberAudit) }},
		"a damaged enrolment":  {change: func(p *pairing) { p.enrolled["east"] = nil }},
		"no hub":               {change: func(p *pairing) { p.hub.Role = "" }, refusal: "--fleet-role=hub"},
		"the hub itself":       {change: func(p *pairing) { p.member = p.hub }, refusal: "the same cluster"},
		"another hub":          {change: func(p *pairing) { p.member.Role = fleet.RoleHub }, refusal: "itself a hub"},
		"no name":              {change: func(p *pairing) { p.member.Cluster = "" }, refusal: "--cluster-name"},
		"the hub's name":       {change: func(p *pairing) { p.member.Cluster = "hub" }, refusal: "both named hub"},
		"a taken name":         {change: func(p *pairing) { p.enrolled["east"] = public(stranger) }, refusal: "another cluster named east"},
		"another hub's member": {change: func(p *pairing) { p.member.HubKey = public(stranger) }, refusal: "another hub's"},
		"a pin that was moved": {change: func(p *pairing) { p.member.HubKey, p.enrolled["east"] = public(stranger), public(memberAudit) }, warning: "does not hold"},
		"a rotated audit key": {change: func(p *pairing) {
			p.member.auditKeys, p.enrolled["east"] = public(memberAudit, stranger), public(memberAudit)
		}, warning: "have changed"},
		"a renamed member": {change: func(p *pairing) { p.enrolled["old"] = public(memberAudit) }, warning: "fleet leave old"},
		"another address":  {change: func(p *pairing) { p.member.URL = "https://old.example" }, warning: "--fleet-hub-url"},
	} {
		p := soundPairing()
		c.change(&p)
		warnings, err := p.mayJoin()
		says(t, name, strings.Join(warnings, "\n"), c.warning)
		says(t, name, errorText(err), c.refusal)
	}
}

func TestWhoMayLeave(t *testing.T) {
	for name, c := range map[string]struct {
		change  func(*pairing)
		refusal string
	}{
		"a member":              {func(p *pairing) { p.member.HubKey, p.enrolled["east"] = public(older), public(memberAudit) }, ""},
		"one that left halfway": {func(p *pairing) { p.member.HubKey = public(newest) }, ""},
		"one without a hub":     {func(p *pairing) { *p = pairing{member: p.member}; p.member.HubKey = public(stranger) }, ""},
		"another cluster":       {func(p *pairing) { p.member.Cluster = "west" }, "cluster west, not east"},
		"a namesake":            {func(p *pairing) { p.enrolled["east"] = public(stranger) }, "another cluster of that name"},
		"another hub's member":  {func(p *pairing) { p.member.HubKey = public(stranger) }, "another hub's"},
	} {
		p := soundPairing()
		c.change(&p)
		says(t, name, errorText(p.mayLeave("east")), c.refusal)
	}
}

func TestTheListSaysWhichKeyIsPinned(t *testing.T) {
	for want, pinned := range map[pin]keys.Public{pinNewest: public(newest), pinOlder: public(older), pinUnknown: public(stranger), pinNone: nil} {
		p := soundPairing()
		p.member.HubKey = pinned
		row := listedOf(members.Answer[fleet.Profile]{Cluster: members.Cluster{Name: "east"}, Value: p.member.Profile}, p.hubKeys)
		if served := want == pinNewest || want == pinOlder; row.Key != want || served != (row.Problem == "") {
			t.Errorf("got %+v, want the key %s", row, want)
		}
	}
}
