package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestGitHubSettings(t *testing.T) {
	dir := t.TempDir()
	for name, content := range map[string]string{"secret": "s3cr3t\n", "empty": "\n"} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	t.Chdir(dir)
	const token = "--github-token-file=secret "
	for args, want := range map[string]string{
		"":    "",
		token: "",
		token + "--github-client-id=x --github-client-secret-file=secret --github-webhook-secret-file=secret": "",
		"--github-client-id=x":                               "need --github-token-file",
		"--github-token-file=empty":                          "--github-token-file: empty is empty",
		token + "--github-app-id=1":                          "cannot be combined",
		"--github-app-id=1 --github-private-key-file=secret": "--github-installation-id is required",
		"--github-app-id=1 --github-installation-id=2 --github-private-key-file=secret": "--github-private-key-file: secret does not hold an RSA private key",
		token + "--github-client-id=x":                             "--github-client-secret-file is required",
		token + "--github-webhook-secret-file=empty":               "--github-webhook-secret-file",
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
