package setup

import (
	"bytes"
	"crypto/rand"
	"crypto/rsa"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/spf13/pflag"
	"k8s.io/client-go/util/keyutil"
	"sigs.k8s.io/yaml"

	"github.com/countersign/countersign/api/v1alpha1"
	"github.com/countersign/countersign/approvals"
	"github.com/countersign/countersign/internal/ui/cli"
)

const chartDir = "../../../../config/chart"

// flags are by name. An empty value leaves the flag out, and that of a -file flag is the file's content.
type flags map[string]string

var (
	least = flags{
		"chart": chartDir, "host": "approve.example.org", "cluster-name": "staging", "image": "registry.example.org:5000/team/countersign:1.0",
		"provider": "dex", "oidc-issuer-url": "https://login.example.org/", "oidc-client-id": "0123", "oidc-client-secret-file": "hush-oidc\n", "approver": "group:sre",
	}
	slackFlags = flags{
		"channels": "slack", "slack-client-id": "10.20", "slack-channel": "C0123456",
		"slack-client-secret-file": "hush-slack", "slack-bot-token-file": "xoxb-hush", "slack-signing-secret-file": "hush-signing",
	}
	socketFlags = flags{"channels": "slack-socket", "slack-signing-secret-file": "", "slack-app-token-file": "xapp-hush"}
	githubFlags = sync.OnceValue(func() flags {
		return flags{
			"channels": "github", "github-repository": "acme/approvals", "github-app-id": "1234567", "github-installation-id": "87654321", "github-client-id": "Iv23x",
			"github-client-secret-file": "hush-github", "github-private-key-file": string(must(keyutil.MarshalPrivateKeyToPEM(must(rsa.GenerateKey(rand.Reader, 2048))))),
		}
	})
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func arguments(t *testing.T, layers ...flags) (args []string) {
	all := flags{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	for name, value := range all {
		if value == "" {
			continue
		}
		if strings.HasSuffix(name, "-file") {
			path := filepath.Join(t.TempDir(), name)
			NewWithT(t).Expect(os.WriteFile(path, []byte(value), 0o600)).To(Succeed())
			value = path
		}
		args = append(args, "--"+name+"="+value)
	}
	return args
}

type result struct {
	code          int
	out, problems string
	// files is what the folder holds afterwards.
	files map[string]string
}

func run(t *testing.T, dir string, args ...string) result {
	var out, problems bytes.Buffer
	cmd := Command()
	cmd.SetArgs(append(args, "--dir="+dir))
	cmd.SetIn(strings.NewReader(""))
	cmd.SetOut(&out)
	cmd.SetErr(&problems)
	code := cli.Run(t.Context(), cmd)
	return result{code, out.String(), problems.String(), contents(dir)}
}

func succeed(t *testing.T, layers ...flags) result {
	t.Helper()
	r := run(t, t.TempDir(), arguments(t, layers...)...)
	NewWithT(t).Expect(r.code).To(BeZero(), r.problems)
	return r
}

func contents(dir string) map[string]string {
	files := map[string]string{}
	_ = fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() && name != "." {
			files[name+"/"] = ""
		} else if err == nil && !entry.IsDir() {
			files[name] = string(must(os.ReadFile(filepath.Join(dir, name))))
		}
		return err
	})
	return files
}

type values struct {
	Image, Credentials map[string]string
	Settings, Ingress  map[string]any
}

func (r result) values(g Gomega) (v values) {
	g.Expect(yaml.Unmarshal([]byte(r.files["values.yaml"]), &v)).To(Succeed())
	return v
}

func (r result) policy(g Gomega) v1alpha1.ApprovalPolicySpec {
	var policy v1alpha1.ApprovalPolicy
	g.Expect(yaml.UnmarshalStrict([]byte(r.files["policy.yaml"]), &policy)).To(Succeed())
	return policy.Spec
}

