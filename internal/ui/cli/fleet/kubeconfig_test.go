package fleet

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	"github.com/countersign/countersign/internal/fleet"
)

func TestTheHubGetsNoneOfTheAdministratorsCredentials(t *testing.T) {
	g := NewWithT(t)
	token := &corev1.Secret{Data: map[string][]byte{"token": []byte("the hub's"), "ca.crt": []byte("own")}}
	stored := func(server string, tls rest.TLSClientConfig) *rest.Config {
		tls.KeyData = []byte("secret")
		text, err := tokenKubeconfig(&rest.Config{Host: "https://proxy.example", BearerToken: "secret", TLSClientConfig: tls}, server, token)
		g.Expect(err).NotTo(HaveOccurred())
		config, err := fleet.Enrolment{Kubeconfig: text}.Config(nil)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(config.BearerToken).To(Equal("the hub's"))
		g.Expect(config.KeyData).To(BeEmpty())
		return config
	}
	file := filepath.Join(t.TempDir(), "ca.pem")
	g.Expect(os.WriteFile(file, []byte("proxy"), 0o600)).To(Succeed())
	named := rest.TLSClientConfig{CAFile: file, ServerName: "proxy"}
	g.Expect(stored("", named).TLSClientConfig).To(Equal(rest.TLSClientConfig{CAData: []byte("proxy"), ServerName: "proxy"}))
	g.Expect(stored("https://direct.example", named).TLSClientConfig).To(Equal(rest.TLSClientConfig{CAData: []byte("own\nproxy")}))
	g.Expect(stored("", rest.TLSClientConfig{Insecure: true}).TLSClientConfig).To(Equal(rest.TLSClientConfig{CAData: []byte("own\n")}))
}

func TestOwnCredentialsRunOnlyAnAllowedPlugin(t *testing.T) {
	g, file := NewWithT(t), filepath.Join(t.TempDir(), "kubeconfig")
	g.Expect(os.WriteFile(file, []byte(`
current-context: east
contexts: [{name: east, context: {cluster: east, user: east}}]
clusters: [{name: east, cluster: {server: "https://east.example"}}]
users:
  - {name: east, user: {exec: {apiVersion: client.authentication.k8s.io/v1beta1, command: /plugins/login}}}
  - {name: other, user: {token: not-for-the-hub}}
`), 0o600)).To(Succeed())
	j := &join{credentials: file, server: "https://inner.example"}
	g.Expect(j.readInput()).To(MatchError(ContainSubstring("--fleet-exec-plugin")))
	j.plugins = []string{"/plugins/login"}
	g.Expect(j.readInput()).To(Succeed())
	g.Expect(string(j.enrolment.Kubeconfig)).To(And(ContainSubstring("inner.example"), Not(ContainSubstring("not-for-the-hub"))))
}
