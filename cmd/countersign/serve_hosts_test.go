package main

import (
	"os"
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func TestGitHostSettings(t *testing.T) {
	t.Chdir(t.TempDir())
	for name, content := range map[string]string{"logins": "https://bot:s3cr3t@lab.example\nhttps://bot:s3cr3t@tea.example\n", "token": "s3cr3t\n"} {
		if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	const logins = "--git-credentials-file=logins "
	for args, want := range map[string]string{
		"":                                  "",
		"--git-read-url=https://github.com": "",
		logins + "--gitlab-url=https://lab.example/ --gitea-url=https://tea.example/git --git-host-alias=ssh.example=https://tea.example/git": "",

		logins:                             "needs --gitlab-url",
		"--gitlab-url=https://lab.example": "--git-credentials-file needs a line https://USER:TOKEN@lab.example",
		logins + "--gitea-url=https://tea.example:8443":                                     "needs a line https://USER:TOKEN@tea.example:8443",
		"--git-credentials-file=token --gitlab-url=https://lab.example":                     "line 1 of token is not of the form",
		"--git-read-url=http://git.example":                                                 "--git-read-url must use https",
		"--git-read-url=https://bot:s3cr3t@git.example":                                     "without credentials",
		logins + "--gitlab-url=https://lab.example/a --gitea-url=https://LAB.example:443/b": "lab.example is in --gitlab-url already",
		"--github-token-file=token --git-read-url=https://github.com":                       "github.com is in --github-url already",
		"--git-read-url=https://git.example --git-host-alias=ssh.example=https://x.example": "--git-host-alias takes",
	} {
		github, flags := &githubPart{}, pflag.NewFlagSet("", pflag.ContinueOnError)
		hosts := &hostsPart{github: github}
		github.addFlags(flags)
		hosts.addFlags(flags)
		if err := flags.Parse(strings.Fields(args)); err != nil {
			t.Fatal(err)
		}
		if err := github.check(); err != nil {
			t.Fatal(err)
		}
		got := ""
		if err := hosts.check(); err != nil {
			got = err.Error()
		}
		if !strings.Contains(got, want) || (got == "") != (want == "") || strings.Contains(got, "s3cr3t") {
			t.Errorf("%q: got %q, want %q", args, got, want)
		}
	}
}