func TestEachProviderGetsItsSettings(t *testing.T) {
	usual := `oidc-scopes: [profile, email, groups, offline_access], oidc-username-claim: email, oidc-username-prefix: "", oidc-groups-claim: groups`
	const issuer = `oidc-issuer-url: "https://login.example.org/", `
	for _, c := range []struct {
		given flags
		want  string
	}{
		{flags{"provider": "dex"}, issuer + usual},
		{flags{"provider": "Keycloak"}, issuer + usual},
		{flags{"provider": "okta"}, issuer + usual},
		{flags{"provider": "generic"}, issuer + usual},
		{flags{"provider": "entra"}, issuer + `oidc-scopes: [profile, email, offline_access], oidc-username-claim: oid, oidc-username-prefix: "-", oidc-groups-claim: groups`},
		{
			flags{"provider": "entra", "oidc-username-claim": "upn", "oidc-username-prefix": "aad:", "oidc-groups-claim": "roles", "approver": "user:aad:a"},
			issuer + `oidc-scopes: [profile, email, offline_access], oidc-username-claim: upn, oidc-username-prefix: "aad:", oidc-groups-claim: roles`,
		},
		{
			flags{"provider": "google", "oidc-issuer-url": "", "approver": "user:a@example.org"},
			`oidc-issuer-url: "https://accounts.google.com", oidc-scopes: [email], oidc-auth-parameters: {access_type: offline, prompt: consent},
			oidc-username-claim: email, oidc-username-prefix: "", oidc-groups-claim: ""`,
		},
	} {
		g, r := NewWithT(t), succeed(t, least, c.given)
		var want map[string]any
		const always = `cluster-name: staging, external-url: "https://approve.example.org", oidc-client-id: "0123", oidc-groups-prefix: "", `
		g.Expect(yaml.Unmarshal([]byte("{"+always+c.want+"}"), &want)).To(Succeed())
		g.Expect(r.values(g).Settings).To(Equal(want), "%v", c.given)
		g.Expect(r.out).To(ContainSubstring("\n  https://approve.example.org/auth/callback\n"))
	}
}

func TestThePolicyCoversOneFieldForOneAgent(t *testing.T) {
	g := NewWithT(t)
	args := arguments(t, least, slackFlags, githubFlags(), flags{"channels": "slack, github", "agent": "123/no"})
	policy := run(t, t.TempDir(), append(args, "--approver=user:a@example.org", "--approver=group:sre")...).policy(g)
	g.Expect(policy).To(Equal(v1alpha1.ApprovalPolicySpec{
		Proposers:         []v1alpha1.Subject{{Kind: "ServiceAccount", Namespace: "123", Name: "no"}},
		Targets:           []v1alpha1.PolicyTarget{{Kind: "ConfigMap", Namespaces: []string{"123"}, Names: []string{"countersign-hello"}, Paths: []string{"/data/greeting"}}},
		Approvers:         []v1alpha1.Subject{{Kind: "Group", Name: "sre"}, {Kind: "User", Name: "a@example.org"}},
		RequiredApprovals: new(int32(1)),
		Slack:             &v1alpha1.SlackRoute{Channel: "C0123456"},
		GitHub:            &v1alpha1.GitHubRoute{Repository: "acme/approvals"},
	}))
	policy.ExpiresAfter = "24h"
	g.Expect(approvals.Problems(&policy)).To(BeEmpty())
}

func TestHostsAndImagesAreTakenAsPeopleWriteThem(t *testing.T) {
	g := NewWithT(t)
	for host, want := range map[string]string{
		"Approve.Example.org": "https://approve.example.org", "https://a.example.org:443/": "https://a.example.org",
		"a.example.org:8443": "https://a.example.org:8443", "http://localhost:9000": "http://localhost:9000",
	} {
		r, forwarded := succeed(t, least, flags{"host": " " + host + " "}), strings.HasPrefix(want, "http:")
		g.Expect(r.values(g).Settings).To(HaveKeyWithValue("external-url", want))
		g.Expect(r.values(g).Ingress).To(Equal(map[string]any{"enabled": !forwarded}))
		g.Expect(strings.Contains(r.out, "kubectl port-forward --namespace countersign service/countersign 9000:80")).To(Equal(forwarded))
	}
	digest := "sha256:" + strings.Repeat("ab", 32)
	for image, want := range map[string]map[string]string{
		"host:5000/a/b:1.10": {"repository": "host:5000/a/b", "tag": "1.10"},
		"countersign:dev":    {"repository": "countersign", "tag": "dev"},
		"host/a@" + digest:   {"repository": "host/a", "digest": digest},
	} {
		g.Expect(succeed(t, least, flags{"image": image}).values(g).Image).To(Equal(want))
	}
}

