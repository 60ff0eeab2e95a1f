//go:build interop

package interop

import (
	"crypto/rand"
	"path/filepath"

	. "github.com/onsi/ginkgo/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	standin "github.com/countersign/countersign/test/standins/gitops"
)

var argoSettings = standin.Object(`{apiVersion: v1, kind: ConfigMap, metadata: {name: argocd-cm, namespace: argocd, labels: {app.kubernetes.io/part-of: argocd}}}`)

func startArgoCD() {
	create(argoSettings)
	create(standin.Object(`{apiVersion: v1, kind: Secret, metadata: {name: argocd-secret, namespace: argocd, labels: {app.kubernetes.io/part-of: argocd}}}`,
		"/stringData/server.secretkey", "key-"+rand.Text()))
	redis, repoServer, metrics, probe := freePort(), freePort(), freePort(), freePort()
	program{name: "redis", port: redis, args: []string{"redis-server", "--bind", loopback, "--port", redis, "--save", ""}}.run()

	empty := GinkgoT().TempDir()
	component := func(name, port string, args ...string) {
		program{name: name, port: port, args: append([]string{"argocd", "--logformat=text"}, args...), env: []string{
			"ARGOCD_BINARY_NAME=" + name, "KUBECONFIG=" + box.Kubeconfig, "ARGOCD_FAKE_IN_CLUSTER=true", "ARGOCD_GPG_ENABLED=false",
			"ARGOCD_ASK_PASS_SOCK=" + filepath.Join(GinkgoT().TempDir(), "ask-pass"),
			"ARGOCD_PLUGINSOCKFILEPATH=" + empty, "ARGOCD_APP_CONF_PATH=" + empty, "ARGOCD_SSH_DATA_PATH=" + empty, "ARGOCD_TLS_DATA_PATH=" + empty,
		}}.run()
	}
	component("argocd-repo-server", repoServer, "--address="+loopback, "--port="+repoServer, "--metrics-address="+loopback, "--metrics-port="+freePort(),
		"--redis="+address(redis), "--disable-tls", "--client-ca-path=", "--revision-cache-expiration=1s")
	// The hydrator is off, so nothing calls the commit server. No flag moves the metrics to loopback.
	component("argocd-application-controller", metrics, "--namespace=argocd", "--application-namespaces=scene-*", "--metrics-port="+metrics,
		"--redis="+address(redis), "--repo-server="+address(repoServer), "--repo-server-plaintext", "--commit-server="+address(repoServer),
		"--app-resync=3", "--app-resync-jitter=0", "--self-heal-timeout-seconds=2", "--self-heal-backoff-timeout-seconds=0")
	component("argocd-applicationset-controller", probe, "--namespace=argocd", "--enable-scm-providers=false",
		"--metrics-addr=0", "--probe-addr="+address(probe), "--webhook-addr="+address(freePort()),
		"--argocd-repo-server="+address(repoServer), "--repo-server-plaintext")
}

const application = `{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {namespace: argocd}, spec: {
project: default, source: {repoURL: "REPOSITORY", targetRevision: main},
destination: {server: "https://kubernetes.default.svc", namespace: SCENE}, syncPolicy: {automated: {selfHeal: true}}}}`

// argoWith is Argo CD with Applications that all have some settings, given as pairs of a path and a value.
func argoWith(settings ...string) tool {
	return tool{
		manager:       "argocd-controller",
		revision:      "/status/sync/revision",
		onCommitsOnly: []string{"/spec/syncPolicy/automated/selfHeal", "false"},
		owner: func(s *scene, name, folder string, pairs ...string) *unstructured.Unstructured {
			return s.object(application, append(append([]string{"/metadata/name", name, "/spec/source/path", folder}, settings...), pairs...)...)
		},
	}
}

var argo = argoWith()

var _ = Describe("Argo CD", Label("argocd"), Ordered, ContinueOnFailure, func() {
	BeforeAll(startArgoCD)

	Context("with client-side apply", func() {
		scenarios(argo)
		keepsMany(argo)
		argoRules(argo)
	})
	Context("with server-side apply", func() {
		t := argoWith("/spec/syncPolicy/syncOptions", "[ServerSideApply=true]")
		scenarios(t)
		argoRules(t)
	})
	Context("with rules of other people's", argoForeignRules)
	Context("with an ApplicationSet", argoSets)
	Context("with an ApplicationSet's child", func() { keeps(argo, manageFromSet) })
	Context("with an Application that lives in Git", func() { keeps(argo, func(s *scene) { argo.manageFromGit(s) }) })
	Context("with sync hooks", argoHooks)
	Context("as an owner", argoOwners)
})
