package forge_test

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	"github.com/countersign/countersign/internal/forge"
	"github.com/countersign/countersign/internal/secretfile"
)

func site(t *testing.T, address string, aliases ...string) forge.Site {
	t.Helper()
	found, err := forge.ParseSite(address)
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	found.Aliases = aliases
	return found
}

func TestTheOwnersURLChoosesTheHost(t *testing.T) {
	hosts := forge.Hosts{
		site(t, "https://Git.example:443/", "ssh.example"), site(t, "https://corp.example/scm", "scm.svc"),
		site(t, "https://twin.example"), site(t, "https://twin.example:8443"),
	}
	for url, want := range map[string]string{
		"https://user:pw@GIT.example/a/b/c.git/": "https://git.example/a/b/c.git",
		"http://git.example/a/.b":                "https://git.example/a/.b",
		"git@git.example:a/b.git":                "https://git.example/a/b.git",
		"ssh://git@ssh.example:2222/~a/b":        "https://git.example/~a/b",
		"https://corp.example/scm/a/b":           "https://corp.example/scm/a/b",
		"git@corp.example:a/b":                   "https://corp.example/scm/a/b",
		"http://scm.svc:3000/a/b":                "https://corp.example/scm/a/b",
		"https://twin.example:8443/a":            "https://twin.example:8443/a",
		"git@twin.example:a":                     "",
		"https://corp.example/scm2/a/b":          "",
		"https://corp.example/scm/../a":          "",
		"https://git.example/a/%2e%2e/b":         "",
		"https://git.example/a%3Fb":              "",
		"https://git.example:8443/a/b":           "",
		"https://git.example.net/a/b":            "",
		"https://git.example@other.example/a/b":  "",
		"https://git.example":                    "",
		"oci://ssh.example/a/b":                  "",
		"/srv/a/b":                               "",
	} {
		if got, ok := hosts.Repository(url); got != want || ok != (want != "") {
			t.Errorf("%s is %q, want %q", url, got, want)
		}
	}
}

func TestALoginGoesToItsOwnHostAlone(t *testing.T) {
	g := NewWithT(t)
	file := secretfile.File(filepath.Join(t.TempDir(), "logins"))
	write := func(text string) { g.Expect(os.WriteFile(string(file), []byte(text), 0o600)).To(Succeed()) }
	var hosts forge.Hosts
	for _, address := range []string{"https://git.example", "https://git.example:8443", "https://git.example.net", "http://git.example"} {
		host := site(t, address)
		host.Logins = file
		hosts = append(hosts, host)
	}
	write("https://bot:one%2F@git.example\n\nhttps://ci:two@git.example:8443/\n")
	for _, want := range []forge.Access{
		{URL: "https://git.example/a", Username: "bot", Password: "one/"}, {URL: "https://git.example:8443/a", Username: "ci", Password: "two"},
		{URL: "https://git.example.net/a"}, {URL: "http://git.example/a"},
	} {
		g.Expect(hosts.Access(t.Context(), want.URL)).To(Equal(want))
	}
	g.Expect(hosts.Access(t.Context(), "https://git.example.org/a")).Error().To(MatchError(ContainSubstring("not configured")))

	for text, want := range map[string]string{
		"s3cr3t": "line 1", "https://s3cr3t@git.example": "line 1", "https://a:b@x.example\nhttps://bot:s3cr3t%@git.example": "line 2",
		"https://bot:s3cr3t@git.example/group": "line 1", "https://a:s3cr3t@git.example\nhttps://b:s3cr3t@git.example": "two logins",
	} {
		write(text)
		g.Expect(hosts.Access(t.Context(), "https://git.example/a")).Error().To(MatchError(And(ContainSubstring(want), Not(ContainSubstring("s3cr3t")))))
	}
}

// writable takes pull requests, and panics at any.
type writable struct {
	forge.Site
	forge.Host
}

func (w writable) Repository(url string) (string, bool) { return w.Site.Repository(url) }

func TestAHostThatIsOnlyReadTakesNoPullRequest(t *testing.T) {
	g := NewWithT(t)
	hosts := forge.Hosts{site(t, "https://read.example")}
	g.Expect(hosts.Writable()).To(BeNil())
	host := append(hosts, writable{Site: site(t, "https://write.example")}).Writable()
	for url, want := range map[string]bool{"git@write.example:a/b": true, "git@read.example:a/b": false, "git@other.example:a/b": false} {
		_, ok := host.Repository(url)
		g.Expect(ok).To(Equal(want), url)
	}
	for _, stored := range []string{"https://read.example/a/b", "a/b"} {
		g.Expect(host.DeleteBranch(t.Context(), stored, "main")).To(HaveField("Lasting", true))
	}
}