func TestSecretsGoOnlyIntoFilesOfTheirOwn(t *testing.T) {
	g, dir := NewWithT(t), t.TempDir()
	r := run(t, dir, arguments(t, least, slackFlags, githubFlags(), flags{"channels": "slack,github", "github-webhook-secret-file": "\ufeffhush-hook\r\n"})...)
	credentials := r.values(g).Credentials
	g.Expect(slices.Collect(maps.Keys(credentials))).To(ConsistOf(
		"oidc-client-secret", "slack-client-secret", "slack-bot-token", "slack-signing-secret", "github-client-secret", "github-private-key", "github-webhook-secret"))
	g.Expect(r.files).To(HaveKeyWithValue("credentials/github-webhook-secret", "hush-hook"))
	g.Expect(r.files).To(HaveKeyWithValue("credentials/.gitignore", "*\n"))
	for name := range credentials {
		g.Expect(must(os.Stat(filepath.Join(dir, "credentials", name))).Mode()).To(Equal(fs.FileMode(0o600)))
		delete(r.files, "credentials/"+name)
	}
	g.Expect(append(slices.Collect(maps.Values(r.files)), r.out, r.problems)).NotTo(ContainElement(MatchRegexp("hush|PRIVATE KEY")))
}

func TestAPathMayStartAtHome(t *testing.T) {
	g, home := NewWithT(t), t.TempDir()
	t.Setenv("HOME", home)
	g.Expect(os.WriteFile(filepath.Join(home, "secret"), []byte("hush"), 0o600)).To(Succeed())
	args := append(arguments(t, least, flags{"oidc-client-secret-file": ""}), "--oidc-client-secret-file=~/secret")
	g.Expect(run(t, t.TempDir(), args...).files).To(HaveKeyWithValue("credentials/oidc-client-secret", "hush"))
}

func TestTextStaysText(t *testing.T) {
	g := NewWithT(t)
	for _, text := range []string{`it's "x" \n`, "$(echo x) `echo y` $HOME", "a: b #c", "{{.Chart}}", "CN=Ops,OU=Grüße", "*", "null", "~", "-x", "=ls", "0x10", "a;b&c|d", "!!"} {
		r := succeed(t, least, flags{"approver": "group:" + text, "oidc-client-id": text})
		g.Expect(r.policy(g).Approvers).To(ConsistOf(v1alpha1.Subject{Kind: "Group", Name: text}))
		g.Expect(r.values(g).Settings).To(HaveKeyWithValue("oidc-client-id", text))

		r = succeed(t, least, flags{"chart": "oci://" + text})
		assignment := regexp.MustCompile(`(?m)^chart=.*$`).FindString(r.files["install.sh"])
		g.Expect(exec.Command("sh", "-c", assignment+`; printf %s "$chart"`).Output()).To(BeEquivalentTo("oci://" + text))

		t.Run("as a folder", func(t *testing.T) {
			args := arguments(t, least, flags{"chart": must(filepath.Abs(chartDir))})
			t.Chdir(t.TempDir())
			r := run(t, text, args...)
			word := regexp.MustCompile(`(?m)^  sh (.*)$`).FindStringSubmatch(r.out)[1]
			NewWithT(t).Expect(exec.Command("sh", "-c", "cat "+word).Output()).To(BeEquivalentTo(r.files["install.sh"]))
		})
	}
}

