package main

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestRemedySettings(t *testing.T) {
	for argument, wrong := range map[string]bool{
		"--git-max-memory=1Gi": false, "--chart-host=charts.example.com:8443,ghcr.io": false,
		"--git-max-memory=512": true, "--git-max-size=-1Gi": true, "--git-timeout=0": true, "--git-jobs=0": true,
		"--git-cache-size=0": false, "--git-cache-size=512": true, "--chart-credentials-file=absent.json": false,
		"--git-author-name=Deploy Bot": false, "--git-author-name=a <b>": true, "--git-author-email=bot": true, "--git-signing-key-file=main.go": false,
		"--cleanup-timeout=0": true, "--chart-host=https://charts.example.com": true,
	} {
		part, flags := &remedyPart{}, pflag.NewFlagSet("serve", pflag.ContinueOnError)
		part.addFlags(flags)
		if err := flags.Parse([]string{argument}); err != nil {
			t.Fatal(err)
		}
		flag, _, _ := strings.Cut(argument, "=")
		if err := part.check(); (err != nil) != wrong || wrong && !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", argument, err)
		}
	}
}

func TestBadRemedyCredentialsAreLeftToDoctor(t *testing.T) {
	part := &remedyPart{chartLogins: "absent.json"}
	part.author.KeyFile = "main.go"
	if err := findings(t, part.probes()); err == nil || !strings.Contains(err.Error(), "--chart-credentials-file") || !strings.Contains(err.Error(), "want an Ed25519") {
		t.Errorf("got %v, want a finding for each file", err)
	}
}
