package main

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"

	"github.com/countersign/countersign/test/standins/oidc"
)

func TestWebSettings(t *testing.T) {
	g, provider := NewWithT(t), oidc.New()
	defer provider.Close()
	secret := filepath.Join(t.TempDir(), "secret")
	g.Expect(os.WriteFile(secret, []byte(oidc.ClientSecret+"\n"), 0o600)).To(Succeed())
	start := func(args ...string) error {
		flags, part := pflag.NewFlagSet("serve", pflag.ContinueOnError), &webPart{settings: &settings{}}
		part.settings.addFlags(flags)
		part.addFlags(flags)
		good := []string{"--external-url=https://countersign.example", "--oidc-issuer-url=" + provider.URL, "--oidc-client-id=" + oidc.ClientID, "--oidc-client-secret-file=" + secret}
		g.Expect(flags.Parse(append(good, args...))).To(Succeed())
		if err := part.check(); err != nil {
			return err
		}
		_, err := part.provider(t.Context())
		return err
	}

	g.Expect(start()).To(Succeed())
	for _, wrong := range [][2]string{
		{"--oidc-issuer-url", ""},
		{"--oidc-issuer-url", "http://dex.example"},
		{"--oidc-issuer-url", provider.URL + "/typo"},
		{"--oidc-client-id", ""},
		{"--oidc-client-id", "typo"},
		{"--oidc-client-secret-file", secret + ".absent"},
		{"--oidc-username-claim", ""},
		{"--oidc-groups-prefix", "system:"},
		{"--oidc-max-age", "-1h"},
		{"--oidc-auth-parameters", "state=fixed"},
		{"--external-url", "http://countersign.example"},
		{"--external-url", "https://example.com/countersign"},
	} {
		g.Expect(start(wrong[0]+"="+wrong[1])).To(MatchError(ContainSubstring(wrong[0])), "for %q", wrong[1])
	}

	provider.Set(oidc.Behaviour{Outage: oidc.Failing})
	g.Expect(start()).To(Succeed(), "an outage must not stop the server")
}
