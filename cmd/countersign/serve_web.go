package main

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/spf13/pflag"
	"k8s.io/client-go/discovery"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/integrations/oidc"
	"github.com/countersign/countersign/internal/links"
	"github.com/countersign/countersign/internal/ui/web"
)

// webPart is OIDC sign-in, account links and the review page.
type webPart struct {
	settings *settings
	oidc     oidc.Config
	auditors []string
}

func (w *webPart) addFlags(flags *pflag.FlagSet) {
	c := &w.oidc
	flags.StringVar(&c.IssuerURL, "oidc-issuer-url", "", "issuer of the OpenID Connect provider (required)")
	flags.StringVar(&c.ClientID, "oidc-client-id", "", "Countersign's client id at the provider (required)")
	flags.StringVar((*string)(&c.ClientSecret), "oidc-client-secret-file", "", "file that holds the client's secret (required)")
	flags.StringSliceVar(&c.Scopes, "oidc-scopes", []string{"profile", "email", "groups", "offline_access"}, "scopes to request beside openid")
	flags.StringVar(&c.UsernameClaim, "oidc-username-claim", "sub", "claim that names a person; set it as for kube-apiserver")
	flags.StringVar(&c.UsernamePrefix, "oidc-username-prefix", "", "prefix of user names, - for none; unset, it is <issuer>#, or none for the claim email")
	flags.StringVar(&c.GroupsClaim, "oidc-groups-claim", "groups", "claim that holds a person's groups; empty for none")
	flags.StringVar(&c.GroupsPrefix, "oidc-groups-prefix", "", "prefix of group names")
	flags.StringToStringVar(&c.Parameters, "oidc-auth-parameters", nil, "name=value pairs to add to the authorization request")
	flags.DurationVar(&c.MaxAge, "oidc-max-age", 0, "longest time since a person authenticated at the provider that a sign-in accepts; 0 for any")
	flags.StringSliceVar(&c.ACRValues, "oidc-acr-values", nil, "kinds of authentication (acr) that a sign-in accepts; unset for any")
	flags.StringSliceVar(&w.auditors, "auditor-groups", nil, "groups, with their prefix, whose members see every page; this lets them decide nothing")
}

func (w *webPart) check() error {
	if w.settings.member() {
		return checkOrigin("fleet-hub-url", w.settings.externalURL)
	}
	c := &w.oidc
	problems := []error{
		checkURL("oidc-issuer-url", c.IssuerURL), checkEncrypted("oidc-issuer-url", c.IssuerURL), checkOrigin("external-url", w.settings.externalURL),
		required("oidc-client-id", c.ClientID), required("oidc-client-secret-file", c.ClientSecret), required("oidc-username-claim", c.UsernameClaim),
	}
	if strings.HasPrefix(c.UsernamePrefix, "system:") || strings.HasPrefix(c.GroupsPrefix, "system:") {
		problems = append(problems, errors.New("--oidc-username-prefix and --oidc-groups-prefix cannot start with system:, which Kubernetes reserves"))
	}
	if c.MaxAge < 0 {
		problems = append(problems, errors.New("--oidc-max-age cannot be negative"))
	}
	for _, name := range []string{"client_id", "code_challenge", "code_challenge_method", "nonce", "redirect_uri", "response_mode", "response_type", "scope", "state"} {
		if _, set := c.Parameters[name]; set {
			problems = append(problems, fmt.Errorf("--oidc-auth-parameters cannot set %s, which the sign-in depends on", name))
		}
	}
	return errors.Join(problems...)
}

// checkOrigin is for the address of the review pages.
func checkOrigin(flag, value string) error {
	if address, err := url.Parse(value); err == nil && address.Host != "" && (address.Path != "" || address.Fragment != "") {
		return errors.Join(checkEncrypted(flag, value), fmt.Errorf("--%s cannot have a path: the review page needs a host name of its own", flag))
	}
	return checkEncrypted(flag, value)
}

// checkEncrypted refuses an address over which tokens or session cookies would cross a network in the clear.
func checkEncrypted(flag, value string) error {
	if address, err := url.Parse(value); err == nil && address.Scheme == "http" && address.Hostname() != "localhost" && !net.ParseIP(address.Hostname()).IsLoopback() {
		return fmt.Errorf("--%s must use https, except on loopback", flag)
	}
	return nil
}

// wire leaves s.provers empty. Slack and GitHub add theirs before the server starts.
func (w *webPart) wire(ctx context.Context, s *server) error {
	if s.member() {
		// Links from before it joined still lead here.
		s.mux.HandleFunc("GET /", func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, s.pagesOf(s.clusterName)+r.URL.EscapedPath(), http.StatusFound)
		})
		return nil
	}
	w.oidc.RedirectURL = web.CallbackURL(s.externalURL)
	provider := oidc.New(w.oidc)
	sealer, err := links.LoadSealer(ctx, s.client, s.namespace)
	if err != nil {
		return err
	}
	external, err := url.Parse(s.externalURL)
	if err != nil {
		return err
	}
	s.links = &links.Store{Client: s.client, Namespace: s.namespace, Audit: s.audit, Refresher: provider}
	s.invites = &links.Invites{BaseURL: s.externalURL, Sealer: sealer}
	s.provers = map[v1alpha1.Channel]links.Prover{}
	s.gate.Auditors = new(approvals.Auditors(w.auditors))
	pages := &web.Server{URL: external, Gate: s.gate, Cache: s.manager.GetCache(), Links: s.links, Invites: s.invites, Provider: provider, Provers: s.provers}
	kinds, err := discovery.NewDiscoveryClientForConfig(s.manager.GetConfig())
	if err != nil {
		return err
	}
	pages.Backlog, pages.Kinds, pages.Fleet, pages.Version = s.backlog.Verdict, kinds.ServerPreferredResources, s.hub, programVersion()
	handler, err := pages.Handler()
	if err != nil {
		return fmt.Errorf("--external-url: %w", err)
	}
	s.mux.Handle("/", handler)
	return s.manager.Add(s.links)
}
