package main

import (
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
)

func TestSlackSettings(t *testing.T) {
	g := NewWithT(t)
	const secret = "absent"
	check := func(args ...string) error {
		flags, part := pflag.NewFlagSet("serve", pflag.ContinueOnError), &slackPart{settings: &settings{}}
		part.addFlags(flags)
		g.Expect(flags.Parse(args)).To(Succeed())
		return part.check()
	}
	with := func(args ...string) error {
		good := []string{"--slack-bot-token-file=" + secret, "--slack-signing-secret-file=" + secret, "--slack-client-id=1.2", "--slack-client-secret-file=" + secret}
		return check(append(good, args...)...)
	}

	g.Expect(check()).To(Succeed())
	g.Expect(with()).To(Succeed())
	g.Expect(with("--slack-signing-secret-file=", "--slack-app-token-file="+secret)).To(Succeed())
	for _, wrong := range [][2]string{
		{"--slack-bot-token-file", ""},
		{"--slack-signing-secret-file", ""},
		{"--slack-client-id", ""},
		{"--slack-client-secret-file", ""},
		{"--slack-url", "slack.com"},
		{"--slack-url", "http://slack.example"},
	} {
		g.Expect(with(wrong[0]+"="+wrong[1])).To(MatchError(ContainSubstring(wrong[0])), "for %q", wrong[1])
	}
}
