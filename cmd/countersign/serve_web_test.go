package main

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
)

func TestWebSettings(t *testing.T) {
	g := NewWithT(t)
	check := func(args ...string) error {
		flags, part := pflag.NewFlagSet("serve", pflag.ContinueOnError), &webPart{settings: &settings{}}
		part.settings.addFlags(flags)
		part.addFlags(flags)
		good := []string{"--external-url=https://countersign.example", "--oidc-issuer-url=https://dex.example", "--oidc-client-id=countersign", "--oidc-client-secret-file=absent"}
		g.Expect(flags.Parse(append(good, args...))).To(Succeed())
		return part.check()
	}

	g.Expect(check()).To(Succeed())
	for _, wrong := range [][2]string{
		{"--oidc-issuer-url", ""},
		{"--oidc-issuer-url", "http://dex.example"},
		{"--oidc-client-id", ""},
		{"--oidc-client-secret-file", ""},
		{"--oidc-username-claim", ""},
		{"--oidc-groups-prefix", "system:"},
		{"--oidc-max-age", "-1h"},
		{"--oidc-auth-parameters", "state=fixed"},
		{"--external-url", "http://countersign.example"},
		{"--external-url", "https://example.com/countersign"},
	} {
		g.Expect(check(wrong[0]+"="+wrong[1])).To(MatchError(ContainSubstring(wrong[0])), "for %q", wrong[1])
	}
}
