package main

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/countersign/countersign/integrations/github"
)

func TestGitHubSettings(t *testing.T) {
	const token = "--github-token-file=secret "
	for args, want := range map[string]string{
		"":    "",
		token: "",
		token + "--github-client-id=x --github-client-secret-file=secret --github-webhook-secret-file=secret": "",
		"--github-client-id=x":                               "need --github-token-file",
		"--github-token-file=absent":                         "",
		token + "--github-app-id=1":                          "cannot be combined",
		"--github-app-id=1 --github-private-key-file=secret": "--github-installation-id is required",
		"--github-app-id=1 --github-installation-id=2 --github-private-key-file=secret": "",
		token + "--github-client-id=x":                             "--github-client-secret-file is required",
		token + "--github-webhook-secret-file=absent":              "",
		token + "--github-url=https://u:s3cr3t@github.example.com": "--github-url",
		token + "--github-url=http://github.example.com":           "--github-url must use https",
		token + "--github-poll-interval=0":                         "--github-poll-interval",
	} {
		part, flags := &githubPart{}, pflag.NewFlagSet("", pflag.ContinueOnError)
		part.addFlags(flags)
		if err := flags.Parse(strings.Fields(args)); err != nil {
			t.Fatal(err)
		}
		got := ""
		if err := part.check(); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || (got == "") != (want == "") || strings.Contains(got, "s3cr3t") {
			t.Errorf("%q: got %q, want %q", args, got, want)
		}
	}
}

func TestBadGitHubCredentialsAreFoundBeforeAnyRequest(t *testing.T) {
	for want, config := range map[string]github.Config{
		"absent: no such file":                     {TokenFile: "absent"},
		"main.go does not hold an RSA private key": {AppID: 1, InstallationID: 2, PrivateKeyFile: "main.go"},
	} {
		server := httptest.NewServer(http.NotFoundHandler())
		t.Cleanup(server.Close)
		config.URL = server.URL
		part := &githubPart{config: config}
		if err := part.checkClient(); err != nil {
			t.Fatal(err)
		}
		if err := part.client.CheckCredentials(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
