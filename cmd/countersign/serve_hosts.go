package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/countersign/countersign/controllers/inquiry"
	"github.com/countersign/countersign/integrations/gitea"
	"github.com/countersign/countersign/integrations/gitlab"
	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/forge/rest"
	"github.com/countersign/countersign/internal/secretfile"
)

// hostsPart is the Git hosts besides GitHub. All are optional.
type hostsPart struct {
	github              *githubPart
	gitlab, gitea, read []string
	aliases             map[string]string
	logins              secretfile.File

	hosts  forge.Hosts
	probes []inquiry.Probe
	// taken holds the flag that has named each host and port. A login goes by those alone, so two hosts must not share them.
	taken map[string]string
}

func (h *hostsPart) addFlags(flags *pflag.FlagSet) {
	flags.StringSliceVar(&h.gitlab, "gitlab-url", nil, "addresses of GitLab hosts that take pull requests")
	flags.StringSliceVar(&h.gitea, "gitea-url", nil, "addresses of Gitea or Forgejo hosts that take pull requests")
	flags.StringSliceVar(&h.read, "git-read-url", nil, "addresses of other Git hosts, which are read for hand-overs and never written to")
	flags.StringVar((*string)(&h.logins), "git-credentials-file", "", "file with a line https://USER:TOKEN@HOST for each of those hosts")
	flags.StringToStringVar(&h.aliases, "git-host-alias", nil, "NAME=ADDRESS: another host name by which owners know one of those hosts, such as that of its SSH server")
}

func (h *hostsPart) check() error {
	h.taken = map[string]string{}
	if h.github.client != nil {
		if site, err := forge.ParseSite(h.github.client.CloneURL("a/b")); err == nil {
			h.taken[site.URL.Host] = "github-url"
		}
	}
	problems := []error{
		h.add("gitlab-url", h.gitlab, func(site forge.Site) error {
			host, err := gitlab.New(site)
			return errors.Join(err, h.addWritable("GitLab", host))
		}),
		h.add("gitea-url", h.gitea, func(site forge.Site) error { return h.addWritable("Gitea", gitea.New(site)) }),
		h.add("git-read-url", h.read, func(site forge.Site) error {
			h.hosts = append(h.hosts, site)
			h.probes = append(h.probes, readable("Git", "git-credentials-file", h.logins, func() error {
				_, _, err := site.Login()
				return err
			})...)
			return nil
		}),
	}
	all := slices.Concat(h.gitlab, h.gitea, h.read)
	for _, name := range slices.Sorted(maps.Keys(h.aliases)) {
		if name == "" || strings.ContainsAny(name, "/@:* ") || !slices.Contains(all, h.aliases[name]) {
			problems = append(problems, errors.New("--git-host-alias takes NAME=ADDRESS: a host name without a port, and an address as it stands in --gitlab-url, --gitea-url or --git-read-url"))
		}
	}
	if h.logins != "" && len(all) == 0 {
		problems = append(problems, errors.New("--git-credentials-file needs --gitlab-url, --gitea-url or --git-read-url"))
	}
	return errors.Join(problems...)
}

// add checks each address of a flag, and passes its site on.
func (h *hostsPart) add(flag string, addresses []string, use func(forge.Site) error) error {
	for _, address := range addresses {
		site, err := forge.ParseSite(address)
		if err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
		if err := checkEncrypted(flag, address); err != nil {
			return err
		}
		if other := h.taken[site.URL.Host]; other != "" {
			return fmt.Errorf("--%s: %s is in --%s already", flag, site.URL.Host, other)
		}
		h.taken[site.URL.Host], site.Logins = flag, h.logins
		for name, target := range h.aliases {
			if target == address {
				site.Aliases = append(site.Aliases, strings.ToLower(name))
			}
		}
		if err := use(site); err != nil {
			return fmt.Errorf("--%s: %w", flag, err)
		}
	}
	return nil
}

func (h *hostsPart) addWritable(service string, host rest.Host) error {
	if h.logins == "" {
		return fmt.Errorf("--git-credentials-file is required, with a line %s://USER:TOKEN@%s", host.URL.Scheme, host.URL.Host)
	}
	h.hosts = append(h.hosts, host)
	h.probes = append(h.probes, inquiry.Probe{
		Area: service, Subject: "The token for " + host.URL.String(), Works: "is accepted", Try: host.API.CheckToken,
		Mend: "Check its line in --git-credentials-file, that the token has not expired, and that the Pod can reach the host.",
	})
	return nil
}

func (h *hostsPart) wire(_ context.Context, s *server) error {
	s.gitHosts = append(s.gitHosts, h.hosts...)
	return nil
}
