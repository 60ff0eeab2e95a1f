package setup

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/countersign/countersign/api/v1alpha1"
)

// provider holds the sign-in settings that fit one OpenID Connect provider. docs/oidc.md gives the reasons.
type provider struct {
	name string
	// issuer is set if everyone has the same.
	issuer string
	// advice says how to register a client there.
	advice []string

	Scopes                        []string
	Parameters                    map[string]string
	UsernameClaim, UsernamePrefix string
	GroupsClaim, GroupsPrefix     string
}

var usualScopes = []string{"profile", "email", "groups", "offline_access"}

var providers = []provider{
	{name: "dex", Scopes: usualScopes, UsernameClaim: "email", GroupsClaim: "groups", advice: []string{
		"Add it to staticClients in Dex's configuration, with a secret that you make up.",
	}},
	{name: "keycloak", Scopes: usualScopes, UsernameClaim: "email", GroupsClaim: "groups", advice: []string{
		"Turn on client authentication and the standard flow. The issuer is https://HOST/realms/REALM.",
		"Assign it a client scope named groups, with a Group Membership mapper whose claim is groups.",
		"With Full group path on, a group's name is /parent/child. Approvers' addresses must be verified.",
	}},
	{name: "okta", Scopes: usualScopes, UsernameClaim: "email", GroupsClaim: "groups", advice: []string{
		"Make it a Web Application with the grants Authorization Code and Refresh Token. The issuer is https://ORG.okta.com.",
		"Under Sign On, give the ID token a claim named groups, with a filter that matches the approvers' group.",
	}},
	{name: "entra", Scopes: []string{"profile", "email", "offline_access"}, UsernameClaim: "oid", UsernamePrefix: "-", GroupsClaim: "groups", advice: []string{
		"Make it a single-tenant web application with a client secret. The issuer is https://login.microsoftonline.com/TENANT-ID/v2.0.",
		"Add the groups claim under Token configuration. Name groups and users by their object ids.",
	}},
	{
		name: "google", issuer: "https://accounts.google.com", Scopes: []string{"email"}, UsernameClaim: "email",
		Parameters: map[string]string{"access_type": "offline", "prompt": "consent"},
		advice:     []string{"Make it an OAuth client of the type Web application. Google has no groups, so name approvers by their addresses."},
	},
	{name: "generic", Scopes: usualScopes, UsernameClaim: "email", GroupsClaim: "groups", advice: []string{
		"Make it a confidential client with the authorization code flow and refresh tokens.",
		"It is asked for the scopes " + strings.Join(usualScopes, ", ") + ". If your provider has others, edit " + valuesFile + ".",
	}},
}

func (a *answers) signInSections() []section {
	var names []string
	for _, p := range providers {
		names = append(names, p.name)
	}
	list, p := strings.Join(names, ", "), &a.Provider
	// claim lets a flag override what the provider's entry says.
	claim := func(flag, usage string, into *string) *question {
		return &question{flag: flag, usage: usage, optional: true, fallback: func() string { return *into }, take: func(value string) error {
			if strings.HasPrefix(value, "system:") {
				return errors.New("it cannot start with system:, which Kubernetes reserves")
			}
			*into = value
			return nil
		}}
	}
	usernameClaim := claim("oidc-username-claim", "`claim` that names a person, as for your API server (default email; oid for entra)", &p.UsernameClaim)
	usernameClaim.optional, usernameClaim.fallback = false, func() string { return cmp.Or(p.UsernameClaim, "email") }
	return []section{{questions: []*question{
		{
			flag: "provider", usage: "`name` of the OpenID Connect provider: " + list, prompt: "Sign-in provider (" + list + ")", choices: names,
			take: func(value string) error {
				i := slices.Index(names, strings.ToLower(value))
				if i < 0 {
					return fmt.Errorf("choose one of %s", list)
				}
				a.Provider = providers[i]
				return nil
			},
		},
		usernameClaim,
		claim("oidc-username-prefix", "`prefix` of user names, as for your API server; - for none", &p.UsernamePrefix),
		claim("oidc-groups-claim", "`claim` that holds a person's groups (default groups; none for google)", &p.GroupsClaim),
		claim("oidc-groups-prefix", "`prefix` of group names, as for your API server", &p.GroupsPrefix),
	}}, {note: a.clientNote, questions: []*question{
		{
			flag: "oidc-issuer-url", usage: "the provider's issuer `URL`, exactly as its discovery document gives it",
			prompt: "Issuer URL", fallback: func() string { return p.issuer }, take: a.takeIssuer,
		},
		{flag: "oidc-client-id", usage: "Countersign's client `id` at the provider", prompt: "Client id", take: anyText(&a.ClientID)},
		a.secret("oidc-client-secret", "OIDC client secret", ""),
		{
			flag: "approver", usage: "who approves, as `group:NAME` or user:NAME; repeatable",
			prompt: "Who approves, as group:NAME or user:NAME", repeatable: true, take: a.takeApprover,
		},
	}}}
}

