package oidc

import (
	"fmt"
	"strings"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
)

const (
	claimEmail = "email"
	// reserved starts the names of Kubernetes' own users and groups, service accounts among them.
	reserved = "system:"
)

// Mapping turns claims into a Kubernetes user, as kube-apiserver's flags of the same names do.
type Mapping struct {
	UsernameClaim string
	// UsernamePrefix is "-" for none. Left empty, it is the issuer and #, except for the claim email.
	UsernamePrefix string
	// GroupsClaim holds a string or a list of strings. Left empty, nobody has groups.
	GroupsClaim  string
	GroupsPrefix string
}

func (m Mapping) lacks(found claims) bool {
	return found[m.UsernameClaim] == nil || m.GroupsClaim != "" && found[m.GroupsClaim] == nil && !m.overage(found)
}

// overage reports whether the token points elsewhere for the groups, as Entra ID's does above 200 of them.
func (m Mapping) overage(found claims) bool {
	elsewhere, _ := found["_claim_names"].(map[string]any)
	return m.GroupsClaim != "" && found[m.GroupsClaim] == nil &&
		(elsewhere[m.GroupsClaim] != nil || m.GroupsClaim == "groups" && found["hasgroups"] == true)
}

func (m Mapping) identity(issuer string, found claims) (v1alpha1.Identity, error) {
	username, err := m.username(issuer, found)
	if err != nil {
		return v1alpha1.Identity{}, err
	}
	groups, err := m.groups(found)
	if err != nil {
		return v1alpha1.Identity{}, err
	}
	who := v1alpha1.Identity{Issuer: issuer, Subject: found.text("sub"), Username: username, Groups: groups}
	if emailStands(found) {
		who.Email = found.text(claimEmail)
	}
	return who, nil
}

// emailStands follows kube-apiserver: email_verified may be absent, but if present must be the boolean true.
func emailStands(found claims) bool {
	verified, present := found["email_verified"]
	return !present || verified == true
}

func (m Mapping) username(issuer string, found claims) (string, error) {
	name := found.text(m.UsernameClaim)
	switch {
	case name == "":
		return "", refuse("NoUsername", "Your sign-in has no text in the claim %q, which names you. Ask an administrator to check --oidc-username-claim and --oidc-scopes.", m.UsernameClaim)
	case m.UsernameClaim == claimEmail && !emailStands(found):
		return "", refuse("EmailNotVerified", "Your identity provider has not verified the address %s. Verify it there, then sign in again.", name)
	case m.UsernamePrefix == "" && m.UsernameClaim != claimEmail:
		name = issuer + "#" + name
	case m.UsernamePrefix != "-":
		name = m.UsernamePrefix + name
	}
	if strings.HasPrefix(name, reserved) {
		return "", refuse("ReservedName", "Your user name would be %q, but Kubernetes reserves names that start with %s. Ask an administrator to set --oidc-username-prefix.", name, reserved)
	}
	return name, nil
}

func (m Mapping) groups(found claims) ([]string, error) {
	if m.overage(found) {
		return nil, refuse("GroupOverage", "You are in too many groups for your identity provider to list them in a token, so Countersign cannot tell what you may approve. "+
			"Ask an administrator to have the token carry only the groups assigned to this application, or to use app roles.")
	}
	if m.GroupsClaim == "" || found[m.GroupsClaim] == nil {
		return nil, nil
	}
	values, isList := found[m.GroupsClaim].([]any)
	if !isList {
		values = []any{found[m.GroupsClaim]}
	}
	var groups []string
	for _, value := range values {
		name, isText := value.(string)
		if !isText {
			return nil, refuse("BadGroups", "The claim %q of your sign-in is neither a string nor a list of strings. Ask an administrator to check --oidc-groups-claim.", m.GroupsClaim)
		}
		name = m.GroupsPrefix + name
		if strings.HasPrefix(name, reserved) {
			return nil, refuse("ReservedName", "You would be in the group %q, but Kubernetes reserves names that start with %s. Ask an administrator to set --oidc-groups-prefix.", name, reserved)
		}
		groups = append(groups, name)
	}
	return groups, nil
}

func refuse(reason, format string, args ...any) error {
	return &approvals.Refusal{Reason: reason, Message: fmt.Sprintf(format, args...)}
}
