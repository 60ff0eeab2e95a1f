package fleet

import (
	"crypto/ed25519"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/util/validation"
)

func TestEachClusterHasOneSecret(t *testing.T) {
	g, taken := NewWithT(t), map[string]bool{}
	for _, name := range []string{"prod", "Prod", "prod_eu", "prod.eu", "prod-eu"} {
		e := Enrolment{Cluster: name, Namespace: "tools", Kubeconfig: []byte("{}"), Keys: pinOf(ed25519.NewKeyFromSeed(newSeed()))}
		secret, err := e.Secret("countersign")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(validation.IsDNS1123Subdomain(secret.Name)).To(BeEmpty())
		g.Expect(taken).NotTo(HaveKey(secret.Name))
		taken[secret.Name] = true
		secret.Data["cluster"] = []byte(name + "\r\n")
		g.Expect(EnrolmentOf(secret)).To(Equal(e))
		secret.Name += "-copy"
		other, err := EnrolmentOf(secret)
		g.Expect(err).To(MatchError(ContainSubstring("must be named")))
		g.Expect(other.Cluster).To(BeEmpty())
	}
}

func TestAKubeconfigRunsAndReadsNothingOfTheHubs(t *testing.T) {
	const server, plugin = `server: "https://member.example"`, `exec: {apiVersion: client.authentication.k8s.io/v1, command: %s}`
	for _, c := range []struct{ cluster, user, refusal string }{
		{server, "token: secret", ""},
		{server, fmt.Sprintf(plugin, "/plugins/login"), ""},
		{server, fmt.Sprintf(plugin, "/bin/sh"), "--fleet-exec-plugin"},
		{server, fmt.Sprintf(plugin, "login"), "--fleet-exec-plugin"},
		{server, "tokenFile: /var/run/token", "names a file"},
		{server, "client-certificate: /a, client-key: /b", "names a file"},
		{server + ", certificate-authority: /a", "token: secret", "names a file"},
		{server, "auth-provider: {name: oidc}", "auth-provider"},
		{server + ", insecure-skip-tls-verify: true", "token: secret", "check its certificate"},
		{`server: "http://member.example"`, "token: secret", "https"},
		{server, "token: [secret", "cannot be parsed"},
	} {
		g := NewWithT(t)
		config, err := Enrolment{Kubeconfig: fmt.Appendf(nil,
			"{apiVersion: v1, kind: Config, current-context: a, contexts: [{name: a, context: {cluster: a, user: a}}], clusters: [{name: a, cluster: {%s}}], users: [{name: a, user: {%s}}]}",
			c.cluster, c.user)}.Config([]string{"/plugins/login"})
		if c.refusal == "" {
			g.Expect(config, err).To(HaveField("Host", "https://member.example"))
		} else {
			g.Expect(err).To(MatchError(And(ContainSubstring(c.refusal), Not(ContainSubstring("secret")))), "%v", c)
		}
	}
}