func (a *answers) clientNote() ([]string, error) {
	if a.URL == nil || a.Provider.name == "" {
		return nil, nil
	}
	return append([]string{"Your provider needs a client for Countersign, with this redirect URL:", a.URL.String() + "/auth/callback"}, a.Provider.advice...), nil
}

// takeIssuer changes nothing, as a final slash is part of an issuer's name.
func (a *answers) takeIssuer(value string) error {
	if _, err := parseURL(value); err != nil {
		return err
	}
	if strings.Contains(value, "/.well-known/") {
		return errors.New("that is the discovery document: give the value of its field issuer")
	}
	a.Issuer = value
	return nil
}

var objectID = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// takeApprover refuses a name that no sign-in can yield. A policy with it would be Ready, and nobody could approve.
func (a *answers) takeApprover(value string) error {
	kind, name, _ := strings.Cut(value, ":")
	p, subject := a.Provider, v1alpha1.Subject{Name: strings.TrimSpace(name)}
	var prefix string
	switch strings.ToLower(kind) {
	case "group":
		subject.Kind, prefix = rbacv1.GroupKind, p.GroupsPrefix
	case "user":
		subject.Kind, prefix = rbacv1.UserKind, a.userPrefix()
	}
	bare, prefixed := strings.CutPrefix(subject.Name, prefix)
	switch user := subject.Kind == rbacv1.UserKind; {
	case subject.Kind == "" || bare == "":
		return errors.New("give group:NAME or user:NAME")
	case p.name == "":
		// The provider is reported as missing, and its rules are not known.
	case strings.HasPrefix(subject.Name, "system:"):
		return errors.New("nobody signs in under a name that starts with system:, which Kubernetes reserves")
	case !user && p.GroupsClaim == "":
		return errors.New("nobody has groups, as there is no groups claim: give user:NAME")
	case !prefixed:
		return fmt.Errorf("names start with their prefix, as in %s:%s%s", kind, prefix, bare)
	case user && p.UsernameClaim == "email" && strings.Count(bare, "@") != 1:
		return errors.New("users are named by their addresses: give one, as in user:name@example.com")
	case user && p.UsernameClaim == "oid" && !objectID.MatchString(bare):
		return errors.New("users are named by their object ids, in lower case")
	}
	if !slices.Contains(a.Approvers, subject) {
		a.Approvers = append(a.Approvers, subject)
	}
	return nil
}

// userPrefix is what the server, like kube-apiserver, puts before the claim.
func (a *answers) userPrefix() string {
	switch p := a.Provider; {
	case p.UsernamePrefix == "-", p.UsernamePrefix == "" && p.UsernameClaim == "email":
		return ""
	case p.UsernamePrefix == "":
		return a.Issuer + "#"
	default:
		return p.UsernamePrefix
	}
}