func TestWrongFlagsAreNamedAndNothingIsWritten(t *testing.T) {
	for want, layers := range map[string][]flags{
		"--host: leave out the path":                      {{"host": "example.org/countersign"}},
		"--host: use https":                               {{"host": "http://example.org"}},
		"--host: name a free port":                        {{"host": "http://localhost"}},
		"--host: an Ingress needs a DNS name":             {{"host": "192.0.2.1"}},
		"--host: give an address":                         {{"host": "user:hush@example.org"}},
		"--host: a port is a number":                      {{"host": "example.org:70000"}},
		"--host: --tls-secret is given":                   {{"host": "http://localhost:8080", "tls-secret": "a"}},
		"--cluster-name: use at most 63":                  {{"cluster-name": "my cluster"}},
		"--image: give an image with its tag":             {{"image": "host:5000/countersign"}},
		"--chart: . holds no chart":                       {{"chart": "."}},
		"--agent: choose another namespace":               {{"agent": "countersign/a"}},
		"--agent: give NAMESPACE/NAME":                    {{"agent": "a"}},
		"--tls-secret: give an object's name":             {{"tls-secret": "A"}},
		"--provider: choose one of dex, keycloak":         {{"provider": "ldap"}},
		"--oidc-issuer-url: that is the discovery":        {{"oidc-issuer-url": "https://a.example.org/.well-known/openid-configuration"}},
		"--oidc-client-id: it holds a line break":         {{"oidc-client-id": "a\u200bb"}},
		"--oidc-client-secret-file: it holds a line":      {{"oidc-client-secret-file": "hush\nhush"}},
		"oidc-client-secret-file is empty":                {{"oidc-client-secret-file": "\n"}},
		"--oidc-groups-prefix: it cannot start with":      {{"oidc-groups-prefix": "system:"}},
		"--approver: give group:NAME or user:NAME":        {{"approver": "sre"}},
		"--approver: nobody has groups":                   {{"provider": "google"}},
		"--approver: nobody signs in":                     {{"approver": "group:system:masters"}},
		"--approver: users are named by their addresses":  {{"approver": "user:a"}},
		"--approver: users are named by their object ids": {{"provider": "entra", "approver": "user:a@example.org"}},
		"as in group:oidc:sre":                            {{"oidc-groups-prefix": "oidc:"}},
		"as in user:https://login.example.org/#a":         {{"oidc-username-claim": "sub", "approver": "user:a"}},
		"--channels: choose slack or slack-socket":        {{"channels": "slack,slack-socket"}},
		"--channels: choose none":                         {slackFlags, {"host": "http://localhost:8080"}},
		"--slack-channel is given, which needs slack":     {{"slack-channel": "C1"}},
		"--slack-app-token-file is given":                 {slackFlags, {"slack-app-token-file": "xapp-hush"}},
		"--slack-channel: give the channel's id":          {slackFlags, {"slack-channel": "#ops"}},
		"the Slack bot token starts with xoxb-":           {slackFlags, {"slack-bot-token-file": "xapp-hush"}},
		"--github-app-id: give the number":                {githubFlags(), {"github-app-id": "Iv23x"}},
		"holds no private key":                            {githubFlags(), {"github-private-key-file": "hush"}},
	} {
		g, dir := NewWithT(t), filepath.Join(t.TempDir(), "new")
		r := run(t, dir, arguments(t, append([]flags{least}, layers...)...)...)
		g.Expect(r.problems).To(And(ContainSubstring(want), Not(ContainSubstring("hush"))))
		g.Expect(strings.Count(r.problems, "\n")).To(Equal(1), r.problems)
		g.Expect(r.code).To(Equal(cli.ExitUsage))
		g.Expect(dir).NotTo(BeAnExistingFile())
	}
	NewWithT(t).Expect(run(t, t.TempDir(), append(arguments(t, least), "--host=b.example.org")...).problems).To(ContainSubstring("--host: give it only once"))
}

func TestWithoutATerminalEveryMissingFlagIsNamed(t *testing.T) {
	g := NewWithT(t)
	r := run(t, t.TempDir(), "--chart", chartDir)
	g.Expect(r.code).To(Equal(cli.ExitUsage))
	g.Expect(r.problems).To(HaveSuffix("give --host, --cluster-name, --image, --provider, --oidc-issuer-url, --oidc-client-id, --oidc-client-secret-file, --approver\n"))

	r = run(t, t.TempDir(), arguments(t, least, flags{"oidc-client-id": "", "channels": "slack-socket"})...)
	g.Expect(r.problems).To(HaveSuffix("give --oidc-client-id, --slack-client-id, --slack-client-secret-file, --slack-bot-token-file, --slack-channel, --slack-app-token-file\n"))
	g.Expect(r.out).To(And(ContainSubstring("/auth/callback"), ContainSubstring("https://api.slack.com/apps?")), "these lead to the missing answers")
	g.Expect(r.files).To(BeEmpty())
}

func TestTheManualHasEveryFlag(t *testing.T) {
	_, manual, _ := strings.Cut(string(must(os.ReadFile("../../../../docs/cli.md"))), "\n## setup\n")
	manual, _, _ = strings.Cut(manual, "\n## ")
	Command().Flags().VisitAll(func(flag *pflag.Flag) { NewWithT(t).Expect(manual).To(ContainSubstring("`--" + flag.Name + "`")) })
}
