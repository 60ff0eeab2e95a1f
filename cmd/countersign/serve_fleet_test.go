package main

import (
	"io"
	"testing"

	. "github.com/onsi/gomega"
)

func TestFleetSettings(t *testing.T) {
	// A wrong lease keeps each of these from starting.
	problems := func(args ...string) error {
		cmd := serveCommand()
		cmd.SetArgs(append(args, "--cluster-name=staging", "--leader-lease-duration=1s"))
		cmd.SetOut(io.Discard)
		cmd.SetErr(io.Discard)
		return cmd.Execute()
	}
	g, member := NewWithT(t), []string{"--fleet-role=member", "--fleet-hub-url=https://countersign.example/"}
	sound := MatchError("--leader-lease-duration must be at least 4s")
	g.Expect(problems(member...)).To(sound)
	g.Expect(problems(append(member, "--external-url=", "--oidc-client-secret-file=/none", "--slack-client-id=1.2")...)).To(sound, "what it had as a single installation may stay")
	for cause, args := range map[string][]string{
		"--fleet-hub-url is required":        {"--fleet-role=member"},
		"--fleet-hub-url cannot have a path": {"--fleet-role=member", "--fleet-hub-url=https://countersign.example/clusters/staging"},
		"--fleet-hub-url must use https":     {"--fleet-role=member", "--fleet-hub-url=http://countersign.example"},
		"need --fleet-role=member":           {"--fleet-local-decisions"},
		"must be hub or member":              {"--fleet-role=spoke"},
		"--oidc-issuer-url is required":      {"--fleet-role=hub"},
		"takes an absolute path":             {"--fleet-role=hub", "--fleet-exec-plugin=aws"},
	} {
		g.Expect(problems(args...)).To(MatchError(ContainSubstring(cause)))
	}
}
