package main

import (
	"errors"
	"net/http"
	"net/http/httptest"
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

		logins:                                          "needs --gitlab-url",
		"--gitlab-url=https://lab.example":              "--git-credentials-file is required, with a line https://USER:TOKEN@lab.example",
		"--git-read-url=http://git.example":             "--git-read-url must use https",
		"--git-read-url=https://bot:s3cr3t@git.example": "without credentials",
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

func TestBadGitLoginsAreLeftToDoctor(t *testing.T) {
	t.Chdir(t.TempDir())
	if err := errors.Join(os.WriteFile("logins", []byte("https://bot:s3cr3t@lab.example\n"), 0o600), os.WriteFile("token", []byte("s3cr3t\n"), 0o600)); err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(http.NotFoundHandler())
	defer server.Close()
	address := []string{server.URL}
	for want, hosts := range map[string]*hostsPart{
		"has no login for 127.0.0.1":         {logins: "logins", gitea: address},
		"line 1 of token is not of the form": {logins: "token", gitlab: address},
		"absent: no such file":               {logins: "absent", read: address},
	} {
		hosts.github = &githubPart{}
		if err := hosts.check(); err != nil {
			t.Fatal(err)
		}
		if err := findings(t, hosts.probes); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cr3t") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
